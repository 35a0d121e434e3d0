title: The Multi30k systems, untuned, on Tatoeba, Chinese to English
folder: tatoeba-zh-en
show_samples: true # CC BY 2.0 FR

corpora:
  train: {files: "train.{lang}"}
  valid: {files: "dev.{lang}"}
  test: {files: "test.{lang}", lines: 1019}

settings:
  directions: zh-en
  size: small

systems:
  baseline: {label: Baseline, decoding_order: l2r, agreement: 1, word_dropout: 0.1, epochs: 18, lossless: false}
  recommended: {label: Recommended}
  quick-baseline: {label: Quick baseline, decoding_order: l2r, word_dropout: 0.05, lossless: false}
  quick: {label: Quick, agreement: 0}
