import torch
from torch.nn import functional

from smartstart_fairseq.modules import linear, onednn
from smartstart_fairseq.modules.inference_linear import build_inference_linear


def test_missing_operators_fall_back_to_torch_linear(monkeypatch):
    monkeypatch.setattr(linear, "_PREFERS_ONEDNN", True)
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.setattr(torch.ops, "onednn", object())
    for name in ("supports_linear", "supports_int8"):
        monkeypatch.setattr(onednn, name, getattr(onednn, name).__wrapped__)
    x, weight = torch.randn(300, 64), torch.randn(200, 64)
    for project in (
        build_inference_linear(weight, None, "fp32"),
        linear.build_trainable_linear(weight, None, torch.float32),
    ):
        assert project(x).equal(functional.linear(x, weight))
    assert not onednn.supports_int8()
