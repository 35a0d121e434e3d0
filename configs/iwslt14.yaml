title: IWSLT14 German to English (Smart-Start, Table 2)
folder: de-en
convention: tokenized-lowercase
notes: >-
  The paper's learning rate of 0.1 is not usable as fairseq's peak rate, so this is the usual 0.0005.
  It gives no number of updates and no decoding settings; those are the usual ones too.

corpora:
  train: &talks
    files: train.tags.de-en.{lang}
    format: iwslt
    download: &archive http://dl.fbaipublicfiles.com/fairseq/data/iwslt14/de-en.tgz
    hold_out: {part: train, every: 23, max_words: 175, max_ratio: 1.5, stock_letters: true}
    lines: 160239
    # The output of fairseq's prepare-iwslt14.sh before BPE, which it leaves in tmp/.
    otherwise:
      files: tmp/train.{lang}
      tokenized: true
      otherwise: {files: "train.{lang}", tokenized: true}
  valid:
    <<: *talks
    hold_out: {part: valid, every: 23, max_words: 175, max_ratio: 1.5, stock_letters: true}
    lines: 7283
    otherwise:
      files: tmp/valid.{lang}
      tokenized: true
      otherwise: {files: "valid.{lang}", tokenized: true}
  test:
    files:
      - IWSLT14.TED.dev2010.de-en.{lang}.xml
      - IWSLT14.TEDX.dev2012.de-en.{lang}.xml
      - IWSLT14.TED.tst2010.de-en.{lang}.xml
      - IWSLT14.TED.tst2011.de-en.{lang}.xml
      - IWSLT14.TED.tst2012.de-en.{lang}.xml
    format: iwslt
    download: *archive
    lines: 6750
    otherwise:
      files: tmp/test.{lang}
      tokenized: true
      otherwise: {files: "test.{lang}", tokenized: true}

settings:
  directions: de-en
  subwords: subword-nmt
  lowercase: true
  merges: 40000 # the paper's; the usual preparation has 10000
  size: iwslt
  norm: post
  dropout: 0.3
  weight_decay: 0.0001
  clip_norm: 0
  lossless: false # the published tokens
  positions: sinusoidal
  optimizer: adam
  schedule: inverse_sqrt
  learning_rate: 0.0005
  warmup_updates: 4000
  batch_tokens: 8192 # 8 GPUs of 1,024
  max_updates: 40000
  checkpoint_interval: 1000
  patience: 0
  average: 10
  keep: average
  length_penalty: 1

systems:
  transformer: {label: Transformer, decoding_order: l2r, published: 34.63}
  hard: {label: Hard Smart-Start, start_weighting: hard, published: 35.25}
  soft: {label: Soft Smart-Start, start_weighting: soft, published: 35.61}
  r2l: {label: Right to left, decoding_order: r2l}
  lightconv: {label: LightConv, architecture: lightconv, decoding_order: l2r, published: 34.80}
  dynamicconv: {label: DynamicConv, architecture: dynamicconv, decoding_order: l2r, published: 35.20}

  # Ours, not the paper's. A null selects the default of `smartstart train`.
  baseline:
    <<: &ours
      merges: 10000
      norm: null
      positions: rotary
      optimizer: muon
      weight_decay: 0
      clip_norm: 1
      schedule: linear
      learning_rate: null
      warmup_updates: null
      max_updates: 20000
      agreement: 1
      word_dropout: 0.1
      keep: either
      length_penalty: tuned
    label: Baseline (ours)
    decoding_order: l2r
  recommended: {<<: *ours, label: Recommended (ours)}
