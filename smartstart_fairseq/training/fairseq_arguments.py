"""Building the arguments of fairseq-train."""

import json
import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from ..config.devices import Hardware
from ..config.settings import Settings, Stage
from ..config.text_config import ADDED_TOKEN_COUNT
from ..data.language_pairs import LanguagePair
from ..errors import SmartStartError
from ..generation.options import to_fairseq_options
from ..method.weighting_registry import USER_WEIGHTINGS
from ..search.decoding_config import DecodingConfig
from ..storage.checkpoints import LAST_CHECKPOINT
from .binarization import get_split_names
from .pass_size import select_device_tokens
from .resolved_config import ResolvedConfig

PLUGIN_DIRECTORY = Path(str(resources.files("smartstart_fairseq"))).resolve()

_MIN_UPDATES = 1500
_MAX_UPDATES = 100_000
_MIN_FINE_TUNING_UPDATES = 100
_VALIDATION_COUNT = 10
_LABEL_SMOOTHING = 0.1
_MIN_VALIDATION_INTERVAL = 50  # updates
_MAX_WARMUP_UPDATES = 4000
_PATH_FLAG = re.compile(r"--[\w-]+-(file|path|dir|logdir|repo)")
_DEFAULT_MAX_POSITIONS = 1024  # fairseq's
# Not the user's decoding settings, so that changing those does not change the checkpoints.
_VALIDATION_DECODING = DecodingConfig()


def format_flags(options: dict[str, Any]) -> list[str]:
    """True becomes a bare flag. False and None are omitted."""
    return [
        f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}"
        for name, value in options.items()
        if value is not False and value is not None
    ]


def get_language_options(direction: LanguagePair) -> dict[str, Any]:
    return {"source-lang": direction.source, "target-lang": direction.target}


def _parse_user_flags(settings: Settings, own_flags: Sequence[str]) -> list[str]:
    try:
        words = shlex.split(settings.fairseq_flags or "")
    except ValueError as error:
        raise SmartStartError(f"fairseq_flags={settings.fairseq_flags}: {error}") from None
    own_names = {flag.partition("=")[0] for flag in own_flags}
    arguments: list[str] = []
    for word in words:
        name, separator, value = word.partition("=")
        if name in own_names:
            raise SmartStartError(f"fairseq_flags cannot have {name}, which smartstart sets itself")
        # The trainer's working directory is not the user's, and may be deleted when training ends.
        if separator and _PATH_FLAG.fullmatch(name):
            word = f"{name}={Path(value).expanduser().resolve()}"
        elif arguments and _PATH_FLAG.fullmatch(arguments[-1]):
            word = str(Path(word).expanduser().resolve())
        arguments.append(word)
    return arguments


class _ScheduleState(NamedTuple):
    update_count: int
    warmup_updates: int


