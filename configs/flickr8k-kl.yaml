# The extractive baseline for a dataset without articles: KL picks one of the training captions.
# For `capnet news train`. Add `--set visual.source=sift` for the paper's visual terms.
visual:
  source: encoder
  clusters: 750
  encoder_terms: 20

encoder:
  name: siglip
  speed: best

topics:
  count: [100, 300]
  neighbour_weight: [0.25, 1.0]
