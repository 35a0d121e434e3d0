"""The settings of a system, written as key=value or in a recipe."""

import textwrap
from collections.abc import Sequence
from enum import Enum, auto
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, model_validator

from .. import limits
from ..method.loss import GradientMode
from ..method.rdrop import check_rdrop_support
from ..method.target_layout import DecodingOrder
from ..method.weighting_registry import USER_WEIGHTINGS, check_weighting_name
from ..modules.future_attention import DEFAULT_FUTURE_WEIGHT
from ..search.decoding_config import DecodingConfig
from ..text.subwords import SubwordModelName
from ..text.tokenizer import TokenizerName
from .devices import Device, Hardware, TrainingPrecision
from .model_presets import Architecture, Norm, OptimizerName, Positions, Size
from .parsing import StrictModel, parse_assignments, parse_config

_MAX_SYMBOLS = 200_000
_MIN_KEPT_CHECKPOINTS = 10
_PAPER_START_SAMPLES = 8
_BY_SIZE = "by size"


class Stage(Enum):
    """What a setting affects, which determines the cached steps that a change to it redoes."""

    CORPORA = auto()  # selects data, which cache keys cover by content
    PARENT = auto()  # selects a model to fine-tune, which cache keys cover by content
    TEXT = auto()  # a field of `TextConfig` that fine-tuning cannot change
    MODEL = auto()  # a field of `ModelConfig`, which fine-tuning cannot change
    TRAINING = auto()
    ROTATION = auto()  # training, but only in the decoding order `smart`
    PRECISION = auto()  # training, but results stay comparable
    HARDWARE = auto()  # nothing that is stored, so it may change when a run resumes
    SELECTION = auto()  # the choice of weights after training
    DECODING = auto()  # the field of `DecodingConfig` with the same name
    REPORT = auto()


class _SettingMetadata(NamedTuple):
    stage: Stage
    default_text: str | None


def define_setting(
    stage: Stage, default: Any, description: str, default_text: str | None = None, **bounds: Any
) -> Any:
    """A pydantic field. `default_text` says in `--help` what a default of None resolves to."""
    field: Any = Field(default=default, description=description, **bounds)
    field.metadata.append(_SettingMetadata(stage, default_text))
    return field


