"""Replaying a forward and a backward pass as one CUDA graph."""

from collections.abc import Callable, Iterable
from types import SimpleNamespace

import torch
from torch import Tensor

from .cuda_graphs import GraphCache

# Takes tensors by name. Returns the loss, and a vector of statistics without a gradient.
LossFunction = Callable[[dict[str, Tensor]], tuple[Tensor, Tensor]]


class GradientGraphs:
    """All graphs write to one buffer, so their number does not multiply the gradients' memory."""

    def __init__(self, parameters: Iterable[Tensor], graphs: GraphCache) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._graphs = graphs
        sizes = [parameter.numel() for parameter in self._parameters]
        self._pass_gradient = self._parameters[0].new_zeros(sum(sizes))
        self._total_gradient = torch.zeros_like(self._pass_gradient)
        self._views = list(map(Tensor.view_as, self._total_gradient.split(sizes), self._parameters))

    def accumulate_gradients(
        self,
        compute_loss: LossFunction,
        inputs: dict[str, Tensor],
        loss_scale: float,
        statistic_count: int,
    ) -> Tensor:
        """Add the gradient of `loss_scale` times the loss to `grad`, and return the statistics.

        `compute_loss` runs only for new shapes of `inputs`, so nothing else may change its result.
        """
        device = self._pass_gradient.device
        state = SimpleNamespace(
            **inputs,
            loss_scale=torch.full((), loss_scale, device=device),
            statistics=torch.empty(statistic_count, device=device),
        )

        @torch.enable_grad()
        def run_pass() -> None:
            loss, state.statistics = compute_loss({name: vars(state)[name] for name in inputs})
            gradients = torch.autograd.grad(
                loss * state.loss_scale, self._parameters, materialize_grads=True
            )
            torch.cat([gradient.flatten() for gradient in gradients], out=self._pass_gradient)

        self._graphs.bind_step(tuple(inputs), run_pass, [state])()
        if self._parameters[0].grad is self._views[0]:
            self._total_gradient += self._pass_gradient
        else:  # the optimizer has cleared the gradients
            self._total_gradient.copy_(self._pass_gradient)
            for parameter, view in zip(self._parameters, self._views, strict=True):
                parameter.grad = view
        return state.statistics.clone()  # the next replay overwrites them
