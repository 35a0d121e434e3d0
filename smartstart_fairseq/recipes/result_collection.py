"""Collecting what any job has finished in a run directory, under the current settings."""

from contextlib import suppress
from pathlib import Path

from ..reports.system_outputs import EvaluationSet, SeedOutput, SystemOutput
from ..storage.model_directory import LOG_FILE, MANIFEST_FILE, Manifest
from ..training.job import Job
from ..training.log_parser import read_parameter_count, read_validations
from ..training.model_selection import INITIAL_MODEL
from .corpus_locator import MissingCorpusError
from .job_runner import get_model_directory, list_data_notes, read_decoding_record
from .output_files import OutputFiles
from .run_directory import RunDirectory
from .teacher_corpora import UndecodedCorpusError

_SIZE_TOLERANCE = 0.1  # papers round the sizes of training corpora; a test set's is exact


def _list_size_deviations(run: RunDirectory, name: str, job: Job) -> list[str]:
    """A note for each corpus whose size is not the one that the recipe states."""
    test_corpora, notes = run.load_corpora(name, "test", may_import=False), []
    for corpus in job.corpora.all_training + test_corpora:
        spec, line_count = run.experiment.recipe.corpora[corpus.name], corpus.statistics.lines
        expected_count = spec.get_expected_line_count(corpus.direction)
        tolerance = 0 if corpus in test_corpora else _SIZE_TOLERANCE
        if expected_count and abs(line_count - expected_count) > tolerance * expected_count:
            notes.append(f"{corpus.name} has {line_count:,} lines, not {expected_count:,}")
    return notes


def _read_seed_output(job: Job, test_sets: list[EvaluationSet]) -> SeedOutput | None:
    """None unless the job has been trained, saved and decoded."""
    records = [record for test in test_sets if (record := read_decoding_record(job, test))]
    training = job.read_training_record()
    has_model = (get_model_directory(job) / MANIFEST_FILE).exists()
    if not (training and has_model and len(records) == len(test_sets)):
        return None
    return SeedOutput(
        job.settings.seed,
        training.update_count,
        training.seconds,
        sum(record.seconds for record in records),
        training.hardware_name,
        training.has_diverged,
        read_validations(job.training_directory / LOG_FILE),
        [record.translations for record in records],
        "fp32" if all(record.precision for record in records) else None,
    )


def _collect_system(run: RunDirectory, name: str, output_files: OutputFiles) -> SystemOutput | None:
    system, test_sets = run.experiment.systems[name], run.load_test_sets(name, may_import=False)
    jobs = []
    for seed in run.list_seeds(name):
        with suppress(UndecodedCorpusError):  # each seed has its own teacher
            jobs.append(run.build_job(name, seed, may_import=False))
    finished = [(job, output) for job in jobs if (output := _read_seed_output(job, test_sets))]
    if not finished:
        return None
    first_job = finished[0][0]
    _copy_model(get_model_directory(first_job), run.path, f"models/{name}", output_files)
    notes = list_data_notes(run, first_job, test_sets) + [
        f"{name}, seed {job.settings.seed}: fine-tuning did not beat the initial model on the "
        "validation text, so that model is the one reported"
        for job, _ in finished
        if Manifest.from_directory(get_model_directory(job)).weights == INITIAL_MODEL
    ]
    return SystemOutput(
        name=name,
        label=system.label or name,
        order=first_job.config.order,
        weighting=system.start_weighting,
        start_samples=system.start_samples,
        family_key=system.family_key,
        is_lowercase=first_job.config.text.lowercase,
        writes_moses_tokens=first_job.config.text.tokenizer == "moses",
        parameter_count=read_parameter_count(first_job.training_directory / LOG_FILE),
        published=system.published,
        published_hours=system.published_hours,
        test_sets=test_sets,
        seeds=[output for _, output in finished],
        data_notes=notes,
        deviations=_list_size_deviations(run, name, first_job),
    )


def _copy_model(model_directory: Path, root: Path, name: str, output_files: OutputFiles) -> None:
    """Copy file by file to `root / name`, which keeps the user's own files there."""
    manifest, destination = Manifest.from_directory(model_directory), root / name
    file_names = (*manifest.list_model_files(), MANIFEST_FILE)
    has_files = all((destination / file_name).is_file() for file_name in file_names)
    if has_files and Manifest.from_directory(destination).config_digest == manifest.config_digest:
        return
    output_files.remove_file(f"{name}/{MANIFEST_FILE}")  # a partial copy must not load
    for file_name in file_names:
        output_files.copy_file(model_directory / file_name, f"{name}/{file_name}")


def _write_translations(system: SystemOutput, output_files: OutputFiles) -> None:
    prefix = f"translations/{system.name}.seed"
    stale_names = set(output_files.list_names(prefix))  # some may be from other settings
    for seed in system.seeds:
        for test_set, translations in zip(system.test_sets, seed.translations, strict=True):
            name = f"{prefix}{seed.seed}.{test_set.name}.{test_set.direction}.txt"
            output_files.write_text(name, "".join(f"{line.text}\n" for line in translations))
            stale_names.discard(name)
    for name in stale_names:
        output_files.remove_file(name)


def collect_results(run: RunDirectory, output_files: OutputFiles) -> list[SystemOutput]:
    """Also writes translations/, and each system's first seed to models/."""
    started = [name for name in run.experiment.systems if run.get_system_directory(name).exists()]
    outputs: dict[str, SystemOutput] = {}
    for name in started:
        with suppress(MissingCorpusError):  # no job has imported the files as they are now
            if output := _collect_system(run, name, output_files):
                outputs[name] = output
    if omitted := [name for name in started if name not in outputs]:
        run.console.print(f"Not tested under these settings, so not reported: {', '.join(omitted)}")
    if stale := [name for name in omitted if (run.path / "models" / name).exists()]:
        run.console.print(
            f"The files of {', '.join(stale)} in models/ and translations/ are from an earlier run"
        )
    for output in outputs.values():
        _write_translations(output, output_files)
    return list(outputs.values())
