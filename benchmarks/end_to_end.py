"""Single-sentence latency, and the time of whole commands, validation, saving and preparation."""

import random
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from .process import ROOT, STOCK_TRAINING_ARGS, TASK_ARGS, run_command
from .tables import format_median_and_range, format_ratios, print_table
from .workloads import (
    build_training_command,
    find_corpus,
    get_trained_model,
    prepare_workload,
    write_pairs,
)

_PREPARATION_PAIR_COUNT = 1_000_000


def generate_unique_pairs(data_directory: Path, count: int) -> Iterator[tuple[str, str]]:
    """Real pairs, each side with one word swapped for another, so that no source repeats."""
    prefixes = ("multi30k/train", "wmt-en-de/newstest2013")
    real_pairs = [
        (de.split(), en.split())
        for prefix in prefixes
        for de, en in find_corpus(data_directory, prefix).read_pairs()
    ]
    rng, targets_by_source = random.Random(1), {}

    def replace_word(words: list[str], replacements: list[str]) -> str:
        index = rng.randrange(len(words))
        return " ".join([*words[:index], rng.choice(replacements), *words[index + 1 :]])

    while len(targets_by_source) < count:
        source, target = map(replace_word, rng.choice(real_pairs), rng.choice(real_pairs))
        targets_by_source[source] = target
    return iter(targets_by_source.items())


def benchmark_sentence_latency(
    data_directory: Path, work_directory: Path, round_count: int
) -> None:
    source_path = write_pairs(
        islice(find_corpus(data_directory, "multi30k/val").read_pairs(), 100),
        work_directory / "hundred",
    ).source
    script = f"python '{ROOT}/benchmarks/baselines/sentence_latency.py'"
    l2r, smart = (
        get_trained_model(data_directory, work_directory, name) for name in ("l2r", "exact")
    )
    commands_by_system = {
        "stock hub": f"'{l2r}' hub",
        "Translator, l2r, fp32": f"'{l2r}' fp32",
        "Translator, l2r": f"'{l2r}' default",
        "Translator, smart, fp32": f"'{smart}' fp32",
        "Translator, smart": f"'{smart}' default",
    }
    times = defaultdict(list)
    for _ in range(round_count):
        for name, arguments in commands_by_system.items():
            output = run_command(f"{script} {arguments}", work_directory, source_path).output
            times[name].append(float(re.findall(r"([\d.]+) ms$", output)[0]))
    rows = [
        [
            name,
            format_median_and_range(milliseconds, 1),
            format_ratios(times["stock hub"], milliseconds),
        ]
        for name, milliseconds in times.items()
    ]
    print_table("One sentence at a time: small, trained", ["", "ms", "speed / stock's"], rows)


def benchmark_commands(data_directory: Path, work_directory: Path, round_count: int) -> None:
    model = get_trained_model(data_directory, work_directory, "exact")
    exported = work_directory / "exported"
    shutil.rmtree(exported, ignore_errors=True)
    rows = []

    def measure_command(
        name: str, command: str, stdin: Path | None = None, repeats: int = round_count
    ) -> None:
        results = [run_command(command, work_directory, stdin) for _ in range(repeats)]
        peak = max(result.peak_megabytes for result in results)
        rows.append(
            [name, format_median_and_range([result.seconds for result in results], 1), peak]
        )

    def write_sources(count: int) -> Path:
        return write_pairs(
            generate_unique_pairs(data_directory, count), work_directory / "lines"
        ).source

    measure_command("`fairseq-train --help`, stock", "fairseq-train --help")
    measure_command("`smartstart --help`", "smartstart --help")
    measure_command("`smartstart export`", f"smartstart export '{model}' --out exported", repeats=1)
    for count in (1, 20_000, 100_000):
        command, repeats = f"smartstart translate '{model}'", round_count if count == 1 else 1
        measure_command(
            f"`smartstart translate`, {count:,} line(s)", command, write_sources(count), repeats
        )
    measure_command(
        "the exported model, 20,000 lines",
        "smartstart translate exported",
        write_sources(20_000),
        1,
    )
    print_table("Whole commands: small, trained, smart", ["", "seconds", "peak MB"], rows)


def benchmark_validation_and_saving(
    data_directory: Path, work_directory: Path, round_count: int
) -> None:
    directory = prepare_workload(data_directory, work_directory, "iwslt", "Multi30k")
    command = build_training_command("iwslt", 64).replace("--disable-validation", "")
    command += """ --max-update 1 --eval-bleu --eval-bleu-args '{"min_len": 14, "max_len_b": 14}'"""
    commands_by_system = {
        "stock": STOCK_TRAINING_ARGS,
        "l2r": f"{TASK_ARGS} --criterion smartstart --decoding-order l2r",
        "soft, S = 4": f"{TASK_ARGS} --criterion smartstart --start-samples 4",
    }
    validation_seconds, saving_seconds = defaultdict(list), defaultdict(list)
    for _ in range(round_count):
        for name, flags in commands_by_system.items():
            lines = run_command(f"{command} {flags} --save-dir saved", directory).timed_lines
            shutil.rmtree(directory / "saved")
            start_time, validation_end_time, save_end_time = (
                next(timestamp for timestamp, line in lines if event in line)
                for event in ("begin validation", "Preparing to save", "Saved checkpoint")
            )
            validation_seconds[name].append(validation_end_time - start_time)
            saving_seconds[name].append(save_end_time - validation_end_time)
    rows = [
        [
            name,
            format_median_and_range(validation_seconds[name], 1),
            format_median_and_range(saving_seconds[name], 1),
        ]
        for name in commands_by_system
    ]
    header = ["", "validation with BLEU, seconds", "saving, seconds"]
    print_table("Validating and saving: iwslt on Multi30k, fp32", header, rows)


def benchmark_preparation(data_directory: Path, work_directory: Path) -> None:
    """One round only, since the standard preprocessing takes many minutes."""
    directory = work_directory / "preparation"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    write_pairs(generate_unique_pairs(data_directory, _PREPARATION_PAIR_COUNT), directory / "train")
    write_pairs(
        islice(find_corpus(data_directory, "multi30k/val").read_pairs(), 10), directory / "valid"
    )

    train_command = (
        "smartstart train --source de --target en --train train --valid valid merges=10000"
    )
    train_command += " size=small max_updates=1"
    baseline_seconds = run_command(
        f"bash '{ROOT}/benchmarks/baselines/standard_preprocessing.sh'", directory
    ).seconds
    rows = [
        [
            "sacremoses, subword-nmt, fairseq-preprocess (no trainer start-up)",
            f"{baseline_seconds:.0f}",
            "1.00",
        ]
    ]
    for subwords in ("sentencepiece", "subword-nmt"):
        lines = run_command(
            f"{train_command} subwords={subwords} --out {subwords}", directory
        ).timed_lines
        seconds = next(timestamp for timestamp, line in lines if line.startswith("update"))
        rows.append(
            [
                f"`smartstart train`, {subwords}",
                f"{seconds:.0f}",
                f"{baseline_seconds / seconds:.2f}",
            ]
        )
    print_table(
        f"Raw text to first update: {_PREPARATION_PAIR_COUNT:,} pairs",
        ["", "seconds", "speed / the chain's"],
        rows,
    )
