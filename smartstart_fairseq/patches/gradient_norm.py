"""Patches to how fairseq computes and checks the gradient norm."""

import functools

import torch
from fairseq import utils
from fairseq.trainer import Trainer

from ..errors import SmartStartError
from .task_hooks import uses_smartstart_task


def patch_gradient_norm_device() -> None:
    """Without apex, fairseq moves the norm to a GPU even under --cpu, and then cannot clip."""

    def compute_total_norm(gradients: list[torch.Tensor]) -> torch.Tensor:
        norms = torch._foreach_norm(gradients, 2, torch.float32)
        device = gradients[0].device
        return torch.norm(torch.stack([norm.to(device) for norm in norms]))

    if not utils.multi_tensor_l2norm_available:  # the flag selects this function and nothing else
        utils.multi_tensor_l2norm_available = True
        utils.multi_tensor_total_norm = compute_total_norm


def patch_gradient_consistency_check() -> None:
    """fairseq raises FloatingPointError for ranks that disagree too, which is not divergence."""
    original = Trainer._check_grad_norms

    @functools.wraps(original)
    def check_grad_norms(trainer: Trainer, grad_norm: torch.Tensor) -> None:
        try:
            original(trainer, grad_norm)
        except FloatingPointError:
            norms = trainer._grad_norm_buf
            if not (uses_smartstart_task(trainer) and norms.isfinite().all()):
                raise
            raise SmartStartError(
                f"the ranks' gradient norms differ ({norms.tolist()}), which suggests a hardware "
                "fault or GPUs of different kinds; the same command resumes training"
            ) from None

    Trainer._check_grad_norms = check_grad_norms
