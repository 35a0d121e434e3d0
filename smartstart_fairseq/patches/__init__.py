"""The changes to fairseq's behavior and to the process, each applied only where it is needed."""

import importlib
import logging
import os
import sys
import warnings
from functools import cache
from pathlib import Path


def apply_import_patches() -> None:
    """Runs when the package is imported. A host program gets only the checkpoint check."""
    if Path(sys.argv[0]).name == "smartstart":
        limit_thread_spinning(os.environ)
    _import_fairseq()
    from .checkpoint_loading import patch_checkpoint_loading

    patch_checkpoint_loading()
    if "fairseq_cli" in sys.modules:  # one of fairseq's commands is importing --user-dir
        apply_command_patches()


def limit_thread_spinning(environment: "os._Environ[str] | dict[str, str]") -> None:
    """Make idle OpenMP threads sleep soon. It takes effect only before torch is imported.

    By default they spin, and when another process needs a core, every operator waits for it.
    """
    if "OMP_WAIT_POLICY" not in environment:
        environment.setdefault("GOMP_SPINCOUNT", "1000")


def _import_fairseq() -> None:
    """fairseq calls logging.basicConfig on import, which would take over a program's logging."""
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        version = importlib.import_module("fairseq").__version__
    finally:
        logging.root.removeHandler(placeholder)
    if not version.startswith("0.12."):
        warnings.warn(
            f"smartstart_fairseq is written for fairseq 0.12, not {version}", stacklevel=2
        )


@cache
def apply_command_patches() -> None:
    """For a process that runs one of fairseq's commands. Applied at most once."""
    from . import batching, checkpoint_loading, excepthook, launch, memory

    memory.tune_memory_use()
    excepthook.install_excepthook()
    checkpoint_loading.allow_checkpoint_types_globally()
    batching.patch_last_batch()
    launch.patch_torchrun_init()
    launch.patch_local_spawn()
    apply_training_patches()


@cache
def apply_training_patches() -> None:
    """For any process that builds a fairseq `Trainer`. Applied at most once."""
    from . import (
        checkpoint_resume,
        checkpoint_saving,
        distributed,
        gradient_norm,
        multi_tensor,
        out_of_memory,
    )

    checkpoint_saving.patch_checkpoint_copy()
    checkpoint_saving.patch_trainer_save_checkpoint()
    checkpoint_saving.patch_epoch_end_checkpoint()
    checkpoint_resume.patch_trainer_load_checkpoint()
    checkpoint_resume.patch_initial_checkpoint()
    checkpoint_resume.patch_iterator_offset()
    distributed.patch_trainer_init()
    distributed.patch_cpu_ddp()
    distributed.patch_dummy_batch_order()
    gradient_norm.patch_gradient_norm_device()
    gradient_norm.patch_gradient_consistency_check()
    multi_tensor.patch_fp16_copies()
    multi_tensor.patch_gradient_clearing()
    multi_tensor.patch_gradient_scaling()
    out_of_memory.patch_legacy_ddp_no_sync()
    out_of_memory.patch_empty_logging_outputs()
    out_of_memory.patch_repeated_out_of_memory()
