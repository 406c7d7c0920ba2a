# Adapts a model to your own photos, and adds the words of your captions to its vocabulary.
# The encoder and the layer sizes are that model's.
init: shipped  # or a run folder, or a hub id

text:
  min_count: 1

training:
  epochs: 12
  patience: 5
  learning_rate: 0.001

decoding:
  max_length: 30