class Settings(StrictModel):
    """None means that the corpus, the hardware or the parent model determines the value."""

    decoding_order: DecodingOrder | None = define_setting(
        Stage.TRAINING,
        None,
        "steerable, the paper's smart, or the baselines l2r, r2l and bidirectional",
        "steerable; smart if a start_ setting is given",
    )
    start_weighting: str = define_setting(
        Stage.ROTATION,
        "anchored",
        "anchored, uniform, the paper's soft or hard, or your own",
    )
    start_samples: int = define_setting(
        Stage.ROTATION,
        2,
        "start positions sampled for each sentence",
        f"2 if anchored, else {_PAPER_START_SAMPLES}",
        **limits.START_SAMPLES.bounds,
    )
    start_temperature: float = define_setting(
        Stage.ROTATION, 1.0, "temperature of the soft weights", **limits.TEMPERATURE.bounds
    )
    start_gradient: GradientMode = define_setting(Stage.ROTATION, "exact", "exact or sampled")
    agreement: float | None = define_setting(
        Stage.TRAINING,
        None,
        "weight of R-Drop's KL term",
        "1 if steerable, under 100,000 pairs; 2 if smart, anchored and exact; else 0",
        **limits.AGREEMENT.bounds,
    )
    rotation_share: float | None = define_setting(
        Stage.TRAINING,
        None,
        "share of a steerable model's visits that train a rotation",
        "0.5 with agreement, else 0.2",
        **limits.SHARE.bounds,
    )
    word_dropout: float | None = define_setting(
        Stage.TRAINING,
        None,
        "share of the input tokens that are hidden",
        "0.1 if steerable, or 0.05 with agreement=0; else 0",
        **limits.PROBABILITY.bounds,
    )
    future_weight: float | None = define_setting(
        Stage.TRAINING,
        None,
        "weight of a bidirectional model's attention to the other stream",
        str(DEFAULT_FUTURE_WEIGHT),
        **limits.FUTURE_WEIGHT.bounds,
    )

    subwords: SubwordModelName | None = define_setting(
        Stage.TEXT, None, "sentencepiece or subword-nmt", "sentencepiece"
    )
    tokenizer: TokenizerName | None = define_setting(
        Stage.TEXT, None, "moses or none", "moses with subword-nmt, else none"
    )
    lowercase: bool | None = define_setting(Stage.TEXT, None, "lowercase all languages", "false")
    devanagari: bool | None = define_setting(
        Stage.TEXT, None, "map the scripts of Indic sources to Devanagari", "false"
    )
    shared_vocabulary: bool | None = define_setting(
        Stage.TEXT, None, "one vocabulary for sources and targets", "true"
    )
    lossless: bool | None = define_setting(
        Stage.TEXT, None, "keep every character, URL and placeholder in tokenization", "true"
    )
    merges: int | None = define_setting(
        Stage.TRAINING, None, "BPE merges", "by size and corpus", ge=1, le=_MAX_SYMBOLS
    )
    vocabulary_size: int | None = define_setting(
        Stage.TRAINING, None, "number of subwords, instead of merges", ge=8, le=_MAX_SYMBOLS
    )
    max_length: int = define_setting(
        Stage.TRAINING, 250, "longest sentence, in subwords", ge=8, le=1000
    )
    max_ratio: float | None = define_setting(
        Stage.TRAINING, None, "largest length ratio of a training pair", "no limit", ge=1
    )
    sampling_temperature: float | None = define_setting(
        Stage.TRAINING,
        None,
        "1 keeps the sizes of directions, and higher values equalize them",
        "equal sizes",
        **limits.SAMPLING_TEMPERATURE.bounds,
    )

    architecture: Architecture | None = define_setting(
        Stage.MODEL, None, "transformer, relative, lightconv or dynamicconv", "transformer"
    )
    size: Size | None = define_setting(
        Stage.MODEL, None, "small, medium, iwslt, base or big", "by corpus and device"
    )
    layers: int | None = define_setting(
        Stage.MODEL, None, "layers in the encoder, and in the decoder", _BY_SIZE, ge=1, le=100
    )
    decoder_layers: int | None = define_setting(
        Stage.MODEL, None, "layers in the decoder alone", "layers, or by size", ge=1, le=100
    )
    positions: Positions | None = define_setting(
        Stage.MODEL, None, "rotary or sinusoidal", "rotary for a transformer"
    )
    recurrences: int | None = define_setting(
        Stage.MODEL, None, "times that the layers are stacked", "1", **limits.RECURRENCES.bounds
    )
    norm: Norm | None = define_setting(Stage.MODEL, None, "pre or post layer normalization", "pre")
    init: str | None = define_setting(Stage.PARENT, None, "a model directory to fine-tune")

    dropout: float | None = define_setting(
        Stage.TRAINING, None, "dropout rate", "by size and corpus", **limits.PROBABILITY.bounds
    )
    attention_dropout: float | None = define_setting(
        Stage.TRAINING, None, "dropout of attention weights", "0", **limits.PROBABILITY.bounds
    )
    activation_dropout: float | None = define_setting(
        Stage.TRAINING, None, "dropout inside feed-forward layers", "0", **limits.PROBABILITY.bounds
    )
    label_smoothing: float | None = define_setting(
        Stage.TRAINING, None, "label smoothing", "0.1", **limits.PROBABILITY.bounds
    )
    optimizer: OptimizerName | None = define_setting(
        Stage.TRAINING, None, "muon for the layers' matrices, or adam for everything", "muon"
    )
    weight_decay: float = define_setting(Stage.TRAINING, 0.0, "Adam's weight decay", ge=0)
    muon_weight_decay: float | None = define_setting(
        Stage.TRAINING, None, "weight decay of the matrices that Muon updates", "0.1", ge=0
    )
    clip_norm: float = define_setting(
        Stage.TRAINING, 1.0, "largest gradient norm; 0 is no limit", ge=0
    )
    learning_rate: float | None = define_setting(
        Stage.TRAINING, None, "peak learning rate", "by size; lower when fine-tuning", gt=0
    )
    schedule: Literal["linear", "inverse_sqrt"] = define_setting(
        Stage.TRAINING, "linear", "linear or inverse_sqrt decay"
    )
    warmup_updates: int | None = define_setting(
        Stage.TRAINING, None, "updates to reach the peak", "max_updates / 10, up to 4000", ge=1
    )
    batch_tokens: int | None = define_setting(
        Stage.TRAINING, None, "tokens in an update, over all devices", _BY_SIZE, ge=16, le=2**24
    )
    device_tokens: int | None = define_setting(
        Stage.HARDWARE,
        None,
        "most tokens in one pass on one device",
        "2048, or by a GPU's memory",
        ge=16,
        le=2**17,
    )
    epochs: float | None = define_setting(
        Stage.TRAINING, None, "length of the schedule, in epochs", "by size and agreement", gt=0
    )
    max_updates: int | None = define_setting(
        Stage.TRAINING, None, "length of the schedule, instead of epochs", ge=1
    )
    checkpoint_interval: int | None = define_setting(
        Stage.TRAINING, None, "updates between validations", "max_updates / 10, at least 50", ge=1
    )
    patience: int = define_setting(
        Stage.TRAINING, 5, "validations without a gain before stopping; 0 never stops", ge=0
    )
    seed: int = define_setting(Stage.TRAINING, 1, "random seed", ge=0, lt=2**31)
    fairseq_flags: str | None = define_setting(
        Stage.TRAINING, None, "further flags of fairseq-train, in quotes; not in a recipe's file"
    )
    tensorboard: str | None = define_setting(
        Stage.HARDWARE, None, "a directory for TensorBoard's event files"
    )

    average: int = define_setting(Stage.SELECTION, 4, "last checkpoints to average", ge=1)
    keep: Literal["average", "best", "either"] = define_setting(
        Stage.SELECTION, "either", "average, best, or either: the one that validates higher"
    )
    beam: int = define_setting(
        Stage.DECODING, DecodingConfig.beam, "beam size", **limits.BEAM.bounds
    )
    length_penalty: Annotated[float, Field(**limits.LENGTH_PENALTY.bounds)] | Literal["tuned"] = (
        define_setting(
            Stage.DECODING, "tuned", "above 1 favors longer output; tuned is chosen by validation"
        )
    )

    device: Device | None = define_setting(
        Stage.HARDWARE, None, "cpu or cuda", "cuda if there is a GPU"
    )
    precision: TrainingPrecision | None = define_setting(
        Stage.PRECISION, None, "fp32, bf16 or fp16", "the fastest on the device"
    )
    cuda_graphs: bool = define_setting(
        Stage.HARDWARE, False, "on a GPU, replay training and search steps as CUDA graphs"
    )
    ranks: int | None = define_setting(
        Stage.HARDWARE, None, "training processes", "one per GPU, or 1", ge=1, le=1024
    )

    @model_validator(mode="before")
    @classmethod
    def _set_default_start_samples(cls, values: Any) -> Any:
        is_anchored = values.get("start_weighting", "anchored") == "anchored"
        return values if is_anchored else {"start_samples": _PAPER_START_SAMPLES} | values

    @model_validator(mode="after")
    def _check_weighting(self) -> "Settings":
        check_weighting_name("start_weighting", self.start_weighting)
        if self.agreement and self.decoding_order in (None, "smart"):
            check_rdrop_support(self.start_weighting, self.start_gradient)
        return self

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> "Settings":
        """Parse `key=value` arguments."""
        return parse_config(cls, parse_assignments(arguments))

    @classmethod
    def _get_metadata(cls, name: str) -> _SettingMetadata:
        metadata = cls.model_fields[name].metadata
        return next(entry for entry in metadata if isinstance(entry, _SettingMetadata))

    @classmethod
    def get_names(cls, *stages: Stage) -> set[str]:
        """The names of the settings that affect any of `stages`."""
        return {name for name in cls.model_fields if cls._get_metadata(name).stage in stages}

    def get_values(self, *stages: Stage) -> dict[str, Any]:
        """The settings that affect any of `stages` and are not None."""
        return self.model_dump(include=self.get_names(*stages), exclude_none=True)

    @classmethod
    def format_help(cls) -> str:
        lines = []
        for name, field in cls.model_fields.items():
            default = cls._get_metadata(name).default_text or field.default
            text = f"{field.description}{'' if default is None else f' (default: {default})'}"
            indent = f"  {name:<22}"
            lines += textwrap.wrap(text, 100, initial_indent=indent, subsequent_indent=" " * 24)
        return "\n".join(lines)

    @property
    def kept_checkpoint_count(self) -> int:
        """Enough that a change of `average` seldom needs another training run."""
        return max(self.average, _MIN_KEPT_CHECKPOINTS)

    @property
    def has_start_settings(self) -> bool:
        """Whether a setting of the `smart` order is given, even with its default value."""
        return not self.model_fields_set.isdisjoint(self.get_names(Stage.ROTATION))

    @property
    def has_default_starts(self) -> bool:
        values = self.get_values(Stage.ROTATION)
        return all(value == Settings.model_fields[name].default for name, value in values.items())

    def get_training_key_values(self) -> dict[str, Any]:
        """The values that checkpoints depend on. Stored cache keys need these exact names."""
        stages = [Stage.TEXT, Stage.MODEL, Stage.TRAINING, Stage.PRECISION]
        if self.decoding_order in (None, "smart"):
            stages.append(Stage.ROTATION)
        values: dict[str, Any] = self.get_values(*stages) | {"kept": self.kept_checkpoint_count}
        if user_weighting := USER_WEIGHTINGS.get(values.get("start_weighting", "")):
            values["start_weighting_source"] = user_weighting.read_source()
        return values

    def build_decoding_config(self) -> DecodingConfig:
        """A setting that is None or `tuned` keeps the default of `DecodingConfig`."""
        values = self.get_values(Stage.DECODING)
        return DecodingConfig(**{name: value for name, value in values.items() if value != "tuned"})

    def detect_hardware(self) -> Hardware:
        return Hardware.detect(self.device, self.precision, self.ranks)
