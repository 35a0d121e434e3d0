"""Capturing a step without a GPU."""

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from smartstart_fairseq.generation import hypothesis_generator
from smartstart_fairseq.modules.cuda_graphs import GraphCache


def capture_by_tracing(run_step, tensors):
    """Like a CUDA graph, a trace fixes every Python value, and fails if a tensor is read."""
    with torch.inference_mode(False), torch.no_grad():
        trace = make_fx(run_step)([tensor.clone() for tensor in tensors])
    return lambda: trace(list(tensors))


def capture_first_call(run_step, tensors):
    """Like a graph, it keeps the Python values of its first batch, and reads only `tensors`."""
    return lambda: run_step(tensors)


def trace_graphs_on_cpu(monkeypatch, device):
    if device == "cpu":
        monkeypatch.setattr(
            hypothesis_generator, "build_graph_cache", lambda _: GraphCache(capture_by_tracing)
        )
