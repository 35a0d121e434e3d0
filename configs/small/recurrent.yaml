title: Recurrent stacking on the Tanaka corpus, English to Japanese
folder: tanaka-en-ja
convention: as-is
show_samples: true # CC BY

corpora:
  train: {files: "train.{lang}"}
  valid: {files: "dev.{lang}"}
  test: {files: "test.{lang}", lines: 500}

settings:
  directions: en-ja
  decoding_order: l2r
  size: small
  lossless: false
  merges: 2000
  epochs: 4
  length_penalty: 1

systems:
  one-layer: {layers: 1, label: 1 layer}
  stacked: {layers: 1, recurrences: 6, label: 1 layer stacked 6 times}
  six-layers: {layers: 6, label: 6 layers}
