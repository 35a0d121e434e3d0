"""Failures of the training worker, and unusable hardware."""

import itertools
import json

import pytest
import torch
from fairseq.distributed import utils as distributed_utils
from fairseq.trainer import Trainer
from support.application import mock_gpu, narrow_small_preset, write_splits

from smartstart_fairseq import SmartStartError
from smartstart_fairseq.checkpoint_io import load_checkpoint
from smartstart_fairseq.cli.main import main
from smartstart_fairseq.config.devices import select_device
from smartstart_fairseq.method.view_loss import ViewLoss

TRAIN = (
    "train --source de --target en --train train --valid dev --out model layers=1 beam=1 "
    "max_length=60 batch_tokens=600 max_updates=4 checkpoint_interval=2 keep=best"
)
patches_worker = pytest.mark.skipif(
    torch.cuda.is_available(), reason="the worker is not a fork where there is a GPU"
)


@pytest.fixture(autouse=True)
def _write_corpus(tmp_path, monkeypatch, forked_trainer):
    monkeypatch.chdir(tmp_path)
    narrow_small_preset(monkeypatch)
    write_splits(tmp_path)


def inject_loss_error(monkeypatch, should_fail, error):
    original = ViewLoss.__call__

    def compute_loss(loss, network, batch):
        if should_fail(batch):
            raise error
        return original(loss, network, batch)

    monkeypatch.setattr(ViewLoss, "__call__", compute_loss)


def get_flag_value(arguments, name):
    return next(int(flag.partition("=")[2]) for flag in arguments if flag.startswith(name))


@patches_worker
@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError("CUDA out of memory"), RuntimeError("DefaultCPUAllocator: no memory")],
)
def test_out_of_memory_halves_the_pass_size_and_keeps_the_batch_size(
    error, forked_trainer, monkeypatch, capsys
):
    inject_loss_error(monkeypatch, lambda batch: batch.target.numel() > 160, error)
    assert main(TRAIN.split()) == 0
    assert "Continuing with device_tokens=150" in capsys.readouterr().out
    actual = [
        (get_flag_value(arguments, "--max-tokens"), get_flag_value(arguments, "--update-freq"))
        for arguments in forked_trainer
    ]
    assert actual == [(600, 1), (300, 2), (150, 4)]


@patches_worker
def test_out_of_memory_with_the_minimum_pass_size_is_an_error(monkeypatch, capsys):
    inject_loss_error(monkeypatch, bool, torch.OutOfMemoryError("CUDA out of memory"))
    assert main(f"{TRAIN} batch_tokens=130".split()) == 1
    assert "the least that max_length=60 allows" in capsys.readouterr().err


@patches_worker
def test_gradient_norm_mismatch_leaves_a_resumable_run(tmp_path, monkeypatch, capsys):
    original = Trainer.begin_valid_epoch

    def add_mismatched_rank(trainer, epoch):
        trainer._grad_norm_buf = torch.zeros(2)  # only this rank's entry is ever filled
        original(trainer, epoch)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "begin_valid_epoch", add_mismatched_rank)
        patch.setattr(distributed_utils, "all_reduce", lambda *_, **__: None)
        assert main(TRAIN.split()) == 1
    assert "gradient norms differ" in capsys.readouterr().err
    assert not (tmp_path / "model/model.json").exists()

    for directory in ("model", "model/unfinished"):
        (tmp_path / directory / ".DS_Store").write_bytes(b"")
    assert main(TRAIN.split()) == 0
    assert "Resuming" in capsys.readouterr().out

    (tmp_path / "model/model.pt").unlink()
    assert main(TRAIN.split()) == 1
    assert "lacks model.pt" in capsys.readouterr().err


@patches_worker
def test_run_started_on_a_gpu_resumes_on_the_cpu(tmp_path, forked_trainer, monkeypatch):
    with monkeypatch.context() as patch:
        steps = itertools.count()
        inject_loss_error(patch, lambda _: torch.is_grad_enabled() and next(steps) == 2, OSError())
        assert main(TRAIN.split()) == 1
    (config_path,) = tmp_path.glob("model/**/plan.json")
    format_1_fields = {"device": "cuda", "precision": "fp16"}
    config_path.write_text(json.dumps(json.loads(config_path.read_text()) | format_1_fields))

    assert main(f"{TRAIN} device=cpu".split()) == 0

    assert "--cpu" in forked_trainer[-1]
    assert "--fp16" not in forked_trainer[-1]


@pytest.mark.parametrize(
    ("is_available", "cause"), [(True, "no kernels for the Tesla V100"), (False, "too old")]
)
def test_unusable_gpu_is_rejected_before_any_output(
    is_available, cause, tmp_path, monkeypatch, capsys
):
    mock_gpu(monkeypatch, (7, 0), "sm_75 sm_80 sm_120 compute_120", is_available)
    assert main(TRAIN.split()) == 1
    error = capsys.readouterr().err
    assert cause in error
    assert "install torch 2.10.0" in error
    assert not (tmp_path / "model").exists()
    assert select_device("cpu") == "cpu"


def test_torch_before_2_10_is_rejected(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.9.1+cu126"))
    with pytest.raises(SmartStartError, match=r"torch==2\.10\.0"):
        load_checkpoint("any.pt")
    assert main(TRAIN.split()) == 1
    assert "lets a checkpoint run code" in capsys.readouterr().err
    assert not (tmp_path / "model").exists()
