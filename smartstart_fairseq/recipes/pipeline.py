"""Running a recipe from its corpora to its report."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import product

from ..errors import DivergedError, SmartStartError
from ..reports.scores import ReportConfig, build_score_table
from ..reports.writer import print_report, render_report
from ..storage.files import acquire_lock
from .dry_run import format_script, prepare_job
from .job_runner import check_systems, decode_teacher_corpora, run_job
from .output_files import OutputFiles
from .result_collection import collect_results
from .run_directory import RunDirectory
from .teacher_corpora import UndecodedCorpusError


def build_script(
    run: RunDirectory, names: Sequence[str], prepare: bool, device_count: int | None
) -> str:
    """The fairseq commands of the systems and their earlier stages. `prepare` writes their data."""
    names = run.experiment.include_parents(names)
    run.planned_device = "cuda" if device_count else None
    if prepare:
        check_systems(run, names)
        for name, seed in product(names, run.experiment.seeds):
            decode_teacher_corpora(run, name, seed, may_train=False)
            prepare_job(run, name, seed)
    return format_script(run, names, device_count)


def run_recipe(run: RunDirectory, names: Sequence[str]) -> None:
    """A job that fails stops neither the other jobs nor the report; its error is raised last."""
    experiment, failures = run.experiment, []
    check_systems(run, names)
    for seed, name in product(experiment.seeds, names):
        with suppress(UndecodedCorpusError):
            if run.build_job(name, seed).read_training_record():
                continue
        experiment.systems[name].detect_hardware()
    for seed, name in product(experiment.seeds, names):
        try:
            decode_teacher_corpora(run, name, seed)
            if run_job(run, name, seed).train_model().has_diverged:
                raise DivergedError(
                    "training diverged, and its best checkpoint is the one reported: "
                    "try a lower learning_rate"
                )
        except SmartStartError as error:
            failures.append(f"{name}, seed {seed}: {error}")
            run.console.print(f"Failed: {error}")
    write_report(run)
    if failures:
        raise SmartStartError("; ".join(failures))


def write_report(run: RunDirectory) -> None:
    experiment, recipe = run.experiment, run.experiment.recipe
    config = ReportConfig(
        recipe.title, recipe.convention, recipe.mean_of, recipe.published_only, recipe.notes
    )
    with acquire_lock(run.lock_path):
        output_files = OutputFiles(run.path, run.console)
        systems = collect_results(run, output_files)
        if not systems:
            return
        # A test set's baseline is the recipe's first system that is tested on it.
        baselines = {
            test_key: name
            for name in reversed(experiment.systems)
            for test_key in run.get_required_corpora(name)["test"]
        }
        table = build_score_table(config, systems, baselines, experiment.overrides)
        for name, text in render_report(table, systems, recipe.show_samples).items():
            output_files.write_text(name, text)
        print_report(table, run.path, run.console)
