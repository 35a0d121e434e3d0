"""The time of an update, through fairseq-train."""

import json
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import median

import torch

from smartstart_fairseq.modules.onednn import has_fast_bf16

from .process import (
    BASELINE_ARGS,
    ON_GPU,
    STOCK_TRAINING_ARGS,
    TASK_ARGS,
    CommandResult,
    run_command,
)
from .tables import format_ratios, print_table
from .workloads import DATASETS, build_training_command, prepare_workload

_WARMUP_UPDATES = 2
_STOCK, _LITERAL = "stock, left to right", "literal, soft, S = {}"


def _build_flags_by_system(weightings: list[str]) -> dict[str, str]:
    plugin_flags = f"{TASK_ARGS} --criterion smartstart"
    bf16 = "--train-precision bf16"
    flags_by_system = {
        _STOCK: STOCK_TRAINING_ARGS,
        "l2r": f"{plugin_flags} --decoding-order l2r",
        "l2r, bf16": f"{plugin_flags} --decoding-order l2r {bf16}",
    }
    for weighting in weightings:
        smart_start_flags = f"{plugin_flags} --start-weighting {weighting} --start-samples"
        flags_by_system |= {
            f"{weighting}, S = 4": f"{smart_start_flags} 4",
            f"{weighting}, S = 4, sampled": f"{smart_start_flags} 4 --start-gradient sampled",
            f"{weighting}, S = 4, bf16": f"{smart_start_flags} 4 {bf16}",
            f"{weighting}, S = 8, sampled": f"{smart_start_flags} 8 --start-gradient sampled",
        }
    for start_samples in (4, 8):
        flags_by_system[_LITERAL.format(start_samples)] = (
            f"{BASELINE_ARGS} --criterion literal --start-samples {start_samples}"
        )
    if ON_GPU or not has_fast_bf16():
        flags_by_system = {name: f for name, f in flags_by_system.items() if bf16 not in f}
    if ON_GPU:  # A loss scale of 1: an overflow would skip a batch in only some systems.
        fp16 = "--fp16 --fp16-init-scale 1"
        return {name: f"{flags} {fp16}" for name, flags in flags_by_system.items()}
    return flags_by_system


def parse_updates(result: CommandResult) -> list[tuple[float, dict[str, str]]]:
    marker = "train_inner"
    return [
        (timestamp, json.loads(line[line.index("{") :]))
        for timestamp, line in result.timed_lines
        if marker in line
    ]


def _get_peak_megabytes(result: CommandResult) -> int:
    if not ON_GPU:
        return result.peak_megabytes
    free_gigabytes = min(float(log["gb_free"]) for _, log in parse_updates(result))
    return round(torch.cuda.get_device_properties(0).total_memory / 2**20 - free_gigabytes * 1024)


def benchmark_updates(
    data_directory: Path,
    work_directory: Path,
    model: str,
    dataset: str,
    round_count: int,
    timed_update_count: int,
    name_pattern: str,
) -> None:
    directory = prepare_workload(data_directory, work_directory, model, dataset)
    batch_size = DATASETS[dataset].batch_size
    flags_by_system = _build_flags_by_system(["soft", "hard"] if model == "iwslt" else ["soft"])
    seconds: dict[str, list[float]] = defaultdict(list)
    peaks: dict[str, int] = defaultdict(int)
    token_counts = []
    for seed in range(round_count):  # the seed selects the batches, which all systems share
        command = f"{build_training_command(model, batch_size)} --seed {seed} --no-save"
        for name, flags in flags_by_system.items():
            if name != _STOCK and not re.search(name_pattern, name):
                continue
            result = run_command(
                f"{command} {flags} --max-update {_WARMUP_UPDATES + timed_update_count}", directory
            )
            updates = parse_updates(result)[_WARMUP_UPDATES - 1 :]
            seconds[name] += [end - begin for (begin, _), (end, _) in pairwise(updates)]
            peaks[name] = max(peaks[name], _get_peak_megabytes(result))
            token_counts += [float(log["wpb"]) for _, log in updates[1:] if name == _STOCK]

    literal_name = _LITERAL.format(8)
    print_table(
        f"Update: {model} on {dataset}, {batch_size} sentences, "
        f"{median(token_counts):.0f} target tokens",
        ["", "seconds", "time / stock's", "speed / literal's", "peak MB"],
        (
            [
                name,
                f"{median(times):.{4 if ON_GPU else 3}f}",
                format_ratios(times, seconds[_STOCK]),
                format_ratios(seconds[literal_name], times)
                if "8, sampled" in name and literal_name in seconds
                else "",
                peaks[name],
            ]
            for name, times in seconds.items()
        ),
    )
