title: Mixed fine-tuning from IWSLT14's talks to 2,000 Multi30k captions, German to English
convention: tokenized-lowercase

corpora:
  talks: {files: "iwslt14-de-en/train.{lang}", tokenized: true}
  talks-valid: {files: "iwslt14-de-en/valid.{lang}", tokenized: true, first: 300}
  talks-test: {files: "iwslt14-de-en/test.{lang}", tokenized: true, first: 1000, lines: 1000}
  captions: {files: "multi30k/train.{lang}", first: 2000}
  captions-valid: {files: "multi30k/val.{lang}", first: 300}
  captions-test: {files: "multi30k/test_2016_flickr.{lang}", lines: 1000}

settings:
  directions: de-en
  valid: captions-valid
  test: [captions-test, talks-test]
  decoding_order: l2r
  tokenizer: moses
  lowercase: true
  size: small
  lossless: false
  checkpoint_interval: 100
  patience: 4
  length_penalty: 1

systems:
  in-domain:
    label: In-domain only
    train: captions
    max_updates: 800
  out-of-domain:
    label: Out-of-domain only
    train: talks
    valid: talks-valid
    vocabulary: [talks, captions]
    max_updates: 2000
    checkpoint_interval: 250
  fine-tuned:
    label: Plain fine-tuning
    init: out-of-domain
    train: captions
    max_updates: 320
    checkpoint_interval: 40
  mixed:
    label: Mixed fine-tuning
    init: out-of-domain
    train: talks
    in_domain: captions
    max_updates: 1000
