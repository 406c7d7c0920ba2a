# The merge architecture on VGG19's last hidden layer, the classic setting. It has no measured score.
encoder:
  name: vgg19
  weights: null  # torchvision's; or a file or hub id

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
