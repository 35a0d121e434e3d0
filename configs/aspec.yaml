title: ASPEC (NICT at WAT 2018, Table 2)
folder: ASPEC
licence: ASPEC is licensed by JST and NICT. Apply for it, and unpack it as it comes.
notes: >-
  The paper gives no batch size, and no update count for the unidirectional, vanilla and multilingual
  models: this takes 16,384 tokens and 300,000. Its BLEU is WAT's, on other segmenters than these.

corpora:
  je: &je
    files: [ASPEC-JE/train/train-1.txt, ASPEC-JE/train/train-2.txt, ASPEC-JE/train/train-3.txt]
    pairs: en-ja
    format: table
    separator: "|||"
    quoted: false
    columns: [score, document, sentence, ja, en]
    lines: 3008500
  je-top: {<<: *je, first: 1500000, lines: 1500000}
  je-dev: &je-dev
    {<<: *je, files: ASPEC-JE/dev/dev.txt, columns: [document, sentence, ja, en], lines: 1790}
  je-test: {<<: *je-dev, files: ASPEC-JE/test/test.txt, lines: 1812}
  jc: &jc {<<: *je, files: ASPEC-JC/train/train.txt, pairs: ja-zh, columns: [id, ja, zh], lines: 672315}
  jc-dev: {<<: *jc, files: ASPEC-JC/dev/dev.txt, lines: 2090}
  jc-test: {<<: *jc, files: ASPEC-JC/test/test.txt, lines: 2107}

settings: # tensor2tensor's
  train: je
  valid: je-dev
  test: je-test
  vocabulary_size: 32000
  batch_tokens: 16384
  max_updates: 300000
  decoding_order: l2r
  size: base
  dropout: 0.1
  attention_dropout: 0.1
  activation_dropout: 0.1
  clip_norm: 0
  lossless: false # the published tokens
  positions: sinusoidal
  optimizer: adam
  schedule: inverse_sqrt
  learning_rate: 0.001
  warmup_updates: 8000
  checkpoint_interval: 1000
  patience: 0
  average: 10
  keep: average
  beam: 4
  length_penalty: 0.6

systems:
  rs-nmt:
    label: RS-NMT
    directions: en-ja
    layers: 3
    recurrences: 4
    shared_vocabulary: false
    published: 41.91
  bidirectional:
    <<: &big {size: big, dropout: 0.3, learning_rate: 0.0007}
    label: Bidirectional
    directions: [en-ja, ja-en]
    test_directions: en-ja
    train: je-top
    published: 42.87
  unidirectional:
    label: Unidirectional
    directions: ja-en
    shared_vocabulary: false
    published: 28.63
  vanilla:
    label: Vanilla
    directions: ja-zh
    train: jc
    valid: jc-dev
    test: jc-test
    published: 35.71
  en-ja: # the first stage of mixed fine-tuning
    directions: en-ja
    vocabulary: [je, jc]
    max_updates: 200000
    test: []
  mft:
    label: MFT
    init: en-ja
    directions: [en-ja, zh-ja]
    in_domain: jc
    valid: jc-dev
    test: jc-test
    max_updates: 100000
    published: 49.67
  multilingual:
    <<: *big
    label: Multilingual
    directions: [en-ja, ja-en, zh-ja, ja-zh]
    test_directions: [ja-en, zh-ja, ja-zh]
    train: [je-top, jc]
    valid: [je-dev, jc-dev]
    test: [je-test, jc-test]
    published: {ja-en: 29.65, zh-ja: 49.79, ja-zh: 35.99}
