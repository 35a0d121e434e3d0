"""Time and memory as the corpus, the lines, S and the depth grow."""

import shutil
import time
from collections import defaultdict
from itertools import cycle, islice, pairwise
from pathlib import Path
from statistics import median

import numpy as np
from fairseq.data import Dictionary, LanguagePairDataset, ListDataset
from fairseq.tasks import FairseqTask

from smartstart_fairseq.data.multi_corpus_dataset import OversampledDataset
from smartstart_fairseq.patches import apply_command_patches

from .decoding import parse_sentence_rate
from .end_to_end import generate_unique_pairs
from .process import BASELINE_ARGS, TASK_ARGS, run_command
from .tables import format_median_and_range, format_ratios, print_table
from .workloads import (
    binarize_pairs,
    build_training_command,
    find_corpus,
    prepare_workload,
    write_pairs,
)

_RECIPE = """\
title: Scale
corpora: {train: {files: "train.{lang}"}, valid: {files: "valid.{lang}"}}
systems: {only: {directions: de-en, test: valid, size: base}}
"""


def _concatenate_pairs(pairs: list[tuple[str, str]], count: int) -> list[tuple[str, str]]:
    groups = (pairs[begin : begin + count] for begin in range(0, len(pairs), count))
    return [tuple(map(" ".join, zip(*group, strict=True))) for group in groups]


def _measure_preparation(data_directory: Path, work_directory: Path) -> list[list[object]]:
    directory = work_directory / "scale"
    pairs = list(generate_unique_pairs(data_directory, 290_000))
    rows = []
    for count in (29_000, 290_000, 4_500_000):
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        write_pairs(islice(cycle(pairs), count), directory / "train")
        write_pairs(pairs[:100], directory / "valid")
        (directory / "recipe.yaml").write_text(_RECIPE)
        result = run_command("smartstart run recipe.yaml --data-dir . --prepare", directory)
        rows.append([f"Prepare {count:,} pairs", f"{result.seconds:.0f}", result.peak_megabytes])
    shutil.rmtree(directory)
    return rows


def _measure_training(data_directory: Path, work_directory: Path) -> list[list[object]]:
    directory, rows = prepare_workload(data_directory, work_directory, "small", "Multi30k"), []
    pairs = list(islice(find_corpus(data_directory, "multi30k/train").read_pairs(), 400))
    for sentences_per_line, start_samples in ((1, 8), (10, 8), (10, 80)):
        binarize_pairs(_concatenate_pairs(pairs, sentences_per_line), directory, "scale")
        options = f"--train-subset scale --start-samples {start_samples} --max-update 4 --no-save"
        command = build_training_command("small", 40 // sentences_per_line)
        command += f" {TASK_ARGS} --criterion smartstart"
        result = run_command(f"{command} {options} --required-batch-size-multiple 1", directory)
        times = [timestamp for timestamp, line in result.timed_lines if "train_inner" in line]
        seconds = median(after - before for before, after in pairwise(times))
        name = f"Update on 40 sentences, {sentences_per_line} to a line, S = {start_samples}"
        rows.append([name, f"{seconds:.2f}", result.peak_megabytes])
    return rows


def _measure_translation(data_directory: Path, work_directory: Path) -> list[list[object]]:
    options = f"--data-dir '{data_directory}' --out multi30k --systems transformer"
    run_command(f"smartstart run multi30k {options}", work_directory)
    pairs, rows = list(islice(find_corpus(data_directory, "multi30k/val").read_pairs(), 1000)), []
    for sentences_per_line in (1, 10, 1000):
        source_path = write_pairs(
            _concatenate_pairs(pairs, sentences_per_line), work_directory / "lines"
        ).source
        result = run_command(
            "smartstart translate multi30k/models/transformer --no-split",
            work_directory,
            source_path,
        )
        name = f"Translate 1,000 sentences, {sentences_per_line:,} to a line"
        rows.append([name, f"{result.seconds:.1f}", result.peak_megabytes])
    return rows


def _measure_epoch_setup() -> list[list[object]]:
    apply_command_patches()  # this runs in-process, and should time what fairseq-train does
    rng, dictionary, datasets = np.random.default_rng(0), Dictionary(), []
    for size in (5_000_000, 100_000):
        sides = [ListDataset(range(size), rng.integers(3, 60, size)) for _ in range(2)]
        datasets.append(
            LanguagePairDataset(sides[0], sides[0].sizes, dictionary, sides[1], sides[1].sizes)
        )
    start_time = time.perf_counter()
    dataset = OversampledDataset(datasets, 1, [5_000_000] * 2, seed=1)
    FairseqTask(None).get_batch_iterator(dataset, 4096, max_positions=(1024, 1024)).next_epoch_itr()
    return [
        [
            "Set up an epoch of 10,000,000 oversampled pairs",
            f"{time.perf_counter() - start_time:.1f}",
            "",
        ]
    ]


def benchmark_scale(data_directory: Path, work_directory: Path) -> None:
    rows = (
        _measure_preparation(data_directory, work_directory)
        + _measure_training(data_directory, work_directory)
        + _measure_translation(data_directory, work_directory)
        + _measure_epoch_setup()
    )
    print_table("Scale", ["", "seconds", "peak MB"], rows)


def benchmark_stacking(data_directory: Path, work_directory: Path, round_count: int) -> None:
    directory = prepare_workload(data_directory, work_directory, "small", "Multi30k")
    models = {
        "plain": "--encoder-layers 12 --decoder-layers 12",
        "stacked": "--arch rs_transformer --recurrences 4",
    }
    for name, flags in models.items():
        options = f"--criterion smartstart --decoding-order l2r --max-update 1 --save-dir {name}"
        run_command(
            f"{build_training_command('small', 8)} {TASK_ARGS} {options} {flags}", directory
        )
    commands_by_system = {
        "12 layers, stock": f"{BASELINE_ARGS} --path plain/checkpoint_last.pt",
        "12 layers": f"{TASK_ARGS} --path plain/checkpoint_last.pt",
        "3 layers, 4 times": f"{TASK_ARGS} --path stacked/checkpoint_last.pt",
    }
    command = "fairseq-generate . --gen-subset valid --min-len 14 --max-len-b 14 --batch-size 128"
    times = defaultdict(list)
    for _ in range(round_count):
        for name, flags in commands_by_system.items():
            result = run_command(f"{command} --quiet {flags}", directory)
            times[name].append(1 / parse_sentence_rate(result))
    rows = [
        [
            name,
            format_median_and_range([1 / value for value in seconds], 0),
            format_ratios(times["12 layers"], seconds),
        ]
        for name, seconds in times.items()
    ]
    print_table(
        "Recurrent stacking: beam 5, small", ["", "sentences a second", "speed / 12 layers'"], rows
    )
