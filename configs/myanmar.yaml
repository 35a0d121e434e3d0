title: Myanmar to English by mixed fine-tuning (NICT at WAT 2018, section 5)
licence: UCSY is licensed by the University of Computer Studies, Yangon. Give it as two plain parallel files.
notes: >-
  The paper gives no batch size; this takes 4,096 tokens. Its ALT test set is WAT's copy, of 1,007
  lines; the public release that is downloaded in its absence has 1,018.

corpora:
  ucsy: {files: "ucsy/train.{lang}", lines: 208638}
  alt:
    <<: &alt {files: "ALT-Parallel-Corpus-20191206/data_{lang}.txt", format: alt}
    articles: URL-train.txt
    download:
      - &archive
        url: https://www2.nict.go.jp/astrec-att/member/mutiyama/ALT/ALT-Parallel-Corpus-20191206.zip
        sha256: 05f7b31b517d4c4e074bb7fb57277758c0e3e15d1ad9cfc5727e9bce79b07bbd
      - url: https://www2.nict.go.jp/astrec-att/member/mutiyama/ALT/URL-train.txt
        sha256: d57d680eebc9823b65c74c5de95320f17c3a5ead94bfa66a6849f3ed0cdd411a
    lines: 17965
    otherwise: {files: "alt/train.alt.{lang}"} # WAT's copy
  alt-dev:
    <<: *alt
    articles: URL-dev.txt
    download:
      - *archive
      - url: https://www2.nict.go.jp/astrec-att/member/mutiyama/ALT/URL-dev.txt
        sha256: e3d35c2f54e204216011a2509925b359c5712c768c2b17bc74e19b8d4ec7e50d
    lines: 993
    otherwise: {files: "alt/dev.alt.{lang}"}
  alt-test:
    <<: *alt
    articles: URL-test.txt
    download:
      - *archive
      - url: https://www2.nict.go.jp/astrec-att/member/mutiyama/ALT/URL-test.txt
        sha256: 6d67d6bf5c4e7574116355d71ef927c66aca2f7ab7267b14591ea250f24ec722
    lines: 1007
    otherwise: {files: "alt/test.alt.{lang}"}

settings: # tensor2tensor's
  directions: my-en
  train: ucsy
  valid: alt-dev
  test: alt-test
  shared_vocabulary: false
  vocabulary_size: 16000
  batch_tokens: 4096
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
  ucsy: {label: UCSY only, vocabulary: [ucsy, alt], max_updates: 100000}
  mft: {label: MFT, init: ucsy, in_domain: alt, max_updates: 20000, published: 15.44}
