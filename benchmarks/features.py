"""The cost of each decoding feature, through `Translator` and through fairseq-generate."""

import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

from smartstart_fairseq import Translator
from smartstart_fairseq.patches.memory import tune_memory_use

from .decoding import parse_sentence_rate, prepare_trained_model
from .process import BASELINE_ARGS, TASK_ARGS, run_command
from .tables import print_table
from .workloads import find_corpus

_LINE_COUNT = 300
_SINGLE_LINE_COUNT = 10
_GLOSSARY = {"Mann": "gentleman", "Frau": "lady", "Hund": "hound"}
_GENERATE_OPTIONS = [
    "--beam 5",
    "--beam 5 --prefix-size 2",
    "--beam 5 --no-repeat-ngram-size 3",
    "--beam 5 --diversity-rate 0.5",  # fairseq-fixed crashes on --diverse-beam-groups
    "--beam 1 --sampling --sampling-topp 0.9",
]


def _build_translate_functions(directory: Path) -> dict[str, Callable[[list[str]], object]]:
    translator = Translator.load(directory)

    def insert_text(text: str, lines: list[str]) -> list[str]:
        return translator.translate(line.replace(" ", text, 1) for line in lines)

    return {
        "The defaults": translator.translate,
        "`split=False`": partial(translator.translate, split=False),
        "A glossary of three common words": partial(translator.translate, glossary=_GLOSSARY),
        "A required phrase": partial(translator.translate, start_with="outside"),
        "A number in each line": partial(insert_text, " 125 "),
        "A pair of tags in each line": partial(insert_text, " <b>kleiner</b> "),
        "Five alternatives": partial(translator.alternatives, count=5),
        "An ensemble of two": Translator.load(directory, directory).translate,
        "Sampling": Translator.load(directory, sampling=True).translate,
        "Sampling, `top_p=0.9`": Translator.load(directory, sampling=True, top_p=0.9).translate,
        "`beam_threshold=2.5`": Translator.load(directory, beam_threshold=2.5).translate,
    }


def _time_translator(directory: Path, lines: list[str]) -> None:
    tune_memory_use()  # as `smartstart translate` does
    rows = []
    for name, translate in _build_translate_functions(directory).items():
        rows.append([name])
        for batches in ([[line] for line in lines[:_SINGLE_LINE_COUNT]], [lines]):
            start_time = time.perf_counter()
            for batch in batches:
                translate(batch)
            seconds = (time.perf_counter() - start_time) / sum(map(len, batches))
            rows[-1].append(f"{1000 * seconds:.1f}")
    header = ["", "one line to a call", f"{len(lines)} lines to a call"]
    print_table("`Translator`: small, trained, ms for each line", header, rows)


def _time_generate_options(directory: Path) -> None:
    command = (
        "fairseq-generate . --path l2r.pt --gen-subset valid --batch-size 64 --num-shards 4 "
        "--num-workers 0 --required-batch-size-multiple 1 --distributed-world-size 1 --quiet"
    )
    rows = []
    for options in _GENERATE_OPTIONS:
        stock, plugin = (
            parse_sentence_rate(run_command(f"{command} {options} {flags}", directory))
            for flags in (BASELINE_ARGS, TASK_ARGS)
        )
        rows.append([f"`{options}`", f"{stock:.1f}", f"{plugin:.1f}", f"{plugin / stock:.2f}"])
    header = ["", "stock", "l2r", "speed / stock's"]
    print_table("fairseq-generate: small, trained, sentences a second", header, rows)


def benchmark_features(data_directory: Path, work_directory: Path) -> None:
    directory = prepare_trained_model(data_directory, work_directory, "small")
    pairs = islice(find_corpus(data_directory, "multi30k/val").read_pairs(), _LINE_COUNT)
    _time_translator(directory, [source for source, _ in pairs])
    _time_generate_options(directory)
