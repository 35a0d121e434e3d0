"""torch's private oneDNN operators, each probed once, since any torch release may change them."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

UINT8_ZERO_POINT = 128


def apply_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """x @ weight.T + bias. `weight` may come from `pack_weight`."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def pack_weight(weight: Tensor) -> Tensor:
    """Reorder an [out, in] weight into the memory layout of the CPU's kernel."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, None)


def build_int8_linear(weight: Tensor, weight_scales: Tensor) -> Callable[[Tensor], Tensor]:
    """A map from uint8 [N, in], offset by UINT8_ZERO_POINT, to fp32 [N, out].

    weight: int8 [out, in]. weight_scales: [out].
    """
    packed_weight = torch.ops.onednn.qlinear_prepack(weight, None)
    zero_points = torch.zeros(len(weight), dtype=torch.long, device="cpu")
    weight_arguments = (packed_weight, weight_scales.contiguous(), zero_points, None)
    output_arguments: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")
    return lambda x: torch.ops.onednn.qlinear_pointwise.default(
        x, 1.0, UINT8_ZERO_POINT, *weight_arguments, *output_arguments
    )


def _matches_torch_linear(linear: Callable[[Tensor, Tensor], Tensor]) -> bool:
    """Whether `linear(x, weight)` runs on this x86 CPU and gives torch's result."""
    if not (torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()):
        return False
    values = torch.arange(-16, 16, dtype=torch.float32, device="cpu")
    x, weight = values.view(4, 8)[:3], values.view(4, 8)
    try:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            return linear(x, weight).equal(functional.linear(x, weight))
    except (AttributeError, RuntimeError, TypeError):
        return False


@cache
def supports_linear() -> bool:
    return _matches_torch_linear(
        lambda x, weight: apply_linear(x, weight, None)
    ) and _matches_torch_linear(lambda x, weight: apply_linear(x, pack_weight(weight), None))


@cache
def supports_int8() -> bool:
    def apply_int8_linear(x: Tensor, weight: Tensor) -> Tensor:
        linear = build_int8_linear(weight.to(torch.int8), weight.new_ones(len(weight)))
        return linear((x + UINT8_ZERO_POINT).to(torch.uint8))

    return _matches_torch_linear(apply_int8_linear)


@cache
def is_intel_cpu() -> bool:
    """On these, torch's default MKL is faster than oneDNN in fp32. Older torch cannot tell."""
    return hasattr(torch.cpu, "get_capabilities") and "Intel" in torch.cpu.get_capabilities().get(
        "cpu_name", ""
    )


def has_fast_bf16() -> bool:
    """Without AVX-512 BF16 a CPU emulates bf16, which is slower than fp32."""
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)() and supports_linear()


def has_fast_int8() -> bool:
    return getattr(torch.cpu, "_is_vnni_supported", bool)() and supports_int8()
