"""`smartstart translate`."""

import itertools
import json
import math
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, get_args

import torch

from ..atomic_write import write_atomically
from ..config.devices import Device, Precision
from ..errors import LineError, SmartStartError
from ..generation.constraints import ConstraintKind, split_columns
from ..inference.glossary import Glossary
from ..inference.postprocessing import Translation
from ..inference.review_flags import TRUNCATION_WARNING
from ..inference.translator import Translator
from ..text.line_reader import COMPRESSION_SUFFIXES, normalize_line, open_decompressed, read_blocks
from .common import (
    STDIN_NAME,
    TARGET_LANGUAGE_HELP,
    create_subparser,
    parse_positive_int,
    read_stdin_blocks,
)

INPUT_HINT = " (text is read from standard input, or from --input FILE)"


def add_parser(subparsers: Any) -> ArgumentParser:
    parser = create_subparser(
        subparsers,
        "translate",
        "translate a document, line for line",
        "Translate a document, and write one line for each of its lines. Lines are split into "
        "sentences, and their spacing, numbers, URLs, tags and placeholders are kept. They are "
        "translated as they arrive, so the command also works interactively.",
        "smartstart translate model < source.txt > target.txt",
        usage="%(prog)s MODEL_DIR [MODEL_DIR ...] [options] < source.txt > target.txt",
    )
    parser.add_argument(
        "models",
        nargs="+",
        type=Path,
        metavar="MODEL_DIR",
        help="a model or an export, or several models as an ensemble",
    )
    parser.add_argument("--input", type=Path, metavar="FILE", help="(default: standard input)")
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="a new file (default: standard output)"
    )
    parser.add_argument(
        "--format",
        choices=("text", "jsonl"),
        default="text",
        help="jsonl adds each line's score, start and review flags (default: %(default)s)",
    )
    parser.add_argument(
        "--glossary",
        type=Path,
        metavar="FILE",
        help="a CSV or TSV file of source terms and their required translations",
    )
    parser.add_argument(
        "--no-split",
        action="store_true",
        help="take each line as one segment, as in a test set; nothing in it is protected",
    )
    parser.add_argument("--to", metavar="LANG", help=TARGET_LANGUAGE_HELP)
    _add_search_options(parser)
    parser.add_argument(
        "--device", choices=get_args(Device), help="(default: cuda if there is a GPU)"
    )
    parser.add_argument(
        "--precision", choices=get_args(Precision), help="(default: the fastest safe one)"
    )
    parser.add_argument(
        "--cuda-graphs", action="store_true", help="on a GPU, replay search steps as CUDA graphs"
    )
    constraints = parser.add_mutually_exclusive_group()
    constraints.add_argument(
        "--start-with",
        action="append",
        metavar="PHRASE",
        help="a phrase that every translation must contain; repeat it for more",
    )
    constraints.add_argument(
        "--given",
        choices=get_args(ConstraintKind),
        help="what follows each source, after tabs: required phrases, a beginning and an "
        "ending to fill in between, or a translation to score",
    )
    parser.add_argument(
        "--alternatives",
        type=parse_positive_int,
        metavar="N",
        help="N rows for each line: its number, a score, a translation, and its decoding order",
    )
    parser.add_argument(
        "--show-start", action="store_true", help="append a tab and the text in decoding order"
    )
    return parser


def _add_search_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("search")
    group.add_argument(
        "--beam", type=int, metavar="N", help="beam size (default: the model's, normally 5)"
    )
    group.add_argument(
        "--beam-threshold",
        type=float,
        default=math.inf,
        metavar="NATS",
        help="drop hypotheses that trail the best by more, such as 1.5 (default: keep all)",
    )
    group.add_argument(
        "--length-penalty",
        type=float,
        metavar="X",
        help="higher favors longer output (default: the model's)",
    )
    group.add_argument("--sampling", action="store_true", help="draw translations at random")
    for flag, description in {
        "--temperature": "divides the logits of --sampling",
        "--top-p": "sample from the likeliest tokens with this much probability",
    }.items():
        group.add_argument(
            flag, type=float, default=1.0, metavar="X", help=f"{description} (default: 1)"
        )
    group.add_argument(
        "--seed", type=int, default=1, metavar="N", help="of --sampling (default: 1)"
    )


