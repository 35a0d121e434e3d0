"""One system with one seed: its vocabulary, binarized data, checkpoints and model directory.

Each step is cached under a key of everything that it depends on (see `storage.cache`).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

from rich.console import Console

from ..config.devices import Device, select_device
from ..config.settings import Settings, Stage
from ..errors import DivergedError, SmartStartError
from ..storage.cache import RECORD_FILE, compute_cache_key, get_or_build
from ..storage.checkpoints import (
    BEST_CHECKPOINT,
    LAST_CHECKPOINT,
    CheckpointInfo,
    find_last_checkpoints,
)
from ..storage.model_directory import LOG_FILE, WEIGHTS_FILE, Manifest
from ..storage.records import StoredRecord, read_record, store_as, write_record
from ..text.segmenters import is_unspaced_language
from .binarization import BinarizationRecord, binarize_corpora, get_split_names
from .continuation import copy_training_state
from .corpora import TrainingCorpora, get_corpus_digests
from .fairseq_arguments import TrainerCommand
from .format1_runs import IMPLIED_SETTINGS, restore_missing_config
from .model_selection import INITIAL_MODEL, Selection, select_and_save_model
from .resolved_config import ResolvedConfig, resolve_config
from .stored_model import StoredModel
from .subprocess_runner import run_training
from .vocabulary import copy_vocabulary, learn_vocabulary

_CONFIG_FILE = "plan.json"


class TrainingRecord(StoredRecord):
    update_count: Annotated[int, store_as("updates")]
    seconds: float
    hardware_name: Annotated[str, store_as("device")]
    has_diverged: bool


def _has_started(training_directory: Path) -> bool:
    return any((training_directory / name).exists() for name in (LAST_CHECKPOINT, RECORD_FILE))


@dataclass
class Job:
    settings: Settings
    corpora: TrainingCorpora
    shared_directory: Path  # for steps that other jobs can reuse
    directory: Path  # this job's own, which the caller has locked
    console: Console
    parent: "Job | StoredModel | None" = None  # the model to fine-tune
    planned_device: Device | None = None  # for commands that will run on another machine

    @cached_property
    def training_key(self) -> str:
        values = self.settings.get_training_key_values()
        parent_key = self.parent and self.parent.training_key
        inputs = self.corpora.get_digests(), parent_key
        # The papers' recipes state what format 1 implied, and must still find its runs.
        stated_values = {name: values[name] for name in values.keys() & IMPLIED_SETTINGS}
        other_values = {name: values[name] for name in values.keys() - IMPLIED_SETTINGS}
        other_key = compute_cache_key(other_values, *inputs)
        directory = self.directory / f"training-{other_key}"
        if stated_values.items() <= IMPLIED_SETTINGS.items() and _has_started(directory):
            config = read_record(directory / _CONFIG_FILE, ResolvedConfig)
            if not config or config.has_values(IMPLIED_SETTINGS):
                return other_key
        settings = self.settings
        if (
            settings.has_start_settings
            and settings.has_default_starts
            and not settings.decoding_order
        ):
            values["has_start_settings"] = True  # its values are those of a steerable model
        return compute_cache_key(values, *inputs)

    @property
    def model_key(self) -> str:
        values = self.settings.get_values(Stage.SELECTION, Stage.DECODING)
        return compute_cache_key(self.training_key, values)

    @cached_property
    def vocabulary_key(self) -> str:
        if self.parent:
            return self.parent.vocabulary_key
        text_values = self.config.text.model_dump(exclude={"max_length"})
        size = (self.config.merges, self.settings.vocabulary_size)
        digests = get_corpus_digests(self.corpora.vocabulary or self.corpora.all_training)
        return compute_cache_key(text_values, size, digests)

    @property
    def data_directory(self) -> Path:
        train, in_domain, valid = self.corpora.train, self.corpora.in_domain, self.corpora.valid
        name_lists = [[corpus.name for corpus in group] for group in (train, in_domain)]
        splits = [[get_split_names(names, "")[name] for name in names] for names in name_lists]
        groups = train, in_domain, valid, *filter(None, [self.corpora.teacher_outputs])
        inputs = splits, list(map(get_corpus_digests, groups))
        text, max_ratio = self.config.text, self.settings.max_ratio
        key = compute_cache_key(self.vocabulary_key, text, max_ratio, inputs)
        return self.shared_directory / "data" / key

    @property
    def training_directory(self) -> Path:
        return self.directory / f"training-{self.training_key}"

    def read_training_record(self) -> TrainingRecord | None:
        """None until training has ended."""
        return read_record(self.training_directory / RECORD_FILE, TrainingRecord)

    @cached_property
    def config(self) -> ResolvedConfig:
        # Until there is a checkpoint, the defaults follow the current machine.
        if not _has_started(self.training_directory):
            return self._resolve_config(self.settings)
        return self.read_config() or restore_missing_config(self.settings, self._resolve_config)

    def _resolve_config(self, settings: Settings) -> ResolvedConfig:
        device = self.planned_device or select_device(settings.device)
        corpora, parent = self.corpora, self.parent.config if self.parent else None
        config = resolve_config(settings, corpora.directions, corpora.pair_count, device, parent)
        if (config.order == "bidirectional") != bool(corpora.teacher_outputs):
            raise SmartStartError(
                "decoding_order=bidirectional and a recipe's teacher_outputs require each other: "
                "the recipe small/sb-nmt is an example"
            )
        return config

    def read_config(self) -> ResolvedConfig | None:
        return read_record(self.training_directory / _CONFIG_FILE, ResolvedConfig)

    def write_config(self) -> None:
        self.training_directory.mkdir(parents=True, exist_ok=True)
        write_record(self.training_directory / _CONFIG_FILE, self.config)

    def prepare_data(self) -> BinarizationRecord:
        """Write the vocabulary and the binarized corpora, unless they are cached."""

        def build_data(directory: Path) -> BinarizationRecord:
            self._write_vocabulary(directory)
            self.console.print(f"Binarising {self.corpora.pair_count:,} pairs")
            text, max_ratio = self.config.text, self.settings.max_ratio
            return binarize_corpora(self.corpora, text, max_ratio, directory, self.console)

        return get_or_build(self.data_directory, BinarizationRecord, build_data)

    def _write_vocabulary(self, directory: Path) -> None:
        parent, text = self.parent, self.config.text
        if isinstance(parent, Job):
            parent.prepare_data()
            copy_vocabulary(parent.data_directory, parent.config.text, directory, text)
        elif parent:
            copy_vocabulary(parent.directory, parent.config.text, directory, text)
        else:
            self.console.print("Learning subwords")
            corpora = self.corpora.vocabulary or self.corpora.all_training
            merges, vocabulary_size = self.config.merges, self.settings.vocabulary_size
            learn_vocabulary(corpora, text, merges, vocabulary_size, directory, self.console)

    def build_command(self) -> TrainerCommand:
        """Its paths are relative to `shared_directory`."""
        binarization, targets = self.prepare_data(), self.config.text.targets
        teacher_names = list(dict.fromkeys(corpus.name for corpus in self.corpora.teacher_outputs))
        command = TrainerCommand(
            self.settings,
            self.config,
            self.corpora.directions,
            [corpus.name for corpus in self.corpora.train],
            [corpus.name for corpus in self.corpora.in_domain],
            binarization.count_epoch_tokens(self.settings.sampling_temperature),
            self.data_directory.relative_to(self.shared_directory),
            self.training_directory.relative_to(self.shared_directory),
            teacher_names=teacher_names,
            has_spaced_words=(
                binarization.has_spaced_words and not any(map(is_unspaced_language, targets))
            ),
        )
        if not isinstance(self.parent, Job):
            return replace(
                command, parent=self.parent.directory / WEIGHTS_FILE if self.parent else None
            )
        record = self.parent.read_training_record()
        update_count = record.update_count if record else None
        return replace(
            command, parent=self.parent.build_command(), parent_update_count=update_count
        )

    def train_model(self, log_path: Path | None = None) -> TrainingRecord:
        """Train, or resume training, unless it has ended."""
        if record := self.read_training_record():
            return record
        directory, command = self.training_directory, self.build_command()
        last_path = directory / LAST_CHECKPOINT
        if not last_path.exists() and (shorter_job := self._find_shorter_run(command)):
            self._continue_run(shorter_job)
        self.write_config()
        hardware_name, has_diverged = "other hardware", False
        # The printed command may have done all the training, on other machines.
        update_count = CheckpointInfo.from_file(last_path).update_count if last_path.exists() else 0
        if update_count < command.last_update:
            hardware = self.settings.detect_hardware()
            hardware_name, log_path = str(hardware), log_path or directory / LOG_FILE
            try:
                run_training(command, hardware, self.shared_directory, log_path, self.console)
            except DivergedError:
                if not (directory / BEST_CHECKPOINT).exists():
                    raise
                has_diverged = True
        last = CheckpointInfo.from_file(last_path)
        record = TrainingRecord(
            update_count=last.update_count,
            seconds=last.training_seconds,
            hardware_name=hardware_name,
            has_diverged=has_diverged,
        )
        write_record(directory / RECORD_FILE, record)
        return record

    def _find_shorter_run(self, command: TrainerCommand) -> "Job | None":
        """The longest finished run that differs from this one only in a lower `max_updates`."""
        paths = self.directory.glob(f"training-*/{RECORD_FILE}")
        records = filter(None, (read_record(path, TrainingRecord) for path in paths))
        first_update = command.last_update - command.update_count
        counts = {r.update_count - first_update for r in records if not r.has_diverged}
        for count in sorted(counts, reverse=True):
            job = replace(self, settings=self.settings.model_copy(update={"max_updates": count}))
            has_checkpoint = (job.training_directory / LAST_CHECKPOINT).exists()
            if count < command.update_count and has_checkpoint and job.read_training_record():
                return job
        return None

    def _continue_run(self, shorter_job: "Job") -> None:
        """Resume from its end, if this run would repeat it update for update."""
        settings, name = self.settings, f"the run of {shorter_job.settings.max_updates:,} updates"
        # By default, the warm-up depends on the schedule's length.
        is_prefix = settings.schedule == "inverse_sqrt" and settings.warmup_updates
        if is_prefix and shorter_job.config == self.config:
            self.console.print(f"Continuing {name}")
            copy_training_state(shorter_job.training_directory, self.training_directory)
        else:
            self.console.print(
                f"Training from scratch, since {name} has another schedule: only inverse_sqrt with "
                "a given warmup_updates continues. To fine-tune its model, give init=MODEL_DIR"
            )

    def _list_candidates(self) -> dict[str, list[Path]]:
        """The checkpoints to average for each model that may be selected. The first wins a tie."""
        keep = "best" if self.train_model().has_diverged else self.settings.keep
        candidates = {}
        if keep != "best":
            paths = find_last_checkpoints(self.training_directory, self.settings.average)
            description = f"the average of the last {len(paths)} checkpoints"
            candidates[description if len(paths) > 1 else "the last checkpoint"] = paths
        if keep != "average":
            candidates["the best checkpoint"] = [self.training_directory / BEST_CHECKPOINT]
            if self._has_parent_symbols() and (path := self.build_command().initial_checkpoint):
                candidates[INITIAL_MODEL] = [self.shared_directory / path]
        return candidates

    def _has_parent_symbols(self) -> bool:
        if not self.parent:
            return False
        parent, config = self.parent.config, self.config
        return (parent.order, parent.text.targets) == (config.order, config.text.targets)

    def find_learned_characters(self) -> str:
        """The characters outside the vocabulary that this job or its parents train on."""
        characters = self.prepare_data().list_frequent_byte_characters()
        return "".join(sorted({*characters, *self._find_inherited_characters()}))

    def _find_inherited_characters(self) -> str:
        if isinstance(self.parent, Job):
            return self.parent.find_learned_characters()
        return self.parent.config.learned_characters if self.parent else ""

    def save_model(self, output_directory: Path) -> Selection:
        """Write the model directory of the candidate that validates best."""
        settings, config = self.settings, self.config
        decoding, tunes_penalty = (
            settings.build_decoding_config(),
            settings.length_penalty == "tuned",
        )
        if tunes_penalty and isinstance(self.parent, StoredModel):
            decoding = replace(decoding, length_penalty=self.parent.config.decoding.length_penalty)
        manifest = Manifest(
            text=config.text,
            model=config.model,
            order=config.order,
            decoding=decoding,
            config_digest=self.model_key,
            learned_characters=self._find_inherited_characters(),
        )
        return select_and_save_model(
            self._list_candidates(),
            manifest,
            self.find_learned_characters(),
            tunes_penalty,
            settings.device,
            self.data_directory,
            self.corpora.valid,
            output_directory,
        )
