title: Multi30k, German to English
folder: multi30k
convention: tokenized-lowercase

corpora:
  train:
    files: train.{lang}
    download:
      url: https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/train.{lang}.gz
      sha256:
        de: 726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6
        en: d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f
    lines: 29000
  valid:
    files: val.{lang}
    download:
      url: https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/val.{lang}.gz
      sha256:
        de: f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a
        en: 14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28
    lines: 1014
  test2016:
    files: test_2016_flickr.{lang}
    download:
      url: https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/test_2016_flickr.{lang}.gz
      sha256:
        de: 9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8
        en: 611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9
    lines: 1000

settings:
  directions: de-en
  test: test2016
  size: small

systems:
  # The defaults of `smartstart train`, and the same without anything that serves steering.
  baseline:
    <<: &left_to_right {decoding_order: l2r, lossless: false}
    label: Baseline
    agreement: 1
    word_dropout: 0.1
    epochs: 18
  recommended: {label: Recommended}

  # One view of each pair, which takes under half the time.
  quick-baseline: {<<: *left_to_right, label: Quick baseline, word_dropout: 0.05}
  quick: {label: Quick, agreement: 0}

  # The paper's weights, in brief: compare them with `transformer`.
  transformer:
    <<: &in_brief
      optimizer: adam
      positions: sinusoidal
      lossless: false
      max_updates: 2400
      checkpoint_interval: 200
      dropout: 0.1
      average: 2
      length_penalty: 1
    label: Transformer, 9 epochs
    decoding_order: l2r
  hard: {<<: *in_brief, label: "Hard, 9 epochs", start_weighting: hard, start_samples: 4}
  soft: {<<: *in_brief, label: "Soft, 9 epochs", start_weighting: soft, start_samples: 4}
