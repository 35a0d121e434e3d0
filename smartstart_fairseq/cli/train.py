"""`smartstart train`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..config.settings import Settings
from .common import (
    add_user_directory_option,
    create_console,
    create_subparser,
    format_settings_help,
    import_user_directory,
    parse_name_list,
)

_CORPUS_OPTIONS = {
    "--train": "a .tsv, .csv or .tmx file, or the PREFIX of PREFIX.de and PREFIX.en; plain, "
    ".gz, .bz2 or .xz; repeat it for more corpora",
    "--valid": "validation text, named likewise (default: about 10%% of the training pairs, "
    "at most 1,000, are held out)",
    "--in-domain": "text to oversample to half of each epoch, for mixed fine-tuning with "
    "init=MODEL_DIR",
}


def add_parser(subparsers: Any) -> ArgumentParser:
    parser = create_subparser(
        subparsers,
        "train",
        "train a model on raw parallel text",
        "Learn subwords, train a model, select its best weights, and write a model directory. "
        "The same command resumes an interrupted run.",
        "smartstart train --source de --target en --train corpus.tsv --out model max_updates=2000",
        usage="%(prog)s --source LANG --target LANG --train CORPUS [--valid CORPUS] --out DIR "
        "[key=value ...]",
        epilog=format_settings_help(),
    )
    for side in ("source", "target"):
        parser.add_argument(
            f"--{side}",
            required=True,
            type=parse_name_list,
            metavar="LANG",
            help=f"the {side} language, such as de, or several, such as de,fr,cs",
        )
    for flag, description in _CORPUS_OPTIONS.items():
        required = flag == "--train"
        parser.add_argument(
            flag, required=required, action="append", default=[], metavar="CORPUS", help=description
        )
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="the model directory to write"
    )
    add_user_directory_option(parser)
    return parser


def run_command(args: Namespace) -> None:
    from ..training.corpus_discovery import find_training_corpora
    from ..training.train import train_model_directory

    import_user_directory(args.user_dir)
    settings = Settings.from_arguments(args.settings)
    corpora = find_training_corpora(
        args.source, args.target, args.train, args.valid, args.in_domain
    )
    train_model_directory(corpora, args.out, settings, create_console())
