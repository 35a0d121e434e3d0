"""fairseq's --fp16. Without a GPU, its optimizer and loss scaler still run, on the CPU."""

import pytest
import torch
from support.commands import load_weights, parse_json_logs
from support.copy_task import TRAIN_COMMAND, to_default_method
from support.forks import run_forked
from support.graphs import capture_first_call

from smartstart_fairseq.checkpoint_io import load_checkpoint
from smartstart_fairseq.modules import cuda_graphs


def simulate_gpu():
    cuda_graphs.build_graph_cache = lambda _: cuda_graphs.GraphCache(capture_first_call)
    torch.Tensor.cuda = lambda tensor: tensor  # fairseq calls it after an overflow


@pytest.mark.parametrize("flags", ["", "--cuda-graphs"])
def test_fp16_skips_overflowing_updates_and_then_matches_fp32(flags, device, training_directory):
    # One batch per epoch, so that a skipped batch is also the next one.
    options = "--train-subset test --max-tokens 999 --required-batch-size-multiple 1 --max-update 3"
    is_cpu = device == "cpu"
    base = (
        f"{TRAIN_COMMAND} --fp16-no-flatten-grads"
        if is_cpu
        else TRAIN_COMMAND.removesuffix(" --cpu")
    )
    command = (
        f"{base} {options} --log-interval 1 --start-weighting uniform --label-smoothing 0.1 "
        "--disable-validation --save-interval 99 --distributed-world-size 1"
    )
    fp16_output = run_forked(
        f"{command} {flags} --fp16 --fp16-init-scale {2**16} --save-dir fp16",
        training_directory,
        setup_fn=simulate_gpu if is_cpu else None,
    )
    fp32_output = run_forked(f"{command} --save-dir fp32", training_directory)

    assert "gradient overflow detected" in fp16_output
    logs = [parse_json_logs(output, "train_inner") for output in (fp16_output, fp32_output)]
    assert len(logs[0]) == 3
    for actual, expected in zip(*logs, strict=True):
        assert float(actual["loss_scale"]) < 2**16
        for metric in ("loss", "gnorm"):
            assert float(actual[metric]) == pytest.approx(float(expected[metric]), rel=0.01)
    weights = load_weights(training_directory / "fp16/checkpoint_last.pt")
    assert all(tensor.isfinite().all() for tensor in weights.values())


def test_resuming_across_fp16_and_fp32_preserves_the_optimizer_state(device, training_directory):
    fp32 = (
        f"{TRAIN_COMMAND} --disable-validation --start-weighting uniform --adam-eps 1e-4 "
        "--distributed-world-size 1"
    )
    fp16 = f"{fp32} --fp16 --fp16-init-scale 1"
    fp16 = fp16.replace(" --cpu", "") if device == "cuda" else f"{fp16} --fp16-no-flatten-grads"
    run_forked(f"{fp32} --max-update 9 --save-dir fp32", training_directory)

    for command, update_count in ((fp16, 3), (fp32, 6), (fp16, 9)):
        run_forked(f"{command} --max-update {update_count} --save-dir mixed", training_directory)

    def load_second_moments(name):
        checkpoint = load_checkpoint(training_directory / name / "checkpoint_last.pt")
        state = checkpoint["last_optimizer_state"]["state"]
        assert {int(entry["step"]) for entry in state.values()} == {9}
        return torch.cat([state[index]["exp_avg_sq"].flatten() for index in sorted(state)])

    actual, expected = map(load_second_moments, ("mixed", "fp32"))
    assert (actual - expected).norm() < 0.02 * expected.norm()


def test_muon_keeps_its_state_across_fp16_and_fp32(device, training_directory):
    fp32 = f"{to_default_method(TRAIN_COMMAND)} --disable-validation --distributed-world-size 1"
    fp32 = fp32.replace(" --cpu", "") if device == "cuda" else fp32
    fp16 = f"{fp32} --fp16 --fp16-init-scale 1"
    run_forked(f"{fp32} --max-update 6 --save-dir fp32", training_directory)
    for command, update_count in ((fp16, 3), (fp32, 6)):
        run_forked(f"{command} --max-update {update_count} --save-dir mixed", training_directory)

    def load_momenta(name):
        checkpoint = load_checkpoint(training_directory / name / "checkpoint_last.pt")
        states = dict(sorted(checkpoint["last_optimizer_state"]["state"].items())).values()
        return torch.cat([s["momentum_buffer"].flatten() for s in states if "momentum_buffer" in s])

    actual, expected = map(load_momenta, ("mixed", "fp32"))
    assert (actual - expected).norm() < 0.03 * expected.norm()
