"""The files of a model directory."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from pydantic import ValidationError, model_serializer, model_validator

from .. import limits
from ..config.model_presets import ModelConfig
from ..config.parsing import format_validation_error
from ..config.text_config import TextConfig
from ..errors import SmartStartError
from ..method.target_layout import DecodingOrder
from ..search.decoding_config import DecodingConfig
from .records import StoredRecord, store_as

MODEL_FORMAT = 2  # it adds optional fields to format 1, which therefore loads as it is
MANIFEST_FILE = "model.json"
WEIGHTS_FILE = "model.pt"
EXPORT_DIRECTORY = "ctranslate2"
LOG_FILE = "train.log"

_DECODING_DEFAULTS = {field.name: field.default for field in fields(DecodingConfig)}
_REQUIRED_DECODING_KEYS = ("beam", "length_penalty")  # others are stored only if not the default


class Manifest(StoredRecord):
    """model.json. It is written last, so a directory that has one holds a complete model."""

    format: int = MODEL_FORMAT
    text: TextConfig
    model: Annotated[ModelConfig, store_as("shape")]
    order: DecodingOrder
    decoding: DecodingConfig  # its fields are stored at the top level
    config_digest: Annotated[str, store_as("recipe")]  # of the corpora and the settings
    validation_bleu: float | None = None
    weights: str | None = None  # the description of the candidate that was selected
    is_exported: bool = False  # whether the weights are CTranslate2's
    learned_characters: str = ""  # outside the vocabulary, but frequent in training as bytes

    @model_validator(mode="before")
    @classmethod
    def _nest_decoding_keys(cls, values: dict[str, Any]) -> dict[str, Any]:
        if "decoding" in values:
            return values
        names = {*_REQUIRED_DECODING_KEYS, *(values.keys() & _DECODING_DEFAULTS)}
        return values | {"decoding": {name: values.get(name) for name in names}}

    @model_validator(mode="after")
    def _check_beam(self) -> "Manifest":
        limits.BEAM.check_value("beam", self.decoding.beam)
        return self

    @model_serializer(mode="wrap")
    def _flatten_decoding_keys(self, serialize: Any) -> dict[str, Any]:
        values = serialize(self)
        return values | {
            name: value
            for name, value in values.pop("decoding").items()
            if name in _REQUIRED_DECODING_KEYS
            or getattr(self.decoding, name) != _DECODING_DEFAULTS[name]
        }

    @classmethod
    def from_directory(cls, directory: Path) -> "Manifest":
        path = directory / MANIFEST_FILE
        if not directory.exists():
            raise SmartStartError(f"no such model directory: {directory}")
        if not path.is_file():
            raise SmartStartError(
                f"{directory} is not a finished model directory: it has no {MANIFEST_FILE}"
            )
        try:
            values = json.loads(path.read_bytes())
            if values["format"] <= MODEL_FORMAT:
                return cls.model_validate(values)
        except ValidationError as error:
            cause = format_validation_error(error).removeprefix("decoding.")
            raise SmartStartError(f"{path} is damaged: {cause}") from None
        except (ValueError, KeyError, TypeError) as error:
            raise SmartStartError(f"{path} is damaged: {error}") from None
        raise SmartStartError(
            f"{directory} has format {values['format']}, from a newer smartstart_fairseq: "
            "upgrade to load it"
        )

    def list_model_files(self) -> list[str]:
        """The entries of the model directory that the model needs, besides the manifest."""
        weights_name = EXPORT_DIRECTORY if self.is_exported else WEIGHTS_FILE
        return [weights_name, *self.text.list_vocabulary_files()]

    def check_files(self, directory: Path) -> None:
        for name in self.list_model_files():
            if not (directory / name).exists():
                raise SmartStartError(
                    f"the model directory {directory} lacks {name}: restore that file, "
                    "or remove the directory and train again"
                )
