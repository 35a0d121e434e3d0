title: One tagged model for English to German, French and Czech, with Czech cut to 2,000 pairs
folder: multi30k

corpora:
  train: {files: "train.{lang}", pairs: [en-de, en-fr]}
  czech: {files: "train.{lang}", pairs: en-cs, first: 2000}
  valid: {files: "val.{lang}", first: 300}
  test2016: {files: "test_2016_flickr.{lang}", lines: 1000}

settings:
  test: test2016
  decoding_order: l2r
  size: small
  lossless: false
  positions: sinusoidal
  optimizer: adam
  patience: 0
  average: 2
  length_penalty: 1

systems:
  bilingual:
    label: Czech alone
    directions: en-cs
    train: czech
    max_updates: 600
    checkpoint_interval: 100
  multilingual:
    label: All three, oversampled
    directions: [en-de, en-fr, en-cs]
    train: [train, czech]
    dropout: 0.1
    max_updates: 1500
    checkpoint_interval: 250
