"""Running a single job that leaves only its model directory, as `smartstart train` does."""

import re
import shutil
from pathlib import Path

from rich.console import Console

from ..config.settings import Settings
from ..errors import SmartStartError
from ..storage.checkpoints import LAST_CHECKPOINT
from ..storage.files import acquire_lock, list_entries
from ..storage.model_directory import LOG_FILE, MANIFEST_FILE, Manifest
from .corpora import TrainingCorpora
from .data_notes import generate_data_notes
from .diagnostics import explain_low_bleu, find_validation_overlap
from .job import Job
from .stored_model import StoredModel

_WORK_DIRECTORY = "unfinished"  # inside the model directory, until the model is complete
_WORK_ENTRY = re.compile(r"lock|data|training-[0-9a-f]+")


def train_model_directory(
    corpora: TrainingCorpora, output_directory: Path, settings: Settings, console: Console
) -> None:
    """Everything is checked before anything is written. The same call resumes a stopped run."""
    work_directory = output_directory / _WORK_DIRECTORY
    parent = StoredModel.from_directory(Path(settings.init)) if settings.init else None
    if parent and (settings.merges or settings.vocabulary_size):
        raise SmartStartError(
            f"merges and vocabulary_size cannot apply: the subwords of {settings.init} are kept"
        )
    job = Job(settings, corpora, work_directory, work_directory, console, parent)
    _check_output_directory(output_directory, job)
    if (output_directory / MANIFEST_FILE).exists() and not work_directory.exists():
        Manifest.from_directory(output_directory).check_files(output_directory)
        console.print(f"{output_directory} already holds this model")
        return
    settings.detect_hardware()
    job.config.text.check_tokenizers()

    warnings = find_validation_overlap(corpora)
    with acquire_lock(work_directory / "lock", f"another run is training into {output_directory}"):
        _check_output_directory(output_directory, job)  # another run may have ended meanwhile
        record = job.read_training_record()
        if not (output_directory / MANIFEST_FILE).exists():
            for note in [*warnings, *generate_data_notes(job)]:
                console.print(note)
            record = job.train_model(output_directory / LOG_FILE)
            selection = job.save_model(output_directory)
            console.print(str(selection))
            warnings += explain_low_bleu(corpora, selection.bleu, record.update_count)
        shutil.rmtree(work_directory)
    if record and record.has_diverged:
        raise SmartStartError(
            f"training diverged after update {record.update_count:,}; {output_directory} holds its "
            "best checkpoint. Try a lower learning_rate"
        )
    console.print(f"Saved the model in {output_directory}")
    for warning in warnings:
        console.print(f"Warning: {warning}.", style="bold")


def _check_output_directory(directory: Path, job: Job) -> None:
    """Raise SmartStartError if `directory` holds anything but this job's own model or run."""
    if directory.exists() and not directory.is_dir():
        raise SmartStartError(f"--out {directory} is a file, not a directory")
    advice = "from other data or settings: choose another --out, or remove it"
    has_model = (directory / MANIFEST_FILE).exists()
    if has_model and Manifest.from_directory(directory).config_digest != job.model_key:
        raise SmartStartError(
            f"{directory} holds another model, {advice}. To train it further, give init={directory}"
        )
    work_entries = list_entries(directory / _WORK_DIRECTORY)
    has_other_entries = any(path.name != _WORK_DIRECTORY for path in list_entries(directory))
    has_foreign_work = not all(_WORK_ENTRY.fullmatch(path.name) for path in work_entries)
    if has_foreign_work or (has_other_entries and not (work_entries or has_model)):
        raise SmartStartError(f"{directory} is not empty and holds no model: choose another --out")
    for path in work_entries:
        if path != job.training_directory and (path / LAST_CHECKPOINT).exists():
            raise SmartStartError(f"{directory} holds another model's unfinished run, {advice}")
