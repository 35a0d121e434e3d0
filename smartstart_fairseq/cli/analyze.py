"""`smartstart analyze`."""

from argparse import ArgumentParser, Namespace
from itertools import chain
from pathlib import Path
from typing import Any

from ..errors import SmartStartError
from ..inference.translator import Translator
from ..method.target_layout import ROTATING_ORDERS
from ..storage.files import write_text
from ..storage.model_directory import Manifest
from ..text.line_reader import normalize_line, read_lines
from .common import TARGET_LANGUAGE_HELP, create_console, create_subparser, read_stdin_blocks

_TITLE_PREFIX = "Start positions of "


def add_parser(subparsers: Any) -> ArgumentParser:
    parser = create_subparser(
        subparsers,
        "analyze",
        "show where a model starts its translations",
        "Translate a text, and write an HTML page with the positions, words and word classes at "
        "which the model started.",
        "smartstart analyze model test.de --out starts.html",
    )
    parser.add_argument("model", type=Path, metavar="MODEL_DIR", help="a Smart-Start model")
    parser.add_argument(
        "text", nargs="?", type=Path, metavar="TEXT", help="source lines (default: standard input)"
    )
    parser.add_argument("--to", metavar="LANG", help=TARGET_LANGUAGE_HELP)
    parser.add_argument(
        "--out",
        type=Path,
        default="starts.html",
        metavar="FILE",
        help="the page to write (default: %(default)s)",
    )
    return parser


def _check_output_path(path: Path) -> None:
    if path.suffix not in (".html", ".htm"):
        raise SmartStartError(f"--out must end in .html, but is {path}")
    if path.exists() and f"<title>{_TITLE_PREFIX}".encode() not in path.read_bytes():
        raise SmartStartError(
            f"{path} exists and is not a page of this command: choose another --out"
        )


def run_command(args: Namespace) -> None:
    from ..reports.html_report import render_start_page
    from ..reports.start_statistics import TranslatedLine, compute_start_statistics

    if (order := Manifest.from_directory(args.model).order) not in ROTATING_ORDERS:
        raise SmartStartError(f"{args.model} has no start to choose: its decoding order is {order}")
    _check_output_path(args.out)
    raw_lines = read_lines(args.text) if args.text else chain.from_iterable(read_stdin_blocks())
    sources = list(map(normalize_line, raw_lines))
    if not any(sources):
        raise SmartStartError("there is no text to translate")
    translator = Translator.load(args.model)
    language, name = translator.resolve_target(args.to, "--to"), args.model.resolve().name
    args.out.parent.mkdir(parents=True, exist_ok=True)
    pairs = zip(sources, translator.translate_in_detail(sources, language), strict=True)
    statistics = compute_start_statistics(name, [TranslatedLine(*p, language) for p in pairs])
    write_text(args.out, render_start_page(f"{_TITLE_PREFIX}{name}", statistics))

    console = create_console()
    console.print(
        f"Of {statistics.translation_count:,} translations, {statistics.first_subword_share:.0%} "
        f"start at the first subword and {statistics.last_subword_share:.0%} at the last."
    )
    for heading, shares in (
        ("Classes", statistics.class_shares),
        ("Words", statistics.word_shares),
    ):
        console.print(f"{heading}: {', '.join(f'{value} {share:.0%}' for value, share in shares)}")
    console.print(f"Wrote {args.out}")
