# The shipped model. docs/model-card.md says what goes under --data.
datasets:
  - path: flickr8k
  - path: coco
  - path: coco-captions.tsv.gz
    photos: false
    stand_ins: 12000
    weight: 0.5
  - path: nocaps.tsv.gz
    photos: false
    stand_ins: 4500
    weight: 0.3
  - path: labelled
    labels: true

encoder:
  name: siglip
  weights: google/siglip-base-patch16-224
  speed: balanced

model:
  architecture: gated
  image: 512
  feed_forward: [384]
  attention_heads: 4
  word_hints: true
  open_vocabulary: true
  dropout: 0.3
  inner_dropout: 0.15

text:
  min_count: 6

training:
  epochs: 5
  other_speeds: {fast: 0.35, best: 0.03}

decoding:
  beam: 5
  consensus: true
  no_repeat_ngram: 2
