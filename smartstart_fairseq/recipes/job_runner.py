"""Checking, training and decoding a recipe's jobs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Final

from ..errors import SmartStartError
from ..inference.postprocessing import Translation
from ..inference.translator import Translator
from ..reports.system_outputs import EvaluationSet
from ..storage.cache import RECORD_FILE, compute_cache_key, get_or_build, is_complete
from ..storage.checkpoints import LAST_CHECKPOINT
from ..storage.files import acquire_lock
from ..storage.model_directory import MANIFEST_FILE
from ..storage.records import read_record
from ..text.metrics import Scorer
from ..training.data_notes import generate_data_notes
from ..training.job import Job
from .dry_run import build_placeholder_command
from .run_directory import RunDirectory
from .teacher_corpora import UndecodedCorpusError

# The fastest precision differs between machines, and one table may come from several.
_TEST_PRECISION: Final = "fp32"


@dataclass(frozen=True)
class DecodingRecord:
    translations: list[Translation]
    seconds: float
    precision: str | None = None


def get_model_directory(job: Job) -> Path:
    return job.directory / f"model-{job.model_key}"


def _list_decoding_directories(job: Job, test_set: EvaluationSet) -> list[Path]:
    """First the directory of fp32 translations, then any of an unrecorded precision."""
    inputs = (job.model_key, test_set.direction.target, test_set.sources)
    keys = [compute_cache_key(*inputs)]
    # With precision=fp32 in the model's key, the shorter key already implies that precision.
    if job.settings.precision != _TEST_PRECISION:
        keys.insert(0, compute_cache_key(*inputs, _TEST_PRECISION))
    return [job.directory / f"translations-{key}" for key in keys]


def read_decoding_record(job: Job, test_set: EvaluationSet) -> DecodingRecord | None:
    for index, directory in enumerate(_list_decoding_directories(job, test_set)):
        if record := read_record(directory / RECORD_FILE, DecodingRecord):
            return replace(record, precision=None if index else _TEST_PRECISION)
    return None


def list_data_notes(run: RunDirectory, job: Job, test_sets: Sequence[EvaluationSet]) -> list[str]:
    """What cleaning removed and why, and how many test sentences are in the training data."""
    notes = [
        f"{corpus}: {count:,} line(s) were empty, too long or beyond the length ratio, "
        "and left out before the split"
        for corpus in job.corpora.all_training + job.corpora.valid
        if (count := run.corpus_cache.get_import_record(corpus).filtered_count)
    ]
    notes += generate_data_notes(job)
    notes += [
        f"{test_set}: {count:,} of {len(test_set.sources):,} sources are also in {corpus.name}"
        for test_set in test_sets
        for corpus in job.corpora.all_training
        if corpus.direction.source == test_set.direction.source
        and (count := run.corpus_cache.count_overlap(test_set, corpus))
    ]
    return list(dict.fromkeys(notes))


def _list_all_teachers(run: RunDirectory, names: Sequence[str]) -> list[str]:
    """Those of the systems, of their earlier stages and of their teachers."""
    experiment = run.experiment
    required = experiment.include_parents(names, with_teachers=True)
    teachers = {teacher for name in required for teacher in experiment.list_teachers(name)}
    return [name for name in required if name in teachers]


def decode_teacher_corpora(run: RunDirectory, name: str, seed: int, may_train: bool = True) -> None:
    """Run the teachers that the system depends on, and let them translate its corpora."""
    for student in run.experiment.include_parents([name], with_teachers=True):
        if not run.experiment.list_teachers(student):
            continue
        for corpus in run.list_teacher_corpora(student, seed):
            if is_complete(corpus.directory):
                continue
            teacher_name = str(corpus.spec.teacher)
            if not (may_train or (corpus.teacher.training_directory / LAST_CHECKPOINT).exists()):
                raise SmartStartError(
                    f"{student} needs the output of {teacher_name}, which is not trained yet: "
                    f"start with --systems {teacher_name}"
                )
            teacher = run_job(run, teacher_name, seed)
            if teacher.train_model().has_diverged:
                raise SmartStartError(f"{teacher_name} diverged, so it cannot be a teacher")
            corpus.decode_corpus(get_model_directory(teacher))


def check_systems(run: RunDirectory, names: Sequence[str]) -> None:
    """Raise any error in files, settings or extras now, instead of after days of training."""
    experiment = run.experiment
    # The report needs every system's corpora, so those of unselected systems are checked too.
    required = {name: run.get_required_corpora(name) for name in experiment.systems}
    names = list(dict.fromkeys([*names, *_list_all_teachers(run, names)]))
    for name in names:
        for corpus_name, direction in chain.from_iterable(required[name].values()):
            file_direction = experiment.recipe.corpora[corpus_name].get_file_direction(direction)
            run.locator.locate_corpus(corpus_name, file_direction, may_fetch=True)
    run.initialize_directory()
    for name in names:
        try:
            text = run.build_job(name, experiment.seeds[0]).config.text
        except UndecodedCorpusError:  # its defaults depend on the teacher's output
            for role in required[name]:
                run.load_corpora(name, role, may_import=True)
            text = build_placeholder_command(run, name, experiment.seeds[0]).config.text
        text.check_tokenizers()
        for test_set in run.load_test_sets(name):
            if (target := test_set.direction.target) not in text.targets:
                raise SmartStartError(
                    f"{name} cannot be tested on {test_set}: it never writes {target}"
                )
            for convention in (experiment.recipe.convention, "sacrebleu"):  # as in the report
                Scorer(test_set.references, target, convention, test_set.tokenized_references)


def _train_with_parents(job: Job) -> None:
    """Train the job's earlier stage first, or wait if another process is training it."""
    parent = job.parent
    if isinstance(parent, Job) and not job.read_training_record():
        if not parent.read_training_record():
            job.console.print(f"Training its earlier stage first, {parent.directory.parent.name}")
            _train_with_parents(parent)
        if parent.train_model().has_diverged:
            raise SmartStartError(f"{parent.directory} diverged, so it cannot be fine-tuned")
    with acquire_lock(job.directory / "training.lock"):
        job.train_model()


