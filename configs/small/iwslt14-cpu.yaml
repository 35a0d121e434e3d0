extends: ../iwslt14.yaml
title: The whole of IWSLT14, German to English, with a small model on a CPU
notes: These are our own systems, not the paper's. Six epochs are too few to overfit, so neither has dropout.

settings:
  subwords: null
  merges: null
  size: small
  norm: null
  dropout: 0
  word_dropout: 0
  weight_decay: 0
  muon_weight_decay: 0.05
  clip_norm: 1
  lossless: null
  positions: null
  optimizer: null
  schedule: linear
  learning_rate: null
  warmup_updates: null
  batch_tokens: 4096
  max_updates: null
  epochs: 6
  checkpoint_interval: 3500
  average: 1
  length_penalty: tuned

systems:
  baseline: {label: Baseline, decoding_order: l2r, lossless: false}
  recommended: {label: Recommended}
