title: IWSLT14 German to English by the number of sampled starts (Smart-Start, Figure 3)
extends: iwslt14.yaml

systems:
  transformer: {label: Transformer, decoding_order: l2r, published: 34.63}
  hard:
    label: Hard, S =
    start_weighting: hard
    for_each: &samples {start_samples: [1, 2, 4, 6, 7, 8, 10, 12]}
  soft: {label: "Soft, S =", start_weighting: soft, for_each: *samples}
