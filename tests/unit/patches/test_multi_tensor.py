from types import SimpleNamespace

import pytest
import torch
from fairseq.optim import FP16Optimizer

from smartstart_fairseq.patches import apply_training_patches


@pytest.mark.parametrize("is_flat", [False, True])
@pytest.mark.parametrize("lacks_gradient", [False, True])
def test_fp16_copies_keep_every_value_at_its_index(is_flat, lacks_gradient, device):
    apply_training_patches()
    weights = [torch.randn(s, device=device).half().requires_grad_() for s in ((3, 4), (5,))]
    for weight in weights[lacks_gradient:]:
        weight.grad = torch.randn_like(weight)
    copies = [torch.randn(shape, device=device) for shape in ([17] if is_flat else [(3, 4), 5])]
    for tensor in copies:
        tensor.grad = torch.ones_like(tensor)
    optimizer = SimpleNamespace(
        fp16_params=weights,
        fp32_params={copies[0].device.index: copies[0]} if is_flat else copies,
        has_flat_params=is_flat,
        scaler=None,
        _needs_sync=True,
    )

    def flatten_tensors(tensors):
        return torch.cat([tensor.flatten() for tensor in tensors]).half()

    FP16Optimizer._sync_fp16_grads_to_fp32(optimizer)
    expected = [0 * weight if weight.grad is None else weight.grad for weight in weights]
    assert flatten_tensors(tensor.grad for tensor in copies).equal(flatten_tensors(expected))
    FP16Optimizer._sync_fp32_params_to_fp16(optimizer)
    assert flatten_tensors(weights).equal(flatten_tensors(copies))
    FP16Optimizer.zero_grad(optimizer)
    assert not flatten_tensors(tensor.grad for tensor in copies).any()
    assert [weight.grad for weight in weights] == [None, None]
