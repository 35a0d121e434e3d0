import pytest
import torch
from support.application import mock_gpu

from smartstart_fairseq.config import devices
from smartstart_fairseq.config.devices import select_decoding_precision, select_device
from smartstart_fairseq.config.model_presets import ModelConfig


@pytest.mark.parametrize(
    ("capability", "architectures"),
    [((7, 0), "sm_70 sm_80"), ((8, 9), "sm_75 sm_86"), ((12, 0), "sm_90a compute_90")],
)
def test_gpu_with_compatible_kernels_is_selected(capability, architectures, monkeypatch):
    mock_gpu(monkeypatch, capability, architectures)
    assert select_device(None) == "cuda"


def test_fallback_to_the_cpu_logs_a_warning(monkeypatch, caplog):
    mock_gpu(monkeypatch, (7, 0), "", is_available=False)
    assert select_device(None, allow_fallback=True) == "cpu"
    assert "too old for CUDA 13.0" in caplog.text


@pytest.mark.parametrize(
    ("capability", "is_intel", "size", "is_exported", "expected"),
    [
        ("AVX2", False, "medium", False, "int8"),
        ("AVX2", False, "medium", True, "fp32"),
        ("AVX2", False, "small", False, "fp32"),
        ("AVX512", True, "medium", False, "fp32"),
        ("DEFAULT", False, "medium", False, "fp32"),
    ],
)
def test_default_precision_without_vnni(
    capability, is_intel, size, is_exported, expected, monkeypatch
):
    monkeypatch.setattr(devices, "is_intel_cpu", lambda: is_intel)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setattr(devices, "supports_int8", lambda: True)
    for name in ("has_fast_int8", "has_fast_bf16"):
        monkeypatch.setattr(devices, name, lambda: False)
    model = ModelConfig(size=size, layers=1)
    assert select_decoding_precision(None, "cpu", model, is_exported) == expected