def run_command(args: Namespace) -> None:
    for path in args.models[1:]:
        if path.is_file():
            args.parser.error(f"unrecognised argument {path}{INPUT_HINT}")
    if args.given == "translation" and (args.alternatives or args.show_start or args.glossary):
        args.parser.error("--given translation prints only scores")
    if not args.sampling and (args.temperature, args.top_p) != (1, 1):
        args.parser.error("--temperature and --top-p need --sampling")
    if args.output and args.output.exists():
        raise SmartStartError(f"{args.output} already exists: choose another --output")
    if args.output and args.output.suffix.lower() in COMPRESSION_SUFFIXES:
        raise SmartStartError(f"--output is written uncompressed, so it cannot be {args.output}")
    translator = Translator.load(
        *args.models,
        beam=args.beam,
        device=args.device,
        precision=args.precision,
        beam_threshold=args.beam_threshold,
        length_penalty=args.length_penalty,
        sampling=args.sampling,
        temperature=args.temperature,
        top_p=args.top_p,
        cuda_graphs=args.cuda_graphs,
    )
    torch.manual_seed(args.seed % 2**64)
    translator.resolve_target(args.to, "--to")
    stream = StreamTranslator(
        translator,
        args.to,
        args.start_with,
        args.given,
        args.alternatives,
        args.show_start,
        glossary=args.glossary and translator.load_glossary(args.glossary, args.to),
        split=not args.no_split,
        writes_json=args.format == "jsonl",
    )
    with ExitStack() as stack:
        blocks, input_name, output = read_stdin_blocks, STDIN_NAME, sys.stdout.buffer
        if args.input:
            input_file, input_name = (
                stack.enter_context(open_decompressed(args.input)),
                str(args.input),
            )
            blocks = partial(read_blocks, input_file, input_name)
        if args.output:  # it appears only once it is complete
            args.output.parent.mkdir(parents=True, exist_ok=True)
            output = stack.enter_context(
                stack.enter_context(write_atomically(args.output)).open("wb")
            )
        stream.translate_blocks(blocks(), input_name, output)


@dataclass(frozen=True)
class StreamTranslator:
    translator: Translator
    to: str | None = None
    phrases: list[str] | None = None  # for every line
    constraint_kind: ConstraintKind | None = None
    alternative_count: int | None = None
    show_start: bool = False
    glossary: Glossary | None = None
    split: bool = True
    writes_json: bool = False

    def translate_blocks(
        self, blocks: Iterable[list[str]], input_name: str, output: BinaryIO
    ) -> None:
        """Write each block's output as soon as it has arrived, so memory use is constant."""
        list(
            self._translate_block([], input_name, 1)
        )  # rejects unsupported options before any input
        line_number = 1
        for lines in blocks:
            try:
                output_lines = list(self._translate_block(lines, input_name, line_number))
            except LineError as error:
                location = f"{input_name}, line {line_number + error.index}"
                raise SmartStartError(f"{location}: {error.cause}") from None
            output.write("".join(f"{line}\n" for line in output_lines).encode())
            output.flush()
            line_number += len(lines)

    def _translate_block(
        self, lines: list[str], input_name: str, first_number: int
    ) -> Iterator[str]:
        rows = self._split_rows(lines)
        sources = [row[0] for row in rows]
        if self.constraint_kind == "translation":
            scores = self.translator.score(sources, [row[1] for row in rows], self.to)
            yield from map(self._format_score, itertools.count(first_number), scores)
            return
        options = {"glossary": self.glossary, "split": self.split, **self._get_constraints(rows)}
        if self.alternative_count:
            results = self.translator.alternatives(
                sources, self.alternative_count, self.to, **options
            )
        else:
            results = [
                [t] for t in self.translator.translate_in_detail(sources, self.to, **options)
            ]
        for line_number, translations in enumerate(results, first_number):
            if "truncated" in translations[0].flags and not self.writes_json:
                print(
                    f"warning: {input_name}, line {line_number}: {TRUNCATION_WARNING}",
                    file=sys.stderr,
                )
            yield from (self._format_translation(line_number, entry) for entry in translations)

    def _split_rows(self, lines: list[str]) -> list[list[str]]:
        """Each line's source, then its columns of constraints."""
        if not (kind := self.constraint_kind):
            return [[line] for line in lines]
        for index, line in enumerate(lines):
            if "\t" not in line and normalize_line(line):  # as in a comma-separated file
                raise LineError(index, "it has no tab; to give nothing, end the line with one")
        return [split_columns(line, kind, index) for index, line in enumerate(lines)]

    def _get_constraints(self, rows: list[list[str]]) -> dict[str, Any]:
        """The keyword arguments of `Translator.translate`."""
        if self.constraint_kind == "ends":
            return {"beginning": [row[1] for row in rows], "ending": [row[2] for row in rows]}
        if self.constraint_kind == "phrase":
            return {"start_with": [row[1:] for row in rows]}
        if self.phrases:  # they do not apply to lines without words
            return {
                "start_with": [
                    self.phrases if any(map(str.isalpha, row[0])) else None for row in rows
                ]
            }
        return {}

    def _format_score(self, line_number: int, score: float) -> str:
        if self.writes_json:
            return json.dumps({"line": line_number, "score": None if math.isnan(score) else score})
        return "" if math.isnan(score) else f"{score:.4f}"

    def _format_translation(self, line_number: int, translation: Translation) -> str:
        if self.writes_json:
            return json.dumps({"line": line_number, **asdict(translation)}, ensure_ascii=False)
        if not (self.alternative_count or self.show_start):
            return translation.text
        columns = [translation.text.replace("\t", " "), translation.written.replace("\t", " ")]
        if self.alternative_count:
            columns[:0] = [
                str(line_number),
                f"{translation.score:.4f}" if translation.start else "",
            ]
        return "\t".join(columns)
