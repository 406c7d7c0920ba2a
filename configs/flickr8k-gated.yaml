# The gated merge layer with attention to patches, on SigLIP base/16.
encoder:
  name: siglip
  weights: google/siglip-base-patch16-224
  speed: balanced

model:
  architecture: gated
  image: 512
  feed_forward: [384]
  attention_heads: 4
  dropout: 0.4
  inner_dropout: 0.2

training:
  epochs: 8
  learning_rate: 0.003

decoding:
  beam: 3
  no_repeat_ngram: 2
