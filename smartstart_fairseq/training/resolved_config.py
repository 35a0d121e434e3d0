"""Resolving the defaults that depend on the corpus, the device and the parent model."""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated, Any

from pydantic import model_validator

from ..config.devices import Device
from ..config.model_presets import PRESETS, ModelConfig, OptimizerName, Size
from ..config.settings import Settings, Stage
from ..config.text_config import TextConfig
from ..data.language_pairs import LanguagePair
from ..errors import SmartStartError
from ..method.rdrop import supports_rdrop
from ..method.target_layout import DecodingOrder
from ..storage.model_directory import Manifest
from ..storage.records import StoredRecord, store_as
from ..text.casing import has_turkic_casing

_TINY_CORPUS_PAIRS = 10_000
_SMALL_CORPUS_PAIRS = 100_000  # below it, overfitting limits BLEU more than training time does
_MIN_MERGES = 200
_ANCHORED_AGREEMENT = 2.0
_MUON_WEIGHT_DECAY = 0.1
_TWO_VIEW_AGREEMENT = 1.0
_TWO_VIEW_EPOCHS = 18
_WORD_DROPOUTS = (0.05, 0.1)  # of one view, and of two
_ROTATION_SHARES = (0.2, 0.5)  # of one view, and of the second of two
_FINE_TUNING_EPOCHS = 10
_FINE_TUNING_RATE_FACTOR = 0.25  # at 0.1, a short run does not adapt to a distant domain


class ResolvedConfig(StoredRecord):
    """plan.json: every automatic choice. It is saved with a run, so that resuming keeps it."""

    text: TextConfig
    model: Annotated[ModelConfig, store_as("shape")]
    order: DecodingOrder
    merges: int | None  # None if `vocabulary_size` applies
    dropout: float
    agreement: float
    learning_rate: float
    batch_tokens: int
    is_adaptation: bool = False  # fine-tuning that adds no language and keeps the order
    # The defaults below describe the stored runs that lack these fields.
    optimizer: OptimizerName = "adam"
    muon_weight_decay: float = 0.0
    word_dropout: float = 0.0
    rotation_share: float | None = None
    epochs: float

    @model_validator(mode="before")
    @classmethod
    def _add_missing_epochs(cls, values: Any) -> Any:
        if "epochs" in values:
            return values
        epochs = 24 if values.get("shape", {}).get("size") == "small" else 12
        return values | {"epochs": 10 if values.get("is_adaptation") else epochs}

    def has_values(self, values: dict[str, Any]) -> bool:
        """Whether the settings `values` state only what this config has."""
        return values.items() <= _get_setting_values(self).items()


ParentConfig = ResolvedConfig | Manifest  # of an earlier stage, or of a model directory


def _get_setting_values(config: ParentConfig) -> dict[str, Any]:
    model, text = config.model, config.text
    implied = {
        "decoder_layers": model.decoder_layers or model.layers,
        "lossless": bool(text.lossless),
    }
    return config.model_dump() | model.model_dump() | text.model_dump() | implied


