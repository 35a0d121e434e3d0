"""A model directory as the parent of a job."""

from dataclasses import dataclass
from pathlib import Path

import pooch

from ..errors import SmartStartError
from ..storage.cache import compute_cache_key
from ..storage.model_directory import Manifest


@dataclass(frozen=True)
class StoredModel:
    directory: Path
    config: Manifest
    training_key: str  # a digest of its files

    @classmethod
    def from_directory(cls, directory: Path) -> "StoredModel":
        manifest = Manifest.from_directory(directory)
        if manifest.is_exported:
            raise SmartStartError(f"{directory} is an export, and cannot be trained on")
        manifest.check_files(directory)
        digests = (pooch.file_hash(str(directory / name)) for name in manifest.list_model_files())
        return cls(directory.resolve(), manifest, compute_cache_key(manifest.text, *digests))

    @property
    def vocabulary_key(self) -> str:
        return self.training_key
