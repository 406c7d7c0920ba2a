encoder:
  name: resnet50
