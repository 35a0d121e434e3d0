title: LDC Chinese to English, four references (Smart-Start, Table 1)
convention: lowercase
mean_of: [mt02, mt03, mt05, mt08, mt12] # MT06 validates
licence: >-
  They are licensed by the Linguistic Data Consortium. The training text is two plain parallel files.
  Each test set is NIST's own SGML or XML, renamed to mt02.src.sgm and mt02.ref.sgm (or .xml), or
  plain lines in mt02.src and mt02.ref0 to mt02.ref3.
notes: >-
  Chinese is segmented by jieba; the paper's own segmenter is not public. Its learning rate of 0.1 is
  not usable as fairseq's peak rate, so this is the usual 0.0007.

corpora: # the test sets' sizes are from the READMEs of LDC2010T10, T11, T14 and LDC2013T03
  train: {files: "train.{lang}", lines: 1400000}
  mt06: {files: {zh: mt06.src*, en: mt06.ref*}}
  mt02: {files: {zh: mt02.src*, en: mt02.ref*}, lines: 878}
  mt03: {files: {zh: mt03.src*, en: mt03.ref*}, lines: 919}
  mt05: {files: {zh: mt05.src*, en: mt05.ref*}, lines: 1082}
  mt08: {files: {zh: mt08.src*, en: mt08.ref*}}
  mt12: {files: {zh: mt12.src*, en: mt12.ref*}, lines: 820} # the general test

settings:
  directions: zh-en
  valid: mt06
  test: [mt06, mt02, mt03, mt05, mt08, mt12]
  subwords: subword-nmt
  lowercase: true
  shared_vocabulary: false
  merges: 40000
  size: base
  norm: post
  dropout: 0.1
  clip_norm: 0
  lossless: false # the published tokens
  positions: sinusoidal
  optimizer: adam
  schedule: inverse_sqrt
  learning_rate: 0.0007
  warmup_updates: 4000
  batch_tokens: 8192 # 8 GPUs of 1,024
  max_updates: 150000
  checkpoint_interval: 2000
  patience: 0
  average: 10
  keep: average
  length_penalty: 1

systems:
  transformer:
    label: Transformer
    decoding_order: l2r
    published: {mt06: 44.55, mt02: 44.60, mt03: 46.55, mt05: 45.81, mt08: 36.57, mt12: 35.10, mean: 41.73}
  hard:
    label: Hard Smart-Start
    start_weighting: hard
    published: {mt06: 45.15, mt02: 44.62, mt03: 47.59, mt05: 46.75, mt08: 38.52, mt12: 36.83, mean: 42.86}
  soft:
    label: Soft Smart-Start
    start_weighting: soft
    published: {mt06: 45.70, mt02: 44.61, mt03: 48.10, mt05: 47.63, mt08: 39.18, mt12: 37.66, mean: 43.44}
  lightconv:
    label: LightConv
    architecture: lightconv
    decoding_order: l2r
    published: {mt06: 43.41, mt02: 42.63, mt03: 45.02, mt05: 43.93, mt08: 35.95, mt12: 34.61, mean: 40.43}
  dynamicconv:
    label: DynamicConv
    architecture: dynamicconv
    decoding_order: l2r
    published: {mt06: 43.65, mt02: 42.60, mt03: 45.80, mt05: 43.60, mt08: 36.91, mt12: 35.55, mean: 40.89}
