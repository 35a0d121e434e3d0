title: WMT14 English to German, big models (Smart-Start, Table 3)
convention: compound-split
notes: >-
  The paper's learning rate of 0.1 is not usable as fairseq's peak rate, so this is 0.001, as in
  Ott et al. (2018). It gives no number of updates and no decoding settings; those are the usual ones.

corpora:
  train: &train
    files:
      - training/europarl-v7.de-en.{lang}
      - commoncrawl.de-en.{lang}
      - training/news-commentary-v9.de-en.{lang}
    download:
      - url: https://www.statmt.org/wmt13/training-parallel-europarl-v7.tgz
        sha256: 0224c7c710c8a063dfd893b0cc0830202d61f4c75c17eb8e31836103d27d96e7
      - url: https://www.statmt.org/wmt13/training-parallel-commoncrawl.tgz
        sha256: c7a74e2ea01ac6c920123108627e35278d4ccb5701e15428ffa34de86fa3a9e5
      - url: https://www.statmt.org/wmt14/training-parallel-nc-v9.tgz
        sha256: cb8953f292298e6877ae433c98912b927cb0766b303f4540512ddd286c748485
    lines: 4500000
  l2r-output: {<<: *train, distilled_by: transformer}
  r2l-output: {<<: *train, distilled_by: r2l}
  valid:
    files: {en: dev/newstest2013-src.en.sgm, de: dev/newstest2013-ref.de.sgm}
    download:
      url: https://data.statmt.org/wmt17/translation-task/dev.tgz
      md5: 9b1aa63c1cf49dccdd20b962fe313989
    lines: 3000
  newstest2014:
    files: {en: test-full/newstest2014-deen-src.en.sgm, de: test-full/newstest2014-deen-ref.de.sgm}
    download:
      url: https://www.statmt.org/wmt14/test-full.tgz
      md5: a8cd784e006feb32ac6f3d9ec7eb389a
    lines: 3003

settings:
  directions: en-de
  test: newstest2014
  subwords: subword-nmt
  merges: 40000
  max_ratio: 1.5
  size: big
  norm: post
  dropout: 0.3
  attention_dropout: 0.1
  clip_norm: 0
  lossless: false # the published tokens
  positions: sinusoidal
  optimizer: adam
  schedule: inverse_sqrt
  learning_rate: 0.001
  warmup_updates: 4000
  batch_tokens: 131072 # 8 GPUs of 1,024, 16 times
  device_tokens: 1024
  max_updates: 50000
  checkpoint_interval: 1000
  patience: 0
  average: 10
  keep: average
  beam: 4
  length_penalty: 0.6

systems:
  transformer: {label: Transformer, decoding_order: l2r, published: 29.36}
  hard: {label: Hard Smart-Start, start_weighting: hard, published: 29.45}
  soft: {label: Soft Smart-Start, start_weighting: soft, published: 30.01}
  r2l: {label: Right to left, decoding_order: r2l}
  relative: {label: RP Transformer, architecture: relative, decoding_order: l2r, published: 29.20}
  lightconv: {label: LightConv, architecture: lightconv, decoding_order: l2r, published: 28.90}
  dynamicconv: {label: DynamicConv, architecture: dynamicconv, decoding_order: l2r, published: 29.70}
  # Its authors' dropout and schedule. The batch and Adam's betas are those of the systems above.
  sb-nmt:
    label: SB-NMT
    decoding_order: bidirectional
    teacher_outputs: [l2r-output, r2l-output]
    dropout: 0.1
    learning_rate: 0.00025
    warmup_updates: 16000
    max_updates: 200000
    published: 29.21
