#!/usr/bin/env bash
# Smart-Start through fairseq's own commands, on numbers: 21 is "ein und zwanzig" (one and twenty)
# in German and "twenty one" in English. Takes about a minute.
#
#     source .venv/bin/activate && examples/fairseq_commands.sh [WORK_DIR]
set -euo pipefail
plugin=$(cd "$(dirname "$0")/../smartstart_fairseq" && pwd)
work=${1:-$(mktemp -d)}
mkdir -p "$work" && cd "$work"

# 1. Parallel text, tokenised. Real text would be cut into subwords as well.
de_ones=(ein zwei drei vier fünf sechs sieben acht neun)
en_ones=(one two three four five six seven eight nine)
de_tens=(zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig)
en_tens=(twenty thirty forty fifty sixty seventy eighty ninety)
rm -f {train,valid,test}.{de,en}
line=0
for h in {0..8}; do for t in {0..7}; do for u in {0..8}; do
    case $((line++ % 23)) in 0) split=test ;; 1) split=valid ;; *) split=train ;; esac
    echo "${de_ones[h]} hundert ${de_ones[u]} und ${de_tens[t]}" >>$split.de
    echo "${en_ones[h]} hundred and ${en_tens[t]} ${en_ones[u]}" >>$split.en
done; done; done

# 2. Preprocessing knows nothing of Smart-Start.
rm -rf bin
fairseq-preprocess -s de -t en --trainpref train --validpref valid --testpref test \
    --destdir bin >preprocess.log 2>&1

# 3. Train on 4 rotations of each sentence, and keep the checkpoint with the best BLEU.
fairseq-train bin --user-dir "$plugin" --task smartstart --criterion smartstart \
    --start-weighting soft --start-samples 4 --label-smoothing 0.1 \
    --arch transformer_tiny --dropout 0 --max-tokens 400 --max-update 400 \
    --optimizer adam --lr 0.005 --lr-scheduler inverse_sqrt --warmup-updates 100 \
    --eval-bleu --best-checkpoint-metric bleu --maximize-best-checkpoint-metric \
    --validate-interval 10 --save-interval 10 --no-epoch-checkpoints \
    --num-workers 0 --log-format simple >train.log 2>&1
grep '| valid |' train.log | tail -n 1

# 4. H- lines are in natural order. Z- lines give k and the order of writing.
decoding=(bin --user-dir "$plugin" --task smartstart --path checkpoints/checkpoint_best.pt)
fairseq-generate "${decoding[@]}" --print-rotation >generate.log 2>&1
grep -E '^[SHZ]-[0-2]\s' generate.log | sort -t- -k2,2n -s
tail -n 1 generate.log

# 5. Any text, with the two best translations.
echo "drei hundert zwei und vierzig" | fairseq-interactive "${decoding[@]}" --nbest 2 2>&1 | grep ^H-
