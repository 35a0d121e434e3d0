"""`smartstart score`."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from ..errors import SmartStartError
from ..text.line_reader import read_lines
from ..text.metrics import Convention, Scorer
from ..text.parallel_corpus import Row, read_aligned_rows
from ..text.sgml import is_sgml, read_sgml_rows
from .common import create_subparser

# As written by Moses' `tokenizer.perl -a`, and by compound splitting.
_SPLIT_HYPHEN = re.compile(" (?:@-@|##AT##-##AT##) ")


def add_parser(subparsers: Any) -> ArgumentParser:
    parser = create_subparser(
        subparsers,
        "score",
        "compute BLEU, chrF and paired bootstrap",
        "Score files of translations against references, with sacreBLEU's signatures. Each file "
        "after the first is also compared with the first by paired bootstrap resampling.",
        "smartstart score baseline.en smart.en --ref test.en --lang en",
    )
    parser.add_argument(
        "hypotheses", nargs="+", type=Path, metavar="HYP", help="one translation for each line"
    )
    parser.add_argument(
        "--ref",
        required=True,
        action="append",
        type=Path,
        help="references, as plain text, SGML or XML; repeat it for more references",
    )
    parser.add_argument("--lang", required=True, help="their language, which selects the tokeniser")
    parser.add_argument(
        "--convention",
        choices=get_args(Convention),
        default="sacrebleu",
        help="the tokenisation and casing for BLEU (default: %(default)s)",
    )
    parser.add_argument("--tokenized", action="store_true", help="HYP is Moses tokens already")
    return parser


def run_command(args: Namespace) -> None:
    lines = score_files(args.hypotheses, args.ref, args.lang, args.convention, args.tokenized)
    print(*lines, sep="\n")


def score_files(
    hypothesis_paths: Sequence[Path],
    reference_paths: Sequence[Path],
    language: str,
    convention: Convention,
    is_tokenized: bool,
) -> Iterator[str]:
    """Yield the lines to print."""
    references = _read_references(reference_paths, language)
    if not references:
        raise SmartStartError(f"{reference_paths[0]} holds no reference")
    systems = [_read_hypotheses(p, len(references), reference_paths[0]) for p in hypothesis_paths]
    scorer = Scorer(references, language, convention)
    if is_tokenized:
        if not scorer.takes_moses_tokens:
            raise SmartStartError(f"--tokenized cannot be used with the convention {convention}")
        if 2 * sum(row[0].endswith(" .") for row in references) > len(references):
            raise SmartStartError(
                f"{reference_paths[0]} is tokenised already (most lines end in ' .'): give raw "
                "references, or use --convention as-is without --tokenized"
            )
        systems = list(map(_unescape_moses_tokens, systems))
    tokens = [[scorer.tokenize(line, is_tokenized) for line in lines] for lines in systems]
    bleus = list(map(scorer.compute_bleu, tokens))
    baseline_path = hypothesis_paths[0]
    for index, path in enumerate(hypothesis_paths):
        if len(hypothesis_paths) > 1:
            yield f"{path}"
        bleu, chrf = bleus[index], scorer.compute_chrf(systems[index])
        yield f"BLEU = {bleu.value:.2f}  {bleu.signature}"
        yield f"chrF = {chrf.value:.2f}  {chrf.signature}"
        if index:
            difference = bleu.value - bleus[0].value
            p_value = scorer.compute_p_value([tokens[0]], [tokens[index]])
            yield f"{difference:+.2f} BLEU against {baseline_path}: bootstrap p = {p_value:.3f}"


def _read_references(paths: Sequence[Path], language: str) -> list[Row]:
    if not any(map(is_sgml, paths)):
        return list(read_aligned_rows(paths, strict=False))
    if not all(map(is_sgml, paths)):
        raise SmartStartError("the references mix markup and plain text: give them in one kind")
    # The first reference is passed as the source, and so determines the order of the segments.
    return [row[1:] for row in read_sgml_rows(paths[0], paths, (language, language))]


def _read_hypotheses(path: Path, expected_count: int, reference_path: Path) -> list[str]:
    lines = list(read_lines(path))
    if len(lines) < expected_count or any(lines[expected_count:]):
        raise SmartStartError(
            f"unequal line counts: {path} has {len(lines):,} and {reference_path} has "
            f"{expected_count:,}"
        )
    return lines[:expected_count]


def _unescape_moses_tokens(lines: list[str]) -> list[str]:
    from sacremoses import MosesDetokenizer  # slow to import, and rarely needed

    unescape = MosesDetokenizer().unescape_xml
    return [unescape(_SPLIT_HYPHEN.sub("-", line)) for line in lines]
