# Adapts a model to your own photos and captions, and keeps what it knew of other photos.
# The encoder and the layer sizes are that model's.
init: shipped  # or a run folder, or a hub id

text:
  min_count: 1

training:
  epochs: 8
  patience: 5
  learning_rate: 0.001

finetune:
  rehearsal: 1
  min_dev_photos: 200
  follow_style: true
