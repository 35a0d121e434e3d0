"""The bucketed, captured training pass against the ordinary one."""

import random

import pytest
import torch
from fairseq.optim import FairseqOptimizer
from support.graphs import capture_first_call
from support.models import (
    VARIANTS,
    make_criterion,
    make_model,
    make_sample,
    make_task,
    move_sample,
)
from torch.utils._python_dispatch import TorchDispatchMode

from smartstart_fairseq.method.batch import Batch, pad_to_bucket
from smartstart_fairseq.modules import cuda_graphs

SYSTEMS = {
    "l2r": ("l2r", {}),
    "r2l, two passes": ("r2l", {"agreement": 1.0}),
    "soft": ("smart", {"start_samples": 4}),
    "soft, sampled": ("smart", {"start_samples": 4, "start_gradient": "sampled"}),
    "hard": ("smart", {"start_weighting": "hard"}),
    "anchored": ("smart", {"start_weighting": "anchored", "start_samples": 2, "agreement": 2.0}),
    "steerable": ("steerable", {"rotation_share": 0.5, "hint_share": 0.5}),
    "two views": ("steerable", {"rotation_share": 0.5, "agreement": 1.0, "word_dropout": 1e-12}),
}
# The first two share a bucket, so the second is a replay.
TARGET_LENGTHS = [(7, 1, 3, 0, 12, 4, 2, 9, 5), (14, 2, 2, 6, 1, 8, 3, 3, 9, 4), (2, 1)]


class ScalingOptimizer(FairseqOptimizer):
    """As under --fp16, whose scale changes between passes."""

    loss_scale = 1.0

    def backward(self, loss):
        (loss * self.loss_scale).backward()


@pytest.fixture(autouse=True)
def _capture_without_gpu(monkeypatch):
    build_cache = cuda_graphs.build_graph_cache
    monkeypatch.setattr(
        cuda_graphs,
        "build_graph_cache",
        lambda device: build_cache(device) or cuda_graphs.GraphCache(capture_first_call),
    )


def run_updates(task, model, criterion, device):
    """Each update's gradients and logs. An update has three passes and a dummy batch."""
    optimizer, results = ScalingOptimizer(None), []
    for update in range(2):
        model.zero_grad()
        logs = []
        for seed, lengths in enumerate([*TARGET_LENGTHS, (3, 1)]):
            torch.manual_seed(seed)
            optimizer.loss_scale = 2.0**-seed
            sample = move_sample(make_sample(task, lengths, seed + 10 * update), device)
            step = task.train_step(
                sample, model, criterion, optimizer, update, ignore_grad=seed == 3
            )
            logs.append(step[1:])
        results.append((logs, [p.grad.clone() for p in model.parameters() if p.requires_grad]))
    return results


@pytest.mark.parametrize("variant", ["post-norm", "recurrent rotary"])
@pytest.mark.parametrize("system", SYSTEMS)
def test_captured_passes_give_the_same_gradients_and_logs(system, variant, device):
    order, options = SYSTEMS[system]
    tasks = [make_task(order, cuda_graphs=flag) for flag in (True, False)]
    model = make_model(tasks[0], **VARIANTS[variant]).to(device)
    actual, expected = (
        run_updates(task, model, make_criterion(task, label_smoothing=0.1, **options), device)
        for task in tasks
    )
    torch.testing.assert_close(actual, expected, atol=3e-4, rtol=1e-3)
    assert 2 <= len(tasks[0]._gradient_graphs[model]._graphs._graphs) <= 5  # of 8 passes


class OperatorRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result.is_meta:
            self.calls.append((operator, result.shape))
        return result


@pytest.mark.parametrize("system", SYSTEMS)
def test_pass_reads_no_tensor_and_is_the_same_for_a_whole_bucket(system):
    """Meta tensors have no values, so any read or data-dependent shape raises an error."""
    order, options = SYSTEMS[system]
    task = make_task(order)
    model = make_model(task, **VARIANTS["rotary"], dropout=0.1).half().to("meta")
    criterion, traces = make_criterion(task, **options | {"hint_share": 1e-12}), []
    for lengths in TARGET_LENGTHS[:2]:
        sample = move_sample(make_sample(task, lengths), "meta")
        batch = criterion._prepare_batch(criterion._build_batch(sample, True), sample, True)
        batch = pad_to_bucket(batch, task.layout)
        with OperatorRecorder() as recorder:
            torch.autograd.grad(criterion._compute_loss(model, batch)[0], list(model.parameters()))
        traces.append(recorder.calls)
    assert len(traces[0]) > 100
    assert traces[0] == traces[1]


def test_each_replay_draws_new_dropout_masks(device):
    task = make_task("l2r", cuda_graphs=True)
    model, criterion = make_model(task, dropout=0.3).to(device), make_criterion(task)
    sample = move_sample(make_sample(task), device)

    def compute_loss(seed):
        torch.manual_seed(seed)
        return task.train_step(sample, model, criterion, ScalingOptimizer(None), 0)[0].item()

    _, first, second, repeated = map(compute_loss, (0, 1, 2, 1))
    assert first == pytest.approx(repeated)
    assert first != pytest.approx(second, rel=1e-4)


def test_token_limit_gives_few_buckets_with_bounded_padding():
    rng, layout, shapes = random.Random(0), make_task("l2r").layout, set()
    for _ in range(500):
        length = rng.randint(8, 250)
        tokens, lengths = torch.zeros(4096 // length, length), torch.zeros(4096 // length)
        padded = pad_to_bucket(Batch(tokens, tokens, lengths, lengths, lengths), layout).source
        assert tokens.numel() <= padded.numel() <= 1.6 * tokens.numel()
        shapes.add(padded.shape)
    assert len(shapes) < 50


def test_model_without_the_fast_path_trains_without_graphs(caplog):
    task = make_task("l2r", cuda_graphs=True)
    model = make_model(task, **VARIANTS["lightconv"])
    with caplog.at_level("INFO"):
        task.train_step(make_sample(task), model, make_criterion(task), ScalingOptimizer(None), 0)
    assert "this architecture has no fast path" in caplog.text
    assert all(parameter.grad is not None for parameter in model.encoder.layers.parameters())
