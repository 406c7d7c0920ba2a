# The shipped model. docs/model-card.md says what goes under --data.
datasets:
  - path: flickr8k
    weight: 1.5
    degraded_copies: 500
  - path: flickr30k
  - path: coco
    degraded_copies: 1500
  - path: nocaps.tsv.gz
    photos: false
    stand_ins: 4500
    weight: 1.3
  - path: labelled
    labels: true

encoder:
  name: siglip
  weights: google/siglip-base-patch16-224
  speed: balanced

model:
  architecture: gated
  image: 512
  feed_forward: [512]
  attention_heads: 4
  word_hints: true
  open_vocabulary: true
  presence_units: 768
  dropout: 0.2
  inner_dropout: 0.1

text:
  min_count: 10

training:
  epochs: 6
  batch_size: 64
  name_swaps: 0.25
  other_speeds: {fast: 0.15}

decoding:
  beam: 5
  no_repeat_ngram: 2
