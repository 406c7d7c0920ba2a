encoder:
  name: vgg19
