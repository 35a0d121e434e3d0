"""Linear layers for decoding, whose weights are prepacked or quantized once."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from . import onednn
from .linear import MIN_ONEDNN_WORK, Linear, is_cpu_fp32

# "fp32" means the weights' own dtype, which is fp16 under fairseq's --fp16.
MatmulPrecision = Literal["fp32", "bf16", "int8"]

_INT8_MAX = 127


def get_compute_dtype(weight: Tensor, precision: MatmulPrecision) -> torch.dtype:
    """The dtype of every operation that is not an int8 product."""
    is_bf16 = precision == "bf16" or (precision == "int8" and onednn.has_fast_bf16())
    return torch.bfloat16 if is_bf16 else weight.dtype


def build_inference_linear(
    weight: Tensor, bias: Tensor | None, precision: MatmulPrecision
) -> Linear:
    """A linear layer without gradient, which takes any floating dtype. weight: [out, in]."""
    weight, bias = weight.detach(), None if bias is None else bias.detach()
    dtype = get_compute_dtype(weight, precision)
    can_prepack = is_cpu_fp32(weight) and onednn.supports_linear()
    if not can_prepack or (precision == "fp32" and onednn.is_intel_cpu()):
        return _build_torch_linear(weight, bias, dtype)

    if precision == "int8":
        large_linear = _build_quantized_linear(weight, bias)
    elif precision == "bf16" and not onednn.has_fast_bf16():
        large_linear = _build_torch_linear(weight, bias, dtype)
    else:
        large_linear = _build_prepacked_linear(weight, bias, dtype)
    small_linear = _build_torch_linear(weight, bias, torch.float32)
    min_row_count = MIN_ONEDNN_WORK / weight.numel()
    return lambda x: small_linear(x) if x.shape[0] < min_row_count else large_linear(x)


def _build_torch_linear(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Linear:
    weight, bias = weight.to(dtype), None if bias is None else bias.to(dtype)
    return lambda x: functional.linear(x.to(dtype), weight, bias)


def _build_prepacked_linear(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Linear:
    packed_weight = onednn.pack_weight(weight.to(dtype))
    bias = None if bias is None else bias.to(dtype)
    return lambda x: onednn.apply_linear(x.to(dtype), packed_weight, bias)


def _compute_row_scales(x: Tensor, max_integer: int) -> Tensor:
    """[N, C] -> [N, 1]."""
    return x.abs().amax(1, keepdim=True).clamp_(min=1e-20).div_(max_integer)


def _build_quantized_linear(weight: Tensor, bias: Tensor | None) -> Linear:
    """Each row of the weight and of the input has its own scale, so no calibration is needed."""
    # Without VNNI, pairs of products are summed in 16 bits, which 8-bit weights would overflow.
    max_weight = _INT8_MAX if onednn.has_fast_int8() else _INT8_MAX // 2
    weight_scales = _compute_row_scales(weight, max_weight)
    quantized_weight = (weight / weight_scales).round().to(torch.int8)
    int8_linear = onednn.build_int8_linear(quantized_weight, weight_scales[:, 0])

    def apply_quantized_linear(x: Tensor) -> Tensor:
        x = x.float()
        scales = _compute_row_scales(x, _INT8_MAX)
        # Adding a half makes the cast round to nearest.
        quantized = (x * scales.reciprocal()).add_(onednn.UINT8_ZERO_POINT + 0.5).to(torch.uint8)
        y = int8_linear(quantized)
        return y.mul_(scales) if bias is None else torch.addcmul(bias, y, scales, out=y)

    return apply_quantized_linear
