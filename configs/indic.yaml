title: Indic languages (NICT at WAT 2018, Tables 5 and 6)
folder: indic_languages_corpus
notes: >-
  The paper gives no batch size; this takes 4,096 tokens. Script mapping leaves Urdu as it is.
  The published BLEU is WAT's, whose tokeniser may differ from this one.

corpora:
  train: &corpus
    files: bilingual/{pair}/train.{lang}
    pairs: &xx-en [bn-en, hi-en, ml-en, ta-en, te-en, ur-en, si-en]
    download: http://lotus.kuee.kyoto-u.ac.jp/WAT/indic-multilingual/indic_languages_corpus.tar.gz
    lines: {bn: 337428, ml: 359423, ta: 26217, te: 22165, ur: 26619, si: 521726} # the paper repeats bn's for hi
  valid: {<<: *corpus, files: "bilingual/{pair}/dev.{lang}", lines: 500}
  test: {<<: *corpus, files: "bilingual/{pair}/test.{lang}", lines: 1000}

settings: # tensor2tensor's
  vocabulary_size: 32000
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
  uni:
    label: uni
    for_each:
      directions: &all
        [en-bn, en-hi, en-ml, en-ta, en-te, en-ur, en-si, bn-en, hi-en, ml-en, ta-en, te-en, ur-en, si-en]
    shared_vocabulary: false
    vocabulary_size: 8000
    max_updates: 100000
    published:
      {en-bn: 14.55, en-hi: 26.35, en-ml: 16.56, en-ta: 8.74, en-te: 10.74, en-ur: 20.21, en-si: 9.78,
       bn-en: 19.17, hi-en: 26.05, ml-en: 22.87, ta-en: 11.09, te-en: 15.76, ur-en: 20.65, si-en: 21.85}
  en-xx:
    label: En-XX
    directions: [en-bn, en-hi, en-ml, en-ta, en-te, en-ur, en-si]
    max_updates: 500000
    published: {en-bn: 10.45, en-hi: 29.65, en-ml: 7.29, en-ta: 18.60, en-te: 25.64, en-ur: 27.05, en-si: 8.35}
  xx-en:
    label: XX-En
    directions: *xx-en
    max_updates: 500000
    published: {bn-en: 18.03, hi-en: 31.06, ml-en: 14.06, ta-en: 21.37, te-en: 29.85, ur-en: 27.88, si-en: 18.73}
  uxx-en:
    label: UXX-En
    directions: *xx-en
    devanagari: true
    max_updates: 100000
    published: {bn-en: 18.82, hi-en: 31.51, ml-en: 15.91, ta-en: 21.27, te-en: 30.23, ur-en: 26.73, si-en: 19.19}
  xx-yy:
    label: XX-YY
    directions: *all
    max_updates: 180000
    published:
      {en-bn: 10.39, en-hi: 26.59, en-ml: 4.87, en-ta: 20.39, en-te: 29.17, en-ur: 29.05, en-si: 7.51,
       bn-en: 16.68, hi-en: 30.21, ml-en: 10.90, ta-en: 24.31, te-en: 33.23, ur-en: 30.84, si-en: 17.25}
