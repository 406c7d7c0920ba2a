# The merge architecture on ResNet-50.
encoder:
  name: resnet50
  weights: timm/resnet50.a1_in1k

model:
  architecture: merge
  embedding: 256
  hidden: 256
  image: 256
  feed_forward: [256]

training:
  epochs: 8

decoding:
  beam: 3
  no_repeat_ngram: 2
