# The gated merge layer with attention to patches and word hints, on SigLIP base/16.
encoder:
  name: siglip
  weights: google/siglip-base-patch16-224
  speed: balanced

model:
  architecture: gated
  image: 512
  feed_forward: [384]
  attention_heads: 4
  word_hints: true
  dropout: 0.5
  inner_dropout: 0.25

training:
  epochs: 8

decoding:
  beam: 3
  no_repeat_ngram: 2
