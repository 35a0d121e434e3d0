"""Replaying a step of fixed shapes as a CUDA graph, which costs one launch instead of hundreds.

A step is a function that reads and replaces the tensor attributes of some objects, its owners. It
must keep their shapes, and must not read any tensor on the host.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

StepFunction = Callable[[], None]
# Records a function that modifies the given tensors in place, without running it.
CaptureFunction = Callable[[Callable[[Sequence[Tensor]], None], Sequence[Tensor]], StepFunction]

_MAX_GRAPH_COUNT = 256
_MAX_STATE_BYTES = 2**31  # of all cached graphs; a V100 has 16 GiB


def round_up_to_bucket(size: int, min_size: int = 1) -> int:
    """The next power of two, so that few shapes occur."""
    return max(1 << (size - 1).bit_length(), min_size)


class CudaGraphCapture:
    """A `CaptureFunction`. Its graphs never run concurrently, so they share scratch memory."""

    def __init__(self) -> None:
        self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        self._first_graph: torch.cuda.CUDAGraph | None = None  # a pool ends with its last graph

    def __call__(
        self, run_step: Callable[[Sequence[Tensor]], None], tensors: Sequence[Tensor]
    ) -> StepFunction:
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            run_step([tensor.clone() for tensor in tensors])  # libraries initialize on first use
            # `torch.cuda.graph` would also collect garbage and empty the allocator's cache.
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                run_step(tensors)
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(self._stream)
        self._first_graph = self._first_graph or graph
        return graph.replay


class _Graph(NamedTuple):
    tensors: list[Tensor]  # the only ones that it reads and writes, besides weights
    replay: StepFunction


class GraphCache:
    """The most recently used graphs, within a bound on their number and their tensors' size."""

    def __init__(self, capture: CaptureFunction) -> None:
        self._capture, self._graphs = capture, OrderedDict[Hashable, _Graph]()

    def bind_step(
        self, key: Hashable, step: StepFunction, owners: Sequence[object]
    ) -> StepFunction:
        """A function equal to `step`, until other code replaces one of the owners' tensors.

        `key` must cover everything that `step` depends on, other than those tensors.
        """
        slots = [
            (vars(owner), name)
            for owner in owners
            for name, value in vars(owner).items()
            if isinstance(value, Tensor)
        ]
        current_tensors = [attributes[name] for attributes, name in slots]

        def assign_tensors(tensors: Sequence[Tensor]) -> None:
            for (attributes, name), tensor in zip(slots, tensors, strict=True):
                attributes[name] = tensor

        def run_step_in_place(tensors: Sequence[Tensor]) -> None:
            assign_tensors(tensors)
            step()
            _copy_changed_tensors(tensors, [attributes[name] for attributes, name in slots])

        key = key, *((tensor.shape, tensor.dtype) for tensor in current_tensors)
        if graph := self._graphs.get(key):
            self._graphs.move_to_end(key)
            _copy_changed_tensors(graph.tensors, current_tensors)
        else:
            tensors = [t.clone(memory_format=torch.contiguous_format) for t in current_tensors]
            graph = self._graphs[key] = _Graph(tensors, self._capture(run_step_in_place, tensors))
            self._evict_graphs()
        assign_tensors(graph.tensors)
        return graph.replay

    def _evict_graphs(self) -> None:
        def count_bytes() -> int:
            return sum(tensor.nbytes for graph in self._graphs.values() for tensor in graph.tensors)

        while len(self._graphs) > _MAX_GRAPH_COUNT or (
            len(self._graphs) > 1 and count_bytes() > _MAX_STATE_BYTES
        ):
            self._graphs.popitem(last=False)


def build_graph_cache(device: torch.device) -> GraphCache | None:
    return GraphCache(CudaGraphCapture()) if device.type == "cuda" else None


def _copy_changed_tensors(destinations: Sequence[Tensor], origins: Sequence[Tensor]) -> None:
    for destination, origin in zip(destinations, origins, strict=True):
        if origin is not destination:
            destination.copy_(origin)
