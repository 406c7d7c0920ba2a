encoder:
  name: siglip
