"""Selecting the device, and the fastest precision that is safe on it."""

import logging
from typing import Literal, NamedTuple, get_args

import torch

from ..checkpoint_io import check_torch_version
from ..errors import SmartStartError
from ..modules.cuda_support import check_cuda_kernels, find_driver_problem
from ..modules.onednn import has_fast_bf16, has_fast_int8, is_intel_cpu, supports_int8
from .model_presets import ModelConfig

Device = Literal["cpu", "cuda"]
TrainingPrecision = Literal["fp32", "fp16", "bf16"]
Precision = Literal[TrainingPrecision, "int8"]

_MIN_TENSOR_CORE_CAPABILITY = (7, 0)  # the V100
_MIN_INT8_WIDTH = 256  # in a narrower model, quantizing the inputs costs more than it saves


def select_device(requested: Device | None, allow_fallback: bool = False) -> Device:
    """`requested`, or else a GPU if there is one.

    A GPU that torch cannot use is an error. With `allow_fallback` and no request, a GPU that torch
    cannot initialize gives a warning and the CPU.
    """
    if requested not in (None, *get_args(Device)):
        raise SmartStartError(f"the device must be cpu or cuda, not {requested!r}")
    if requested == "cpu":
        return "cpu"
    if torch.cuda.is_available():
        check_cuda_kernels()
        return "cuda"
    problem = find_driver_problem()
    if requested == "cuda":
        raise SmartStartError(
            problem or f"device is cuda, but torch {torch.__version__} has no GPU"
        )
    if problem and not allow_fallback:
        raise SmartStartError(f"{problem}. To train without it, set device=cpu")
    if problem:
        logging.getLogger(__name__).warning("%s. Using the CPU", problem)
    return "cpu"


class Hardware(NamedTuple):
    """What a job trains on. It is detected again whenever the job resumes."""

    device: Device
    precision: TrainingPrecision
    rank_count: int
    gpu_bytes: int | None = None  # the smallest memory of the GPUs, if they are this machine's

    @classmethod
    def detect(
        cls, device: Device | None, precision: TrainingPrecision | None, rank_count: int | None
    ) -> "Hardware":
        """Detect this machine's hardware. Each argument is a setting, or None for its default."""
        check_torch_version()
        device = select_device(device)
        gpu_count = torch.cuda.device_count() if device == "cuda" else 0
        if rank_count and 0 < gpu_count < rank_count:
            raise SmartStartError(f"ranks={rank_count}, but only {gpu_count} GPU(s) are visible")
        precision = select_training_precision(precision, device)
        sizes = [torch.cuda.get_device_properties(i).total_memory for i in range(gpu_count)]
        return cls(device, precision, rank_count or gpu_count or 1, min(sizes, default=None))

    @property
    def threads_per_rank(self) -> int:
        return max(torch.get_num_threads() // self.rank_count, 1)

    def __str__(self) -> str:
        if self.device == "cuda":
            return f"{self.rank_count} \N{MULTIPLICATION SIGN} {torch.cuda.get_device_name()}"
        ranks = f"{self.rank_count} ranks of " if self.rank_count > 1 else ""
        return f"CPU, {ranks}{self.threads_per_rank} thread(s)"


def select_training_precision(
    requested: TrainingPrecision | None, device: Device
) -> TrainingPrecision:
    if requested == "fp16" and device == "cpu":
        raise SmartStartError("precision fp16 needs a GPU; on a CPU choose bf16 or fp32")
    if requested:
        return requested
    if device == "cuda":
        has_tensor_cores = torch.cuda.get_device_capability() >= _MIN_TENSOR_CORE_CAPABILITY
        return "fp16" if has_tensor_cores else "fp32"
    return "bf16" if has_fast_bf16() else "fp32"


def _is_int8_worthwhile(is_exported: bool) -> bool:
    """Without VNNI, our int8 is slower on Intel processors, and CTranslate2's loses more BLEU."""
    has_avx2 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    gains_without_vnni = has_avx2 and not (is_exported or is_intel_cpu())
    return has_fast_int8() or (gains_without_vnni and supports_int8())


def select_decoding_precision(
    requested: Precision | None, device: Device, model: ModelConfig, is_exported: bool
) -> Precision:
    if requested not in (None, *get_args(Precision)):
        choices = ", ".join(get_args(Precision))
        raise SmartStartError(f"the precision must be one of {choices}, not {requested!r}")
    is_wide = model.architecture == "transformer" and model.width >= _MIN_INT8_WIDTH
    prefers_int8 = device == "cpu" and is_wide and _is_int8_worthwhile(is_exported)
    if requested == "int8" or (requested is None and prefers_int8):
        return "int8"
    if requested is None and device == "cpu" and is_exported:
        return "fp32"  # CTranslate2 has no bf16 on a CPU
    return select_training_precision(requested, device)
