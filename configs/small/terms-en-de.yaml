title: A small cased model on IWSLT14, English to German, for the terminology test sets

corpora:
  train: {files: "iwslt14-de-en/raw/train.tags.de-en.{lang}", format: iwslt}
  valid: {files: "iwslt14-de-en/raw/IWSLT14.TED.dev2010.de-en.{lang}.xml", format: iwslt, first: 300}
  test: {files: "terms-dinu-en-de/iate414.{lang}", lines: 414}

settings:
  directions: en-de
  size: small
  merges: 6000
  dropout: 0
  max_updates: 2400
  checkpoint_interval: 1200
  keep: best

systems:
  recommended: {label: Recommended}