def resolve_config(
    settings: Settings,
    directions: Sequence[LanguagePair],
    pair_count: int,
    device: Device,
    parent: ParentConfig | None = None,
) -> ResolvedConfig:
    if parent:
        _check_matches_parent(settings, parent)
        model, text = parent.model, parent.text
    else:
        model = _build_model_config(settings, settings.size or _select_size(pair_count, device))
        text = _build_text_config(settings, directions)
    text = _add_languages(text, directions).model_copy(update={"max_length": settings.max_length})
    preset = PRESETS[model.size]
    batch_tokens = settings.batch_tokens or preset.batch_tokens
    if batch_tokens < text.max_token_count:
        raise SmartStartError(
            f"batch_tokens={batch_tokens} cannot hold a sentence of max_length={text.max_length}"
        )
    default_merges = min(preset.merges, max(pair_count // 2, _MIN_MERGES))
    order = _resolve_order(settings, parent)
    optimizer = settings.optimizer or (
        parent.optimizer if isinstance(parent, ResolvedConfig) else "muon"
    )
    learning_rate = preset.muon_learning_rate if optimizer == "muon" else preset.adam_learning_rate
    agreement = _resolve_agreement(settings, order, pair_count)
    is_steerable = order == "steerable"
    word_dropout = _WORD_DROPOUTS[bool(agreement)] if is_steerable else 0.0
    epochs = _TWO_VIEW_EPOCHS if is_steerable and agreement else preset.epochs
    is_adaptation = parent is not None and _is_adaptation(settings, parent, text, order)
    rate_factor = _FINE_TUNING_RATE_FACTOR if is_adaptation else 1
    return ResolvedConfig(
        text=text,
        model=model,
        order=order,
        merges=settings.merges or (None if settings.vocabulary_size else default_merges),
        dropout=_resolve_dropout(settings, model.size, pair_count),
        agreement=agreement,
        learning_rate=settings.learning_rate or learning_rate * rate_factor,
        batch_tokens=batch_tokens,
        is_adaptation=is_adaptation,
        optimizer=optimizer,
        muon_weight_decay=_get_or_default(settings.muon_weight_decay, _MUON_WEIGHT_DECAY),
        word_dropout=_get_or_default(settings.word_dropout, word_dropout),
        rotation_share=settings.rotation_share or _ROTATION_SHARES[bool(agreement)],
        epochs=settings.epochs or (_FINE_TUNING_EPOCHS if is_adaptation else epochs),
    )


def _get_or_default(value: float | None, default: float) -> float:
    return default if value is None else value


def _resolve_order(settings: Settings, parent: ParentConfig | None) -> DecodingOrder:
    """A setting such as `start_weighting=soft` asks for the paper's order."""
    default = "smart" if settings.has_start_settings else "steerable"
    inherited = parent.order if parent and parent.order != "steerable" else None
    order: DecodingOrder = settings.decoding_order or inherited or default  # type: ignore[assignment]
    if settings.future_weight is not None and (order != "bidirectional" or inherited == order):
        raise SmartStartError(
            "future_weight applies only to a new bidirectional model; "
            "in a recipe, give it as SYSTEM.future_weight"
        )
    if settings.word_dropout and order in ("smart", "bidirectional"):
        raise SmartStartError("word_dropout needs the decoding_order steerable, l2r or r2l")
    is_transformer = settings.architecture in (None, "transformer")
    if order == "bidirectional" and (settings.agreement or not is_transformer):
        raise SmartStartError(
            "decoding_order=bidirectional needs architecture=transformer and agreement=0"
        )
    return order


def _check_matches_parent(settings: Settings, parent: ParentConfig) -> None:
    parent_values = _get_setting_values(parent)
    for name, value in settings.get_values(Stage.MODEL, Stage.TEXT).items():
        if value != parent_values[name]:
            raise SmartStartError(
                f"{name}={value} cannot apply: {settings.init} has {name}={parent_values[name]}"
            )


def _is_adaptation(
    settings: Settings, parent: ParentConfig, text: TextConfig, order: DecodingOrder
) -> bool:
    """A new language or order needs the full learning rate, and so does a continued schedule."""
    continues_schedule = isinstance(parent, ResolvedConfig) and settings.schedule == "inverse_sqrt"
    has_same_languages = (parent.text.sources, parent.text.targets) == (text.sources, text.targets)
    return parent.order == order and has_same_languages and not continues_schedule


def _resolve_agreement(settings: Settings, order: DecodingOrder, pair_count: int) -> float:
    if settings.agreement is not None:
        return settings.agreement
    if order == "steerable":
        return _TWO_VIEW_AGREEMENT if pair_count < _SMALL_CORPUS_PAIRS else 0.0
    is_supported = supports_rdrop(settings.start_weighting, settings.start_gradient)
    return _ANCHORED_AGREEMENT if order == "smart" and is_supported else 0.0


def _resolve_dropout(settings: Settings, size: Size, pair_count: int) -> float:
    default = 0.3 if pair_count < _TINY_CORPUS_PAIRS else PRESETS[size].dropout
    return _get_or_default(settings.dropout, default)


def _select_size(pair_count: int, device: Device) -> Size:
    if pair_count < _SMALL_CORPUS_PAIRS:
        return "small"
    if device == "cpu":
        return "medium"
    return "iwslt" if pair_count < 1_000_000 else "base"


def _build_model_config(settings: Settings, size: Size) -> ModelConfig:
    is_transformer = settings.architecture in (None, "transformer")
    if settings.positions == "rotary" and not is_transformer:
        raise SmartStartError("positions=rotary needs architecture=transformer")
    positions = settings.positions or ("rotary" if is_transformer else "sinusoidal")
    defaults = {"size": size, "layers": PRESETS[size].layers, "positions": positions}
    if positions == "rotary" and not settings.layers:
        defaults["layers"], defaults["decoder_layers"] = PRESETS[size].rotary_layers
    model = ModelConfig.model_validate(defaults | settings.get_values(Stage.MODEL))
    if model.recurrences > 1 and (model.architecture, model.norm) != ("transformer", "pre"):
        raise SmartStartError(
            f"recurrences={model.recurrences} needs architecture=transformer and norm=pre"
        )
    return model


def _build_text_config(settings: Settings, directions: Sequence[LanguagePair]) -> TextConfig:
    languages = chain.from_iterable(directions)
    defaults = {
        "sources": [directions[0].source],
        "targets": [directions[0].target],
        "subwords": "sentencepiece",
        "tokenizer": "moses" if settings.subwords == "subword-nmt" else "none",
        "lowercase": False,
        "max_length": settings.max_length,
        "turkic_casing": (settings.lowercase and any(map(has_turkic_casing, languages))) or None,
    }
    lossless = {"lossless": settings.lossless is not False or None}
    return TextConfig.model_validate(defaults | settings.get_values(Stage.TEXT) | lossless)


def _add_languages(text: TextConfig, directions: Sequence[LanguagePair]) -> TextConfig:
    """Existing languages keep their indices, and so their tags keep their embeddings."""
    sources = list(dict.fromkeys([*text.sources, *(pair.source for pair in directions)]))
    trained_targets = [pair.target for pair in directions]
    # A single target that is no longer trained is dropped: its tag would never have been learned.
    retained_targets = text.tags or [code for code in text.targets if code in trained_targets]
    targets = list(dict.fromkeys([*retained_targets, *trained_targets]))
    if not text.shared_vocabulary and (common := set(sources) & set(targets)):
        raise SmartStartError(
            f"{min(common)} is a source and a target, so it needs shared_vocabulary"
        )
    if len(directions) > 1 or len(targets) > 1:
        for direction in directions:
            LanguagePair.from_string(str(direction))  # fails now if --lang-pairs would
    return text.model_copy(update={"sources": sources, "targets": targets})
