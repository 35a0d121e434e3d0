"""Patches for where fairseq's trainer assumes a usable GPU, connected ranks or even batches."""

import functools
import os
from typing import Any

import torch
from fairseq.models import distributed_fairseq_model
from fairseq.trainer import Trainer
from torch import nn

from ..errors import SmartStartError
from ..modules.cuda_support import check_cuda_kernels
from .task_hooks import uses_smartstart_task


def patch_trainer_init() -> None:
    """Refuse a GPU without kernels, and torchrun processes that would each train alone."""
    original = Trainer.__init__

    @functools.wraps(original)
    def initialize_trainer(trainer: Trainer, cfg: Any, *args: Any, **kwargs: Any) -> None:
        if torch.cuda.is_available() and not cfg.common.cpu:
            check_cuda_kernels()
        if getattr(cfg.optimizer, "_name", None) == "muon":
            cfg.common.fp16_no_flatten_grads = True  # Muon needs each matrix's shape
        original(trainer, cfg, *args, **kwargs)
        is_launched = uses_smartstart_task(trainer) and torch.distributed.is_torchelastic_launched()
        rank_count = int(os.environ.get("WORLD_SIZE", "1")) if is_launched else 1
        if rank_count > 1 and not torch.distributed.is_initialized():
            raise SmartStartError(
                f"torchrun started {rank_count} processes, but the world size is 1: pass "
                f"--distributed-world-size {rank_count}, or print a recipe's commands with "
                f"--devices {rank_count}"
            )

    Trainer.__init__ = initialize_trainer


def patch_cpu_ddp() -> None:
    """For --ddp-backend pytorch_ddp, fairseq passes a GPU id even if the model is on the CPU."""

    class DistributedDataParallel(nn.parallel.DistributedDataParallel):
        def __init__(self, module: nn.Module, **options: Any) -> None:
            if next(module.parameters()).is_cpu:
                options.update(device_ids=None, output_device=None)
            super().__init__(module, **options)

    distributed_fairseq_model.DistributedDataParallel = DistributedDataParallel


def patch_dummy_batch_order() -> None:
    """Run a rank's dummy batches first; the task gives them a sample size of 0.

    If a rank's last batch is a dummy, fairseq zeroes its whole sample size but keeps its gradient.
    """
    original = Trainer.train_step

    @functools.wraps(original)
    def train_step(trainer: Trainer, samples: list[Any], *args: Any, **kwargs: Any) -> Any:
        samples = sorted(samples, key=bool) if uses_smartstart_task(trainer) else samples
        return original(trainer, samples, *args, **kwargs)

    Trainer.train_step = train_step
