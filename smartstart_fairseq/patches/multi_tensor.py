"""Patches that replace fairseq's loops over parameters by multi-tensor operations.

On a GPU each iteration launches a kernel, where a captured pass has one launch in all.
"""

import functools
from typing import Any

import torch
from fairseq.optim import FairseqOptimizer, FP16Optimizer
from torch import Tensor


def _get_fp32_views(optimizer: FP16Optimizer) -> tuple[list[Tensor], list[Tensor]]:
    """The fp32 weights and their gradients, in the shapes of the fp16 parameters."""
    if not optimizer.has_flat_params:
        return optimizer.fp32_params, [parameter.grad for parameter in optimizer.fp32_params]
    if "_fp32_views" not in vars(optimizer):
        (flat,), parameters = optimizer.fp32_params.values(), optimizer.fp16_params
        sizes = [parameter.numel() for parameter in parameters]
        optimizer._fp32_views = tuple(
            list(map(Tensor.view_as, tensor.split(sizes), parameters))
            for tensor in (flat.data, flat.grad)
        )
    return optimizer._fp32_views


def _has_one_device(optimizer: FP16Optimizer) -> bool:
    return not optimizer.has_flat_params or len(optimizer.fp32_params) == 1


def patch_fp16_copies() -> None:
    copy_gradients = FP16Optimizer._sync_fp16_grads_to_fp32
    copy_weights = FP16Optimizer._sync_fp32_params_to_fp16

    @torch.no_grad()
    def sync_gradients(optimizer: FP16Optimizer) -> None:
        if optimizer._needs_sync and _has_one_device(optimizer):
            gradients = [parameter.grad for parameter in optimizer.fp16_params]
            if not any(gradient is None for gradient in gradients):
                torch._foreach_copy_(_get_fp32_views(optimizer)[1], gradients)
                optimizer._needs_sync = False
        copy_gradients(optimizer)

    @torch.no_grad()
    def sync_weights(optimizer: FP16Optimizer) -> None:
        if _has_one_device(optimizer):
            torch._foreach_copy_(optimizer.fp16_params, _get_fp32_views(optimizer)[0])
        else:
            copy_weights(optimizer)

    FP16Optimizer._sync_fp16_grads_to_fp32 = sync_gradients
    FP16Optimizer._sync_fp32_params_to_fp16 = sync_weights


def patch_gradient_clearing() -> None:
    original = FP16Optimizer.zero_grad

    @functools.wraps(original)
    def clear_gradients(optimizer: FP16Optimizer) -> None:
        if optimizer.has_flat_params:
            return original(optimizer)
        torch._foreach_zero_(_get_fp32_views(optimizer)[1])
        fp32_parameters, optimizer.fp32_params = optimizer.fp32_params, []  # already zeroed
        try:
            return original(optimizer)
        finally:
            optimizer.fp32_params = fp32_parameters

    FP16Optimizer.zero_grad = clear_gradients


def patch_gradient_scaling() -> None:
    original = FairseqOptimizer.multiply_grads

    @functools.wraps(original)
    def multiply_gradients(optimizer: FairseqOptimizer, factor: Any) -> None:
        gradients = [parameter.grad for parameter in optimizer.params if parameter.grad is not None]
        if len({gradient.device for gradient in gradients}) != 1:
            return original(optimizer, factor)
        factor = factor.to(gradients[0].device) if torch.is_tensor(factor) else factor
        return torch._foreach_mul_(gradients, factor)

    FairseqOptimizer.multiply_grads = multiply_gradients
