title: Hindi, Bengali and Malayalam captions to English, with and without one script
folder: visual-genome-indic
convention: lowercase

corpora:
  train: {files: "{pair}/train.{lang}", pairs: &pairs [hi-en, bn-en, ml-en]}
  valid: {files: "{pair}/dev.{lang}", pairs: *pairs, first: 200}
  test: {files: "{pair}/test.{lang}", pairs: *pairs, lines: 1595}

settings:
  directions: *pairs
  decoding_order: l2r
  lowercase: true
  shared_vocabulary: false
  size: small
  lossless: false
  positions: sinusoidal
  optimizer: adam
  batch_tokens: 1024
  max_updates: 1200
  checkpoint_interval: 600
  patience: 0
  average: 1
  dropout: 0.1
  length_penalty: 1

systems:
  xx-en: {label: XX-En}
  uxx-en: {label: UXX-En, devanagari: true}