@dataclass(frozen=True)
class TrainerCommand:
    settings: Settings
    config: ResolvedConfig
    directions: Sequence[LanguagePair]
    train_names: Sequence[str]
    in_domain_names: Sequence[str]
    epoch_token_count: float
    data_directory: Path
    checkpoint_directory: Path
    parent: "TrainerCommand | Path | None" = None  # an earlier stage, or a checkpoint
    parent_update_count: int | None = None  # if the earlier stage has ended, perhaps early
    teacher_names: Sequence[str] = ()
    has_spaced_words: bool = True  # otherwise validation BLEU is computed on subwords

    @property
    def initial_checkpoint(self) -> Path | None:
        if isinstance(self.parent, TrainerCommand):
            return self.parent.checkpoint_directory / LAST_CHECKPOINT
        return self.parent

    @property
    def _continued_schedule(self) -> _ScheduleState | None:
        """A stage continues its parent's optimizer, if both have inverse_sqrt and equal symbols."""
        parent = self.parent
        if not isinstance(parent, TrainerCommand):
            return None
        schedules = {self.settings.schedule, parent.settings.schedule}
        if schedules != {"inverse_sqrt"} or self.config.order != parent.config.order:
            return None
        if self.config.text.tags != parent.config.text.tags:
            return None
        if self.config.optimizer != parent.config.optimizer:
            return None
        return _ScheduleState(self.parent_update_count or parent.last_update, parent.warmup_updates)

    @property
    def update_count(self) -> int:
        """The updates of this stage."""
        if self.settings.max_updates:
            return self.settings.max_updates
        examples_per_pair = max(len(self.teacher_names), 1)
        token_count = self.config.epochs * self.epoch_token_count * examples_per_pair
        update_count = token_count / self.config.batch_tokens
        if self.settings.epochs:
            return math.ceil(update_count)
        min_updates = _MIN_FINE_TUNING_UPDATES if self.config.is_adaptation else _MIN_UPDATES
        return int(min(max(round(update_count, -2), min_updates), _MAX_UPDATES))

    @property
    def last_update(self) -> int:
        schedule = self._continued_schedule
        return self.update_count + (schedule.update_count if schedule else 0)

    @property
    def warmup_updates(self) -> int:
        schedule = self._continued_schedule
        default = max(min(self.update_count // 10, _MAX_WARMUP_UPDATES), 1)
        return self.settings.warmup_updates or (schedule.warmup_updates if schedule else default)

    def build_arguments(self, hardware: Hardware) -> list[str]:
        parent_flag = "continue-from" if self._continued_schedule else "finetune-from-model"
        user_weighting = USER_WEIGHTINGS.get(self.settings.start_weighting)
        options = {
            # fairseq takes one --user-dir, and the user's imports the plugin.
            "user-dir": user_weighting.user_directory if user_weighting else PLUGIN_DIRECTORY,
            **self._get_task_options(),
            **self._get_model_options(),
            **self._get_optimizer_options(),
            **self._get_batch_options(hardware),
            **self._get_validation_options(),
            parent_flag: self.initial_checkpoint,
            "log-format": "json",
            "log-interval": 10,
            "tensorboard-logdir": self._get_tensorboard_directory(),
        }
        flags = format_flags(options)
        return [str(self.data_directory), *flags, *_parse_user_flags(self.settings, flags)]

    def _get_tensorboard_directory(self) -> Path | None:
        """Each run has its own, so that TensorBoard draws a curve for each."""
        if not self.settings.tensorboard:
            return None
        return Path(self.settings.tensorboard).expanduser().resolve() / self.checkpoint_directory

    def split_batch(self, hardware: Hardware) -> tuple[int, int]:
        """The tokens in a pass, and the passes in an update, on each rank."""
        batch_tokens, text = self.config.batch_tokens, self.config.text
        rank_count = hardware.rank_count
        rank_tokens = batch_tokens // rank_count
        if rank_tokens < text.max_token_count:
            raise SmartStartError(
                f"on {rank_count} devices, batch_tokens={batch_tokens} leaves each less than a "
                f"sentence of max_length={text.max_length}: use fewer devices"
            )
        max_pass_count = rank_tokens // text.max_token_count
        device_tokens = select_device_tokens(self.settings, self.config, hardware)
        pass_count = min(math.ceil(rank_tokens / device_tokens), max_pass_count)
        return rank_tokens // pass_count, pass_count

    def _get_task_options(self) -> dict[str, Any]:
        config, text = self.config, self.config.text
        options: dict[str, Any] = {"task": "smartstart", "criterion": "smartstart"}
        if len(self.directions) == 1:
            options |= get_language_options(self.directions[0])
        else:
            options["lang-pairs"] = ",".join(map(str, self.directions))
        in_domain_splits = get_split_names(self.in_domain_names, "in_domain").values()
        options |= {
            "lang-tags": ",".join(text.tags) or None,
            "train-subset": ",".join(get_split_names(self.train_names, "train").values()),
            "in-domain-subset": ",".join(in_domain_splits) or None,
            "teacher-subsets": ",".join(get_split_names(self.teacher_names, "teacher").values())
            or None,
            "future-weight": self.settings.future_weight,
            "sampling-temperature": self.settings.sampling_temperature,
            "decoding-order": config.order,
            "agreement": config.agreement or None,
            "word-dropout": config.word_dropout or None,
            "rotation-share": config.rotation_share if config.order == "steerable" else None,
        }
        if config.order == "smart":
            options |= self.settings.get_values(Stage.ROTATION)
        max_output_length = _VALIDATION_DECODING.compute_max_length(text.max_length + 1)
        if (positions := max_output_length + ADDED_TOKEN_COUNT) > _DEFAULT_MAX_POSITIONS:
            options["max-target-positions"] = positions
        return options

    def _get_model_options(self) -> dict[str, Any]:
        settings, config = self.settings, self.config
        sharing = (
            "all-embeddings" if config.text.shared_vocabulary else "decoder-input-output-embed"
        )
        smoothing = settings.label_smoothing
        activation = "relu" if config.model.is_convolutional else "activation"
        return {
            **config.model.to_fairseq_options(),
            f"share-{sharing}": True,
            "dropout": config.dropout,
            "attention-dropout": settings.attention_dropout,
            f"{activation}-dropout": settings.activation_dropout,
            "label-smoothing": _LABEL_SMOOTHING if smoothing is None else smoothing,
        }

    def _get_optimizer_options(self) -> dict[str, Any]:
        settings, config = self.settings, self.config
        is_linear = settings.schedule == "linear"
        return {
            "optimizer": config.optimizer,
            "muon-weight-decay": config.muon_weight_decay if config.optimizer == "muon" else None,
            "adam-betas": "(0.9,0.98)",
            "weight-decay": settings.weight_decay,
            "clip-norm": settings.clip_norm,
            "lr": config.learning_rate,
            "lr-scheduler": "polynomial_decay" if is_linear else "inverse_sqrt",
            "warmup-updates": self.warmup_updates,
            "total-num-update": self.update_count if is_linear else None,
            "max-update": self.last_update,
            "seed": settings.seed,
        }

    def _get_batch_options(self, hardware: Hardware) -> dict[str, Any]:
        max_tokens, pass_count = self.split_batch(hardware)
        is_distributed, is_cpu = hardware.rank_count > 1, hardware.device == "cpu"
        matmul_precision = "bf16" if hardware.precision == "bf16" else None
        return {
            "max-tokens": max_tokens,
            "update-freq": pass_count,
            # Tokens are packed, so rounding the sentence count would only shrink the batch.
            "required-batch-size-multiple": 1,
            "num-workers": 0,
            "cpu": is_cpu,
            "distributed-world-size": hardware.rank_count,
            "distributed-backend": "gloo" if is_distributed and is_cpu else None,
            # pytorch_ddp cannot recover when one device runs out of memory.
            "ddp-backend": "legacy_ddp" if is_distributed else None,
            "fp16": hardware.precision == "fp16",
            "cuda-graphs": self.settings.cuda_graphs and not is_cpu,
            "train-precision": matmul_precision,
            "decode-precision": matmul_precision,
        }

    def _get_validation_options(self) -> dict[str, Any]:
        settings = self.settings
        default_interval = max(self.update_count // _VALIDATION_COUNT, _MIN_VALIDATION_INTERVAL)
        interval = settings.checkpoint_interval or default_interval
        return {
            "eval-bleu": True,
            "eval-bleu-args": json.dumps(to_fairseq_options(_VALIDATION_DECODING)),
            "eval-tokenized-bleu": not self.has_spaced_words,
            "eval-bleu-remove-bpe": self.has_spaced_words and self.config.text.fairseq_bpe_name,
            "best-checkpoint-metric": "bleu",
            "maximize-best-checkpoint-metric": True,
            "patience": settings.patience,
            "save-dir": self.checkpoint_directory,
            # By updates, not by epochs: an epoch can be one update or a million.
            "validate-interval": 10**9,
            "save-interval": 10**9,
            "validate-interval-updates": interval,
            "save-interval-updates": interval,
            "keep-interval-updates": settings.kept_checkpoint_count,
            "no-epoch-checkpoints": True,
        }
