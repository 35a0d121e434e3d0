"""`smartstart demo`."""

import shlex
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import sacrebleu

from ..config.settings import Settings
from ..inference.translator import Translator
from ..text.synthetic_corpus import write_synthetic_corpus
from .common import create_console, create_subparser

_SPLIT_SIZES = {"train": 10_000, "valid": 100, "test": 200}
_SETTINGS = Settings(
    start_weighting="uniform",  # every start is then learned, so the samples start anywhere
    start_samples=2,
    layers=2,
    merges=400,
    batch_tokens=640,
    max_updates=700,
    checkpoint_interval=100,
    dropout=0.0,
)
_SAMPLE_COUNT = 6


def add_parser(subparsers: Any) -> ArgumentParser:
    parser = create_subparser(
        subparsers,
        "demo",
        "train and translate a small synthetic grammar",
        "Train a small model on generated German-English sentences, and show where it starts its "
        "translations. It downloads nothing, and takes a minute or two on a CPU.",
        "smartstart demo --out demo-model",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default="smartstart-demo",
        metavar="DIR",
        help="the model directory to write (default: %(default)s)",
    )
    return parser


def run_command(args: Namespace) -> None:
    from ..training.corpus_discovery import find_training_corpora
    from ..training.train import train_model_directory

    console = create_console()
    console.print("The data is synthetic: a small generated German-English grammar.\n")
    with tempfile.TemporaryDirectory() as directory:
        test_pairs = write_synthetic_corpus(Path(directory), _SPLIT_SIZES)["test"]
        train, valid = f"{directory}/train", f"{directory}/valid"
        corpora = find_training_corpora(["de"], ["en"], [train], [valid])
        train_model_directory(corpora, args.out, _SETTINGS, console)
    sources, references = map(list, zip(*test_pairs, strict=True))
    translations = Translator.load(args.out).translate_in_detail(sources)

    console.print("\nSentences it has not seen. It writes from its start to the end, then [m],")
    console.print("then the words before the start.\n")
    for source, translation in zip(sources[:_SAMPLE_COUNT], translations, strict=False):
        console.print(f"  German    {source}")
        console.print(f"  written   {translation.written}")
        console.print(f"  English   {translation.text}\n")

    bleu = sacrebleu.corpus_bleu([translation.text for translation in translations], [references])
    console.print(f"BLEU {bleu.score:.2f} on {len(sources)} unseen synthetic sentences.\n")
    # The program is named as it was run, since it need not be on the PATH.
    is_module = Path(sys.argv[0]).name == "__main__.py"
    program = shlex.join(
        [sys.executable, "-m", "smartstart_fairseq"] if is_module else sys.argv[:1]
    )
    console.print("Next, with real text in corpus/train.de, corpus/train.en and so on:\n")
    console.print(
        f"  {program} train --source de --target en --train corpus/train "
        "--valid corpus/valid --out model"
    )
    console.print(f"  {program} translate model < corpus/test.de > test.en")
