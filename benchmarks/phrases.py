"""Required terms: our constrained search against fairseq's."""

import json
import random
import re
from collections import defaultdict
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from smartstart_fairseq.storage.model_directory import Manifest
from smartstart_fairseq.text.line_reader import read_lines
from smartstart_fairseq.text.metrics import Scorer
from smartstart_fairseq.text.parallel_corpus import Corpus, Row

from .process import TASK_ARGS, CommandResult, run_command
from .tables import format_ratios, print_table
from .workloads import find_corpus, get_recipe_model

_STOCK = "`quick-baseline`, stock `--constraints`"
_TERM_COUNTS = (1, 3, 5)
_MIN_LETTERS = 4  # excludes most function words
# The plugin is loaded for its architecture only: the task and the search are fairseq's.
_STOCK_ARGS = TASK_ARGS.replace("--task smartstart", "--task translation")


class _TestSet(NamedTuple):
    name: str
    pairs: list[Row]
    term_lists: list[list[str]]
    scorer: Scorer


def _sample_terms(reference: str, term_count: int, rng: random.Random) -> list[str]:
    """Up to `term_count` disjoint spans of one or two words, the last of which is long enough."""
    terms = []
    for _ in range(term_count):
        for word_count in (rng.choice((1, 2)), 1):
            words = rf"(?:[^\W\d]+ ){{{word_count - 1}}}[^\W\d]{{{_MIN_LETTERS},}}"
            if matches := list(re.finditer(rf"(?<!\S)(?=({words})(?![\w'-]))", reference)):
                begin, end = (match := rng.choice(matches)).span(1)
                terms.append(match[1])
                reference = f"{reference[:begin]}|{reference[end:]}"
                break
    return terms


def _build_interactive_command(model: Path) -> str:
    manifest = Manifest.from_directory(model)
    decoding, text = manifest.decoding, manifest.text
    return (
        f"fairseq-interactive '{model}' -s {text.sources[0]} -t {text.targets[0]} "
        f"--path '{model}/model.pt' --bpe sentencepiece "
        f"--sentencepiece-model '{model}/sentencepiece.bpe.model' --buffer-size 1024 "
        f"--batch-size 64 --required-batch-size-multiple 1 --beam {decoding.beam} "
        f"--lenpen {decoding.length_penalty} --max-len-a {decoding.max_len_a} "
        f"--max-len-b {decoding.max_len_b}"
    )


def _parse_translations(result: CommandResult) -> list[str]:
    return re.findall(r"^D-\d+\t\S+\t(.*)$", result.output, re.MULTILINE)


def _parse_search_seconds(results: list[CommandResult]) -> list[float]:
    """The search times that fairseq-interactive logs."""
    output = "".join(result.output for result in results)
    return [float(seconds) for seconds in re.findall(r"translation time: ([\d.]+)", output)]


def _measure_systems(
    commands_by_system: dict[str, str],
    test_set: _TestSet,
    includes_terms: bool,
    work_directory: Path,
    round_count: int,
) -> list[list[str]]:
    input_path, (name, pairs, term_lists, scorer) = work_directory / "terms.tsv", test_set
    lines = (
        "\t".join([source, *terms * includes_terms])
        for (source, _), terms in zip(pairs, term_lists, strict=True)
    )
    input_path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    results_by_system, rows = defaultdict(list), []
    for _ in range(round_count):
        for system, command in commands_by_system.items():
            results_by_system[system].append(run_command(command, work_directory, input_path))
    stock_seconds = _parse_search_seconds(results_by_system.get(_STOCK, []))
    for system, results in results_by_system.items():
        translations, seconds = _parse_translations(results[0]), _parse_search_seconds(results)
        is_present = [
            bool(re.search(rf"(?<![\w'-]){re.escape(term)}(?![\w'-])", translation))
            for terms, translation in zip(term_lists, translations, strict=True)
            for term in terms
        ]
        bleu = scorer.compute_bleu(list(map(scorer.tokenize, translations))).value
        share = f"{mean(is_present):.1%}" if is_present else ""
        ratio = format_ratios(stock_seconds, seconds) if stock_seconds else ""
        rows.append([name, system, share, f"{bleu:.2f}", f"{median(seconds):.1f}", ratio])
    return rows


def _print_rows(title: str, rows: list[list[str]]) -> None:
    print_table(title, ["terms", "", "terms whole", "BLEU", "search, s", "speed / stock's"], rows)


def benchmark_phrases(data_directory: Path, work_directory: Path, round_count: int) -> None:
    baseline, steerable = (
        _build_interactive_command(
            get_recipe_model(data_directory, work_directory, "multi30k", name)
        )
        for name in ("quick-baseline", "quick")
    )
    pairs: list[Row] = list(find_corpus(data_directory, "multi30k/test_2016_flickr").read_pairs())
    scorer = Scorer([[reference] for _, reference in pairs], "en", "tokenized-lowercase")
    plain_commands = {
        "`quick-baseline`": f"{baseline} {TASK_ARGS}",
        "`quick`": f"{steerable} {TASK_ARGS}",
    }
    commands = {
        _STOCK: f"{baseline} {_STOCK_ARGS} --constraints unordered",
        "`quick-baseline`, our `--constraints`": f"{baseline} {TASK_ARGS} --constraints unordered",
        "`quick`, `--given phrase`": f"{steerable} {TASK_ARGS} --given phrase",
    }
    rows = []
    for count in (0, *_TERM_COUNTS):
        term_lists = [
            _sample_terms(reference, count, random.Random(index))
            for index, (_, reference) in enumerate(pairs)
        ]
        test_set = _TestSet(str(count), pairs, term_lists, scorer)
        systems = commands if count else plain_commands
        rows += _measure_systems(systems, test_set, True, work_directory, round_count)
    _print_rows(f"Required terms in each of {len(pairs):,} lines", rows)


def benchmark_terminology(data_directory: Path, work_directory: Path, round_count: int) -> None:
    """The two test sets of Dinu et al. (2019), with a model trained on IWSLT14."""
    model = get_recipe_model(data_directory, work_directory, "small/terms-en-de", "recommended")
    command, rows = f"{_build_interactive_command(model)} {TASK_ARGS}", []
    for name in ("iate414", "wikt727"):
        prefix = data_directory / "terms-dinu-en-de" / name
        pairs: list[Row] = list(Corpus.from_prefix(prefix, "en", "de").read_pairs())
        entries = map(json.loads, read_lines(Path(f"{prefix}.terms.jsonl.gz")))
        term_lists = [[term["de"] for term in terms] for terms in entries]
        scorer = Scorer([[reference] for _, reference in pairs], "de", "sacrebleu")
        test_set = _TestSet(name, pairs, term_lists, scorer)
        for system, flags in (("without terms", ""), ("`--given phrase`", " --given phrase")):
            commands = {system: command + flags}
            rows += _measure_systems(commands, test_set, bool(flags), work_directory, round_count)
    _print_rows("Terminology in news, English to German", rows)
