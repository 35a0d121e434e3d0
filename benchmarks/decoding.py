"""The speed of beam search, through fairseq-generate."""

import json
import re
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import median

import sacrebleu
from fairseq import checkpoint_utils
from fairseq.data import data_utils

from smartstart_fairseq.inference.export import write_ctranslate2_model
from smartstart_fairseq.modules.onednn import has_fast_bf16
from smartstart_fairseq.storage.model_directory import Manifest

from .process import BASELINE_ARGS, ON_GPU, ROOT, TASK_ARGS, CommandResult, run_command
from .tables import format_ratios, print_table
from .workloads import (
    TEXT_CONFIG,
    binarize_pairs,
    build_training_command,
    find_corpus,
    get_trained_model,
    prepare_workload,
    write_pairs,
)

_BATCH_SIZE = 64
_STOCK = "stock"
_VALID = "multi30k/val"
_TRAINED_LENGTHS = range(1, 201)
_CPU_PRECISIONS = ("bf16", "int8") if has_fast_bf16() else ("int8",)  # emulation takes minutes


def _prepare_commands(
    directory: Path, orders: list[str], lengths: range, length_penalty: float = 1
) -> dict[str, str]:
    """`directory` holds ORDER.pt for each order. The baselines decode with l2r.pt."""
    shutil.rmtree(directory / "ctranslate2", ignore_errors=True)
    (model,), _ = checkpoint_utils.load_model_ensemble(
        [str(directory / "l2r.pt")], {"data": str(directory)}
    )
    write_ctranslate2_model(model, directory / "ctranslate2")
    dictionary = TEXT_CONFIG.load_dictionary(directory, "source")
    sources = data_utils.load_indexed_dataset(str(directory / "valid.de-en.de"))
    (directory / "sources.json").write_text(
        json.dumps([dictionary.string(ids).split() for ids in sources])
    )

    generate_command = (
        f"fairseq-generate . --gen-subset valid --beam 5 --batch-size {_BATCH_SIZE} "
        f"--num-workers 0 --required-batch-size-multiple 1 --min-len {lengths[0]} "
        f"--max-len-b {lengths[-1]} --lenpen {length_penalty} --distributed-world-size 1 "
        f"{'--fp16' if ON_GPU else ''}"
    )
    commands_by_system = {_STOCK: f"{generate_command} {BASELINE_ARGS} --path l2r.pt"}
    for order in orders:
        commands_by_system[order] = f"{generate_command} {TASK_ARGS} --path {order}.pt"
        for precision in () if ON_GPU or order == "r2l" else _CPU_PRECISIONS:
            commands_by_system[f"{order}, {precision}"] = (
                f"{commands_by_system[order]} --decode-precision {precision}"
            )
    script = ROOT / "benchmarks" / "baselines" / "ctranslate2_decoding.py"
    ctranslate2_command = (
        f"python '{script}' {_BATCH_SIZE} {lengths[0]} {lengths[-1]} {length_penalty}"
    )
    if ON_GPU:
        return commands_by_system | {"CTranslate2": f"{ctranslate2_command} float16"}
    return commands_by_system | {
        "CTranslate2": f"{ctranslate2_command} float32",
        "CTranslate2, int8": f"{ctranslate2_command} int8",
    }


def _parse_translations(result: CommandResult) -> list[str]:
    matches = re.findall(r"^H-(\d+)\t\S+\t(.*)$", result.output, re.MULTILINE)
    sorted_matches = sorted(matches, key=lambda match: int(match[0]))
    return [
        text.replace(" ", "").replace("▁", " ").strip() if "▁" in text else text
        for _, text in sorted_matches
    ]


def parse_sentence_rate(result: CommandResult) -> float:
    return float(re.findall(r"([\d.]+) sentences/s", result.output)[0])


