# @package _global_
# fairseq-hydra-train --config-dir examples --config-name hydra \
#     common.user_dir=$PWD/smartstart_fairseq task.data=$PWD/DATA
# Hydra changes directory, so paths must be absolute. It reads this file before the plugin is
# imported, so components are chosen by _name.

common:
  user_dir: ???

task:
  _name: smartstart
  data: ???
  decoding_order: smart
  eval_bleu: true
  eval_bleu_remove_bpe: subword_nmt

criterion:
  _name: smartstart
  start_weighting: soft
  start_samples: 8
  label_smoothing: 0.1

model:
  _name: transformer_iwslt_de_en
  dropout: 0.3
  share_decoder_input_output_embed: true

dataset:
  max_tokens: 1024

optimization:
  lr: [0.0005]
  max_update: 50000

optimizer:
  _name: adam
  adam_betas: (0.9, 0.98)
  weight_decay: 0.0001

lr_scheduler:
  _name: inverse_sqrt
  warmup_updates: 4000

checkpoint:
  best_checkpoint_metric: bleu
  maximize_best_checkpoint_metric: true
