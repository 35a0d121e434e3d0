"""A task that a tiny model learns in seconds: rename each token and move the last to the front."""

import random
import re

from support.commands import ROOT, parse_output_lines
from support.forks import run_forked

USER_DIR_ARGS = f"--user-dir {ROOT / 'smartstart_fairseq'}"
TASK_ARGS = f"{USER_DIR_ARGS} --task smartstart"
TRAINING_ARGS = (
    "--arch transformer_tiny --encoder-embed-dim 48 --encoder-attention-heads 4 "
    "--decoder-attention-heads 4 --encoder-normalize-before --decoder-normalize-before "
    "--share-all-embeddings --dropout 0 --optimizer adam --lr 0.005 --max-tokens 400 "
    "--lr-scheduler inverse_sqrt --warmup-updates 50 --num-workers 0 --no-epoch-checkpoints "
    "--log-format json --log-interval 50 --cpu"
)
TRAIN_COMMAND = f"fairseq-train bin {TASK_ARGS} --criterion smartstart {TRAINING_ARGS}"
# A word in two subwords, and a literal [m], which must stay an ordinary word.
WORDS = {"a": "A", "b": "B", "c": "C", "d": "D", "e": "E", "f": "F@@ G", "m": "[m]"}


def translate_source(source):
    *first, last = (WORDS[word] for word in source.split())
    return " ".join([last, *first])


def prepare_data(directory):
    """Write the text, and fairseq-preprocess it into `directory`/bin."""
    rng = random.Random(0)
    sources = {" ".join(rng.sample(list(WORDS), rng.randint(2, 5))): None for _ in range(4000)}
    sources = rng.sample(list(sources), len(sources))
    for split, lines in {
        "test": sources[:40],
        "valid": sources[40:80],
        "train": sources[80:],
    }.items():
        (directory / f"{split}.x").write_text("".join(f"{line}\n" for line in lines))
        (directory / f"{split}.y").write_text(
            "".join(f"{translate_source(line)}\n" for line in lines)
        )
    run_forked(
        "fairseq-preprocess -s x -t y --trainpref train --validpref valid --testpref test "
        "--joined-dictionary --destdir bin",
        directory,
    )
    return directory


def count_correct_translations(checkpoint, directory):
    """How many of the 40 test sentences fairseq-generate translates exactly."""
    output = run_forked(f"fairseq-generate bin {TASK_ARGS} --path {checkpoint}", directory)
    references, hypotheses = parse_output_lines(output, "T"), parse_output_lines(output, "H")
    return sum(hypotheses[line][0][1] == references[line][0][0] for line in range(40))


def to_default_method(command):
    """The same command with the architecture, optimizer and order of `smartstart train`."""
    command = re.sub(r"--arch \S+", "--arch rotary_transformer --decoding-order steerable", command)
    return command.replace("--optimizer adam", "--optimizer muon") + " --word-dropout 0.05"
