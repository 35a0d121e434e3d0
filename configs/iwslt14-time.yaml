title: IWSLT14 German to English, training time (Smart-Start, Table 4)
extends: iwslt14.yaml
notes: >-
  The published times are from eight V100s. The paper does not say which weights it timed; this takes
  the soft ones. The learning rate and the number of updates are the usual ones.

systems:
  transformer: {label: Transformer, decoding_order: l2r, published: 34.6, published_hours: 0.9}
  soft:
    label: Soft Smart-Start, S = 4
    start_weighting: soft
    start_samples: 4
    published: 35.4
    published_hours: 1.8