def _decode_test_set(
    job: Job, translator: Translator, test_set: EvaluationSet, _directory: Path
) -> DecodingRecord:
    job.console.print(f"Translating {test_set}")
    start_time, language = time.monotonic(), test_set.direction.target
    if test_set.tokenized_sources and job.config.text.tokenizer == "moses":
        translations = translator.translate_tokenized(test_set.tokenized_sources, language)
    else:
        translations = translator.translate_in_detail(test_set.sources, language, split=False)
    return DecodingRecord(translations, time.monotonic() - start_time, _TEST_PRECISION)


def run_job(run: RunDirectory, name: str, seed: int) -> Job:
    """Train the system, select its model and translate its test sets, skipping cached steps."""
    job, test_sets, console = run.build_job(name, seed), run.load_test_sets(name), run.console
    model_directory = get_model_directory(job)
    steps = [(_list_decoding_directories(job, test_set)[0], test_set) for test_set in test_sets]
    if all(is_complete(path) for path, _ in steps) and (model_directory / MANIFEST_FILE).exists():
        console.print(f"{name}, seed {seed}: done already")
        return job
    with acquire_lock(job.directory / "lock", f"another run is using {job.directory}"):
        console.print(f"\n{name}, seed {seed}", style="bold")
        if not job.read_training_record():
            for note in list_data_notes(run, job, test_sets):
                console.print(note)
        _train_with_parents(job)
        if not (model_directory / MANIFEST_FILE).exists():
            model_directory.mkdir(exist_ok=True)
            console.print(str(job.save_model(model_directory)))
        device = job.settings.device
        translator = Translator.load(model_directory, device=device, precision=_TEST_PRECISION)
        for path, test_set in steps:
            get_or_build(path, DecodingRecord, partial(_decode_test_set, job, translator, test_set))
    return job
