"""fairseq's training step under --cuda-graphs."""

import logging
from typing import Any

import torch
from fairseq.optim import AMPOptimizer
from torch.nn.parallel import DistributedDataParallel

from ..modules import cuda_graphs
from ..modules.gradient_graphs import GradientGraphs

logger = logging.getLogger(__name__)


def build_gradient_graphs(model: Any, criterion: Any, optimizer: Any) -> GradientGraphs | None:
    """None if this combination cannot be captured, and on a CPU."""
    graphs = cuda_graphs.build_graph_cache(next(model.parameters()).device)
    if graphs is None:
        return None
    uses_hooks = any(isinstance(module, DistributedDataParallel) for module in model.modules())
    unsupported_conditions = {
        "this architecture has no fast path": not model.uses_fast_path,
        "the criterion or --start-weighting is user-defined": not criterion.supports_capture,
        "several ranks need --ddp-backend legacy_ddp": uses_hooks,
        "--amp is set": isinstance(optimizer, AMPOptimizer),
    }
    if reasons := [reason for reason, applies in unsupported_conditions.items() if applies]:
        logger.info("training runs without CUDA graphs: %s", "; ".join(reasons))
        return None
    return GradientGraphs(model.parameters(), graphs)


def begin_backward_pass(optimizer: Any) -> float:
    """Tell `optimizer` that gradients follow. Returns the factor that it applies to a loss."""
    unit_loss = torch.ones((), requires_grad=True)
    optimizer.backward(unit_loss)
    return float(unit_loss.grad or 0)
