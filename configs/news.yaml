# The article method and Feng and Lapata's seven. Where a key holds a list, dev CIDEr chooses from it.
article:
  stories: 100  # the most to adapt the shipped weights to; 0 keeps them

visual:
  source: sift
  sift_points: 150
  clusters: 750

topics:
  count: [50, 200, 500]
  neighbour_weight: [0.25, 1.0]
  keywords: 15
  min_count: 5

abstractive:
  extra_text: null  # more text for the trigram and attachment models; it may be gzipped
  word_equation: 8
  beta: [0.5, 0.7, 0.9]
  length: [5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
  beam: 500
  sentences: 10
  max_phrases: 5
