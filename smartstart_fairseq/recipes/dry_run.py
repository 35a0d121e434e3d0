"""Printing a recipe's jobs as plain fairseq commands, for --dry-run and --prepare."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ..config.devices import Hardware, select_device
from ..config.settings import Settings
from ..data.language_pairs import LanguagePair
from ..generation.options import to_fairseq_options
from ..reports.system_outputs import EvaluationSet
from ..storage.cache import compute_cache_key, get_or_build, is_complete
from ..storage.checkpoints import BEST_CHECKPOINT
from ..storage.model_directory import WEIGHTS_FILE
from ..text.tokenizer import tokenize_rows
from ..training.binarization import write_split
from ..training.fairseq_arguments import (
    PLUGIN_DIRECTORY,
    TrainerCommand,
    format_flags,
    get_language_options,
)
from ..training.job import Job
from ..training.resolved_config import ParentConfig, resolve_config
from ..training.vocabulary import copy_vocabulary
from .corpus_locator import MissingCorpusError
from .run_directory import RunDirectory

_ASSUMED_PAIR_COUNT = 10**6  # of a corpus whose size the recipe does not give
_ASSUMED_SENTENCE_LENGTH = 25
_UNLIMITED_LENGTH = 2**31


class _JobCommands(NamedTuple):
    training: TrainerCommand
    test_data: list[tuple[Path, LanguagePair]]  # each test set's binarized directory


def _get_test_directory(job: Job, test_set: EvaluationSet) -> Path:
    inputs = (test_set.direction, test_set.sources, test_set.references)
    key = compute_cache_key(job.data_directory.name, *inputs)
    return job.data_directory.with_name(f"{test_set.name}-{key}")


def _binarize_test_set(job: Job, test_set: EvaluationSet) -> None:
    job_text, direction = job.config.text, test_set.direction
    languages = list(dict.fromkeys([*job_text.sources, direction.source]))
    text = job_text.model_copy(update={"max_length": _UNLIMITED_LENGTH, "sources": languages})
    sources, references, is_tokenized = test_set.sources, test_set.references, False
    if text.tokenizer == "moses" and test_set.tokenized_sources and test_set.tokenized_references:
        sources, references = test_set.tokenized_sources, test_set.tokenized_references
        is_tokenized = True
    pairs = [(source, row[0]) for source, row in zip(sources, references, strict=True)]
    tokenizers = text.build_source_tokenizer(), text.build_target_tokenizer(direction.target)

    def write_test_data(directory: Path) -> int:
        copy_vocabulary(job.data_directory, job_text, directory, text)
        rows = tokenize_rows(pairs, *tokenizers, is_tokenized)
        return write_split(rows, direction, text, directory, "test").pair_count

    get_or_build(_get_test_directory(job, test_set), int, write_test_data)


def prepare_job(run: RunDirectory, name: str, seed: int) -> None:
    """Write everything that the job's printed commands read."""
    job = run.build_job(name, seed)
    job.prepare_data()
    job.write_config()  # a later run on this machine must resolve the same defaults
    for test_set in run.load_test_sets(name):
        _binarize_test_set(job, test_set)


def build_placeholder_command(run: RunDirectory, name: str, seed: int) -> TrainerCommand:
    """A system's command from the recipe alone, with placeholders for its directories."""
    experiment, required = run.experiment, run.get_required_corpora(name)
    system = experiment.systems[name].model_copy(update={"seed": seed})
    sizes = [
        experiment.recipe.corpora[corpus].get_expected_line_count(direction) or _ASSUMED_PAIR_COUNT
        for corpus, direction in required["train"] + required["in_domain"]
    ]
    pair_count = sum(min(size, system.max_pairs or size) for size in sizes)
    device = system.device or run.planned_device or select_device(None)
    parent: TrainerCommand | Path | None = None
    parent_config: ParentConfig | None = None
    if isinstance(init := experiment.parents.get(name), str):
        parent = build_placeholder_command(run, init, seed)
        parent_config = parent.config
    elif init:
        parent, parent_config = init / WEIGHTS_FILE, run.load_stored_model(init).config
    return TrainerCommand(
        system,
        resolve_config(system, system.language_pairs, pair_count, device, parent_config),
        system.language_pairs,
        system.train,
        system.in_domain,
        pair_count * _ASSUMED_SENTENCE_LENGTH,
        Path("DATA"),
        Path("CHECKPOINTS", name, f"seed{seed}"),
        parent,
        teacher_names=system.teacher_outputs,
    )


def _find_prepared_commands(run: RunDirectory, name: str, seed: int) -> _JobCommands | None:
    """None unless `prepare_job` has run with the current settings."""
    with suppress(MissingCorpusError):
        job = run.build_job(name, seed, may_import=False)
        test_sets = run.load_test_sets(name, may_import=False)
        test_data = [(_get_test_directory(job, test), test.direction) for test in test_sets]
        directories = [job.data_directory, *(directory for directory, _ in test_data)]
        if job.read_config() == job.config and all(map(is_complete, directories)):
            relative = [(path.relative_to(run.path), direction) for path, direction in test_data]
            return _JobCommands(job.build_command(), relative)
    return None


def _generate_decoding_commands(commands: _JobCommands) -> Iterator[list[str]]:
    settings, checkpoint_directory = (
        commands.training.settings,
        commands.training.checkpoint_directory,
    )
    model_path = checkpoint_directory / BEST_CHECKPOINT
    if settings.keep != "best":
        model_path = checkpoint_directory / "average.pt"
        flags = format_flags({"last": settings.average, "or-fewer": True, "out": model_path})
        yield ["rm", "-f", str(model_path)]
        yield ["smartstart", "average", str(checkpoint_directory), *flags]
    for directory, direction in commands.test_data:
        options = {
            "user-dir": PLUGIN_DIRECTORY,
            "task": "smartstart",
            **get_language_options(direction),
            "path": model_path,
            **to_fairseq_options(settings.build_decoding_config()),
            "remove-bpe": commands.training.config.text.fairseq_bpe_name,
        }
        yield ["fairseq-generate", str(directory), *format_flags(options)]


def _get_target_hardware(settings: Settings, device_count: int | None) -> Hardware:
    """Commands for a cluster are often printed on a machine that has no GPU."""
    if device_count is None:
        return settings.detect_hardware()
    if settings.device == "cpu":
        return Hardware.detect("cpu", settings.precision or "fp32", device_count)
    return Hardware("cuda", settings.precision or "fp16", device_count)


def format_script(run: RunDirectory, names: Sequence[str], device_count: int | None) -> str:
    """A shell script for `device_count` devices, or for this machine if that is None."""
    lines = []
    for name, seed in product(names, run.experiment.seeds):
        if commands := _find_prepared_commands(run, name, seed):
            lines += [f"# {name}, seed {seed}", shlex.join(["cd", str(run.path.resolve())])]
        else:
            lines.append(
                f"# {name}, seed {seed}. Until --prepare, its directories are placeholders, "
                "and values that depend on the corpus are estimates."
            )
            tests = run.get_required_corpora(name)["test"]
            test_data = [(Path("DATA", corpus), direction) for corpus, direction in tests]
            commands = _JobCommands(build_placeholder_command(run, name, seed), test_data)
        hardware = _get_target_hardware(commands.training.settings, device_count)
        lines.append(shlex.join(["fairseq-train", *commands.training.build_arguments(hardware)]))
        lines += map(shlex.join, _generate_decoding_commands(commands))
    return "\n".join(lines) + "\n"
