# Merge by concatenation, on SigLIP base/16.
encoder:
  name: siglip
  weights: google/siglip-base-patch16-224
  speed: best

model:
  architecture: merge
  embedding: 256
  hidden: 256
  image: 512
  feed_forward: [512]
  dropout: 0.5
  inner_dropout: 0.25

training:
  epochs: 8
  learning_rate: 0.002

decoding:
  beam: 3
  no_repeat_ngram: 2
