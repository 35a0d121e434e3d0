title: SB-NMT on Multi30k, German to English, with small models and short schedules
folder: multi30k
convention: tokenized-lowercase

corpora:
  train: &train {files: "train.{lang}", lines: 29000}
  l2r-output: {<<: *train, distilled_by: l2r}
  r2l-output: {<<: *train, distilled_by: r2l}
  valid: {files: "val.{lang}", lines: 1014}
  test2016: {files: "test_2016_flickr.{lang}", lines: 1000}

settings:
  directions: de-en
  test: test2016
  size: small
  lossless: false
  dropout: 0
  beam: 4
  checkpoint_interval: 700
  average: 1

systems:
  l2r: {label: Left to right, decoding_order: l2r, epochs: 5}
  r2l: {label: Right to left, decoding_order: r2l, epochs: 5}
  sb-nmt: &student
    label: SB-NMT
    decoding_order: bidirectional
    teacher_outputs: [l2r-output, r2l-output]
    epochs: 2
  # The teachers' text is distillation too, so the control trains on it as well.
  control: {<<: *student, label: Without the future term, future_weight: 0}
