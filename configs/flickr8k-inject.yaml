# The inject baseline. Only the architecture differs from flickr8k-resnet50.
encoder:
  name: resnet50
  weights: timm/resnet50.a1_in1k

model:
  architecture: inject
  embedding: 256
  hidden: 256
  image: 256
  feed_forward: [256]

training:
  epochs: 8

decoding:
  beam: 3
  no_repeat_ngram: 2
