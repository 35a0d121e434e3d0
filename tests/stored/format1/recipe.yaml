# `out` is this recipe's run folder in format 1, with its checkpoint and its model directory. To keep
# them tiny, they were made with the `small` size narrowed to a width of 32. Never change them.
title: Format 1
corpora:
  train: {files: "train.{lang}"}
  valid: {files: "test.{lang}"}
systems:
  soft:
    directions: de-en
    test: valid
    size: small
    layers: 1
    merges: 150
    start_weighting: soft
    start_samples: 2
    length_penalty: 1
    batch_tokens: 300
    learning_rate: 0.01
    dropout: 0
    max_updates: 300
    checkpoint_interval: 300
    keep: best
    device: cpu
    precision: fp32
