# Self-critical training on CIDEr-D, going on from a trained model.
init: runs/gated

training:
  epochs: 0

reward:
  epochs: 2
  learning_rate: 0.0005
