import pytest
import torch
from torch.nn import functional

from smartstart_fairseq.modules import linear, onednn
from smartstart_fairseq.modules.inference_linear import build_inference_linear


@pytest.mark.parametrize("uses_onednn", [False, True])
@pytest.mark.parametrize("zero_share", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(3, 8, 5), (300, 64, 200), (300, 200, 64)])
def test_trainable_and_inference_linear_match_torch(shape, zero_share, uses_onednn, monkeypatch):
    monkeypatch.setattr(linear, "_PREFERS_ONEDNN", uses_onednn)
    monkeypatch.setattr(onednn, "is_intel_cpu", lambda: not uses_onednn)
    row_count, input_width, output_width = shape
    tensors = [
        torch.randn(size).requires_grad_()
        for size in ((row_count, input_width), (output_width, input_width), output_width)
    ]
    x, weight, bias = tensors
    output_gradient = torch.randn(row_count, output_width)
    output_gradient[torch.rand(row_count) < zero_share] = 0
    output_gradient[0, 1:] = 0  # the probed columns are zero, but the row is not
    expected = functional.linear(x, weight, bias)

    actual = linear.build_trainable_linear(weight, bias, torch.float32)(x)

    tolerance = {"atol": 1e-4, "rtol": 1e-4}
    torch.testing.assert_close(actual, expected, **tolerance)
    torch.testing.assert_close(
        torch.autograd.grad(actual, tensors, output_gradient),
        torch.autograd.grad(expected, tensors, output_gradient),
        **tolerance,
    )
    with torch.no_grad():
        torch.testing.assert_close(
            build_inference_linear(weight, bias, "fp32")(x), expected, **tolerance
        )


def test_backward_pass_skips_zero_rows_and_keeps_nan():
    x, weight = torch.randn(4, 8), torch.randn(5, 8, requires_grad=True)
    x[1] = torch.inf  # a product with its zero gradient would be NaN
    output = linear.build_trainable_linear(weight, None, torch.float32)(x)
    output_gradient = torch.zeros(4, 5)
    output_gradient[2, 0] = torch.nan

    (gradient,) = torch.autograd.grad(output, weight, output_gradient)

    assert gradient[0].isnan().all()
    assert not gradient[1:].any()
