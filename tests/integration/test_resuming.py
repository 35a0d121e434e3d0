import errno
import os
import re
import shutil

import pytest
import torch
from support.commands import load_weights
from support.copy_task import TRAIN_COMMAND, to_default_method
from support.forks import run_expecting_error, run_forked

from smartstart_fairseq.checkpoint_io import load_checkpoint

TRAIN = f"{TRAIN_COMMAND} --start-samples 2"
SHORT_EPOCH_ARGS = "--train-subset test --max-tokens 60 --dropout 0.1"


def load_update_count(directory):
    checkpoint = load_checkpoint(directory / "checkpoints/checkpoint_last.pt")
    return checkpoint["optimizer_history"][-1]["num_updates"]


@pytest.mark.parametrize("train", [TRAIN, to_default_method(TRAIN)], ids=["paper", "default"])
def test_resuming_in_a_later_epoch_or_after_the_end_gives_the_same_weights(
    train, training_directory
):
    weights = []
    for name, max_updates in {"resumed": [6, 11, 16, 16], "uninterrupted": [16]}.items():
        for max_update in max_updates:
            command = f"{train} {SHORT_EPOCH_ARGS} --max-update {max_update} --save-dir {name}"
            run_forked(command, training_directory)
        weights.append(load_weights(training_directory / name / "checkpoint_last.pt"))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_resuming_with_fewer_and_larger_batches_restarts_the_epoch(training_directory):
    command = f"{TRAIN} {SHORT_EPOCH_ARGS}"
    run_forked(f"{command} --batch-size 1 --max-update 9", training_directory)
    run_forked(f"{command} --max-update 10", training_directory)  # its epoch has no ninth batch
    assert load_update_count(training_directory) == 10


def test_resuming_on_a_smaller_corpus_restarts_the_epoch(training_directory):
    command = f"{TRAIN} --max-tokens 60"
    run_forked(f"{command} --max-update 9", training_directory)
    run_forked(f"{command} --max-update 10 --train-subset test", training_directory)
    assert load_update_count(training_directory) == 10


def test_resuming_restores_the_early_stopping_counter(training_directory):
    command = f"{TRAIN} --lr 1e-12 --patience 3 --save-interval-updates 2"
    run_forked(f"{command} --max-update 6", training_directory)
    for _ in range(2):  # the second run starts from a checkpoint that has already stopped
        run_forked(f"{command} --max-update 99", training_directory)
        # The first validation, then three without an improvement.
        assert load_update_count(training_directory) == 8


def raise_disk_full(_source, target):
    if isinstance(target, str | os.PathLike):
        open(target, "w").close()
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(("module", "function_name"), [(torch, "save"), (shutil, "copyfile")])
def test_full_disk_preserves_the_last_checkpoint(training_directory, module, function_name):
    command = f"{TRAIN} --save-interval-updates 1"
    run_forked(f"{command} --max-update 1", training_directory)
    message = run_expecting_error(
        f"{command} --max-update 2",
        training_directory,
        setup_fn=lambda: setattr(module, function_name, raise_disk_full),
    )
    assert re.search("cannot write .*: is the disk full", message)
    assert load_update_count(training_directory) == 1
    assert {path.suffix for path in (training_directory / "checkpoints").iterdir()} == {".pt"}


def test_continue_from_rejects_a_missing_checkpoint(training_directory):
    message = run_expecting_error(f"{TRAIN} --continue-from missing.pt", training_directory)
    assert "missing.pt does not exist" in message
