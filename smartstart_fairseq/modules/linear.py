"""Linear layers for training, on the fastest library that torch ships for the device and dtype.

On x86, torch sends fp32 products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN is
in the same wheel and uses it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from . import onednn

Linear = Callable[[Tensor], Tensor]  # [N, in] -> [N, out]

# In multiply-adds. Below it, oneDNN's overhead for a call exceeds what it saves.
MIN_ONEDNN_WORK = 2**19
# Otherwise MKL is the faster of the two for weights that are not prepacked.
_PREFERS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and not onednn.is_intel_cpu()
_MIN_ZERO_ROW_SHARE = 0.2  # below it, gathering the other rows costs more than it saves
_PROBE_WIDTH = 32


def is_cpu_fp32(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32


def _should_use_onednn(x: Tensor, output_width: int) -> bool:
    is_large = x.numel() * output_width >= MIN_ONEDNN_WORK
    return _PREFERS_ONEDNN and is_large and is_cpu_fp32(x) and onednn.supports_linear()


def apply_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias, for use where autograd records nothing."""
    if _should_use_onednn(x, weight.size(0)):
        return onednn.apply_linear(x, weight, bias)
    return functional.linear(x, weight, bias)


def compute_weight_gradient(output_gradient: Tensor, x: Tensor) -> Tensor:
    """[N, out], [N, in] -> [out, in]."""
    (token_count, input_width), output_width = x.shape, output_gradient.size(1)
    # oneDNN copies a transposed first operand, and autograd a transposed result: copy the least.
    is_cheaper = (token_count + output_width) * input_width < token_count * output_width
    if is_cheaper and _should_use_onednn(x, output_width):
        return apply_linear(x.T, output_gradient.T).T
    return apply_linear(output_gradient.T, x.T)


def _find_nonzero_rows(gradient: Tensor) -> Tensor | None:
    """Their indices in [N, out], or None if few rows are zero, as a few columns usually show."""
    # On a CPU, `any` is five times slower than a sum of magnitudes.
    zero_row_count = int((gradient[:, -_PROBE_WIDTH:].abs().sum(1) == 0).sum())
    if zero_row_count <= _MIN_ZERO_ROW_SHARE * len(gradient):
        return None
    return gradient.abs().sum(1).nonzero()[:, 0]


class _CpuLinear(torch.autograd.Function):
    """Its backward pass skips the tokens without gradient: those of rotations without weight."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return apply_linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        if (rows := _find_nonzero_rows(gradient)) is None:
            input_gradient = apply_linear(gradient, weight.T)
        else:
            input_gradient = torch.zeros_like(x)
            gradient, x = gradient.index_select(0, rows), x.index_select(0, rows)
            input_gradient.index_copy_(0, rows, apply_linear(gradient, weight.T))
        bias_gradient = gradient.sum(0) if ctx.needs_input_grad[2] else None
        return input_gradient, compute_weight_gradient(gradient, x), bias_gradient


def build_trainable_linear(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Linear:
    """A linear layer that computes in `dtype` and backpropagates to `weight` and `bias`."""
    weight, bias = weight.to(dtype), None if bias is None else bias.to(dtype)
    linear = _CpuLinear.apply if is_cpu_fp32(weight) else functional.linear
    return lambda x: linear(x.to(dtype), weight, bias)
