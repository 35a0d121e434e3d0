"""Checking that several model directories can decode together."""

import filecmp
from collections.abc import Sequence
from pathlib import Path

from ..errors import SmartStartError
from ..storage.model_directory import Manifest


def check_ensemble_members(directories: Sequence[Path]) -> None:
    """Raise SmartStartError unless all of them read and write the same tokens in one order."""
    if len(directories) == 1:
        return
    manifests = list(map(Manifest.from_directory, directories))
    first_directory, first = directories[0], manifests[0]
    for directory, manifest in zip(directories, manifests, strict=True):
        if manifest.is_exported:
            raise SmartStartError(f"{directory} is an export, which cannot be part of an ensemble")
        manifest.check_files(directory)
        names = first.text.list_vocabulary_files()
        differences = {
            "decoding orders": manifest.order != first.order,
            "languages or text settings": manifest.text != first.text,
            "vocabularies": filecmp.cmpfiles(first_directory, directory, names, False)[0] != names,
        }
        for description, is_different in differences.items():
            if is_different:
                raise SmartStartError(
                    f"{first_directory} and {directory} cannot form an ensemble: "
                    f"they have different {description}"
                )