def _compare_systems(
    title: str,
    directory: Path,
    commands_by_system: dict[str, str],
    round_count: int,
    references: list[str] | None,
) -> None:
    results_by_system = defaultdict(list)
    for _ in range(round_count):
        for name, command in commands_by_system.items():
            results_by_system[name].append(run_command(command, directory))
    speeds = {
        name: list(map(parse_sentence_rate, results)) for name, results in results_by_system.items()
    }
    stock_translations, rows = _parse_translations(results_by_system[_STOCK][0]), []
    for name, results in results_by_system.items():
        peak = max(result.peak_megabytes for result in results)
        rows.append(
            [name, f"{median(speeds[name]):.1f}", format_ratios(speeds[name], speeds[_STOCK]), peak]
        )
        if references:
            translations = _parse_translations(results[0])
            equal_count = sum(a == b for a, b in zip(translations, stock_translations, strict=True))
            bleu = sacrebleu.corpus_bleu(translations, [references]).score
            rows[-1] += [f"{bleu:.2f}", "" if name.startswith("smart") else equal_count]
    header = ["", "sentences/s", "speed / stock's", "peak MB"]
    header += ["BLEU", "lines equal to stock's"] if references else []
    print_table(f"Beam 5: {title}, {len(stock_translations):,} sentences", header, rows)


def write_untrained_models(directory: Path, model: str, orders: list[str]) -> int:
    """Write ORDER.pt for each order, and return the length to decode with them."""
    for order in orders:
        if not (directory / f"{order}.pt").exists():
            flags = (
                f"{TASK_ARGS} --criterion smartstart --decoding-order {order} --save-dir {order}"
            )
            save_flags = "--max-update 1 --no-save-optimizer-state --no-epoch-checkpoints"
            run_command(f"{build_training_command(model, 1)} {flags} {save_flags}", directory)
            (directory / order / "checkpoint_last.pt").rename(directory / f"{order}.pt")
    # An untrained model ends at arbitrary lengths, so all are fixed to the references' mean.
    references = data_utils.load_indexed_dataset(str(directory / "valid.de-en.en"))
    return round(references.sizes.mean() - 1)


def benchmark_decoding(
    data_directory: Path, work_directory: Path, model: str, dataset: str, round_count: int
) -> None:
    if model == "small":
        _benchmark_trained(data_directory, work_directory, round_count)
        return
    directory = prepare_workload(data_directory, work_directory, model, dataset)
    orders = ["l2r", "r2l", "smart"]
    length = write_untrained_models(directory, model, orders)
    commands_by_system = _prepare_commands(directory, orders, range(length, length + 1))
    _compare_systems(
        f"{model}, untrained, {length} tokens for each of {dataset}",
        directory,
        commands_by_system,
        round_count,
        None,
    )


def prepare_trained_model(data_directory: Path, work_directory: Path, name: str) -> Path:
    """A copy of a left-to-right model's directory, with l2r.pt and Multi30k's `valid` split."""
    directory, corpus = work_directory / f"trained-{name}", find_corpus(data_directory, _VALID)
    model_directory = get_trained_model(data_directory, work_directory, name)
    shutil.copytree(model_directory, directory, dirs_exist_ok=True)
    shutil.copy(directory / "model.pt", directory / "l2r.pt")
    binarize_pairs(corpus.read_pairs(), directory, "valid")
    return directory


def _read_references(data_directory: Path) -> list[str]:
    return [target for _, target in find_corpus(data_directory, _VALID).read_pairs()]


def _benchmark_trained(data_directory: Path, work_directory: Path, round_count: int) -> None:
    directory = prepare_trained_model(data_directory, work_directory, "l2r")
    smart_directory = get_trained_model(data_directory, work_directory, "exact")
    shutil.copy(smart_directory / "model.pt", directory / "smart.pt")
    commands = _prepare_commands(directory, ["l2r", "smart"], _TRAINED_LENGTHS)
    title = "small, trained, on Multi30k's validation set"
    _compare_systems(title, directory, commands, round_count, _read_references(data_directory))


def benchmark_translation(data_directory: Path, work_directory: Path, round_count: int) -> None:
    """`Translator`, from raw text and with its defaults, against the baselines' search alone."""
    script = ROOT / "benchmarks" / "baselines" / "translator_decoding.py"
    source_path = write_pairs(
        find_corpus(data_directory, _VALID).read_pairs(), work_directory / "valid"
    ).source
    for size in ("small", "medium"):
        directory = prepare_trained_model(data_directory, work_directory, size)
        penalty = Manifest.from_directory(directory).decoding.length_penalty
        commands = _prepare_commands(directory, [], _TRAINED_LENGTHS, penalty)
        command = f"python '{script}' '{source_path}'"
        commands |= {"`Translator`": command, "`Translator`, fp32": f"{command} fp32"}
        title = f"{size}, trained, on Multi30k's validation set"
        _compare_systems(title, directory, commands, round_count, _read_references(data_directory))
