"""Continuing a finished `inverse_sqrt` run, whose learning rate does not depend on its length."""

import shutil
from pathlib import Path

from ..atomic_write import write_atomically
from ..storage.cache import RECORD_FILE
from ..storage.checkpoints import LAST_CHECKPOINT


def copy_training_state(finished_directory: Path, directory: Path) -> None:
    """Make `directory` resume where the other ended. The last checkpoint appears last."""
    ignore = shutil.ignore_patterns(RECORD_FILE, LAST_CHECKPOINT)
    shutil.copytree(finished_directory, directory, ignore=ignore, dirs_exist_ok=True)
    with write_atomically(directory / LAST_CHECKPOINT) as path:
        shutil.copyfile(finished_directory / LAST_CHECKPOINT, path)
