"""`--optimizer muon`: Muon (Jordan et al., 2024) for the layers' matrices, and AdamW for the rest.

torch's own Muon orthogonalizes one matrix at a time, and in bf16, which a V100 and most CPUs lack.
"""

# No postponed annotations here: fairseq reads the dataclass's types to build its flags.
import ast
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, List  # noqa: UP035

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer, register_optimizer
from omegaconf import II
from torch import Tensor, nn
from torch.optim.adamw import adamw

from .. import limits
from ..errors import SmartStartError
from ..modules.onednn import has_fast_bf16

_MATRIX_GROUP = "layer_matrix"
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # Jordan et al.'s quintic
_NEWTON_SCHULZ_STEPS = 5
_UPDATE_RMS = 0.2  # about AdamW's, so that both take one learning rate (Liu et al., 2025)


def mark_layer_matrices(layers: Iterable[nn.Module]) -> None:
    """Select the weights for Muon. --fp16 keeps `param_group` on its fp32 copies."""
    for layer in layers:
        for module in layer.modules():
            if isinstance(module, nn.Linear):
                vars(module.weight)["param_group"] = _MATRIX_GROUP


def _get_matmul_dtype(matrices: Tensor) -> torch.dtype:
    if matrices.is_cuda:
        return torch.float16  # every entry is of order 1 or less
    return torch.bfloat16 if has_fast_bf16() else torch.float32


def orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Move every singular value close to 1. [M, R, C] with R <= C, in and out."""
    norms = torch.linalg.matrix_norm(matrices, keepdim=True).clamp_(min=1e-20)
    x = (matrices / norms).to(_get_matmul_dtype(matrices))
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT  # [M, R, R]
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.to(matrices.dtype)


def _to_wide_matrix(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.size(0) > matrix.size(1) else matrix


class Muon(torch.optim.Optimizer):
    """It has one parameter group, because fairseq's schedulers and overrides treat all alike."""

    def __init__(self, parameters: Iterable[Tensor], **hyperparameters: Any) -> None:
        """`hyperparameters` are lr, momentum, matrix_decay, betas, eps and weight_decay."""
        super().__init__(parameters, hyperparameters)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        matrices_by_shape, other_parameters = defaultdict(list), []
        for parameter in group["params"]:
            if parameter.grad is None:
                continue
            if getattr(parameter, "param_group", None) == _MATRIX_GROUP:
                matrices_by_shape[tuple(sorted(parameter.shape))].append(parameter)
            else:
                other_parameters.append(parameter)
        for matrices in matrices_by_shape.values():
            self._update_matrices(matrices, group)
        self._update_with_adam(other_parameters, group)

    def _get_states(self, parameters: list[Any], name: str) -> list[Tensor]:
        for parameter in parameters:
            state = self.state[parameter]
            if name == "step":  # torch leaves a loaded one on the CPU
                state[name] = state.get(name, torch.zeros(())).to(parameter.device)
            elif name not in state:
                state[name] = torch.zeros_like(parameter)
        return [self.state[parameter][name] for parameter in parameters]

    def _update_matrices(self, matrices: list[Any], group: dict[str, Any]) -> None:
        """Nesterov momentum, orthogonalized. The matrices are of one shape, up to transposition."""
        gradients = [matrix.grad for matrix in matrices]
        momenta = self._get_states(matrices, "momentum_buffer")
        torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
        directions = torch._foreach_lerp(gradients, momenta, group["momentum"])
        updates = orthogonalize_matrices(torch.stack(list(map(_to_wide_matrix, directions))))
        updates *= group["lr"] * _UPDATE_RMS * updates.size(2) ** 0.5
        torch._foreach_mul_(matrices, 1 - group["lr"] * group["matrix_decay"])
        torch._foreach_sub_(list(map(_to_wide_matrix, matrices)), updates.unbind())

    def _update_with_adam(self, parameters: list[Any], group: dict[str, Any]) -> None:
        adamw(
            parameters,
            [parameter.grad for parameter in parameters],
            self._get_states(parameters, "exp_avg"),
            self._get_states(parameters, "exp_avg_sq"),
            [],
            self._get_states(parameters, "step"),
            fused=True,
            amsgrad=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=group["eps"],
            maximize=False,
        )


@dataclass
class MuonConfig(FairseqDataclass):
    muon_momentum: float = field(default=0.9, metadata={"help": "Nesterov momentum of Muon"})
    muon_weight_decay: float = field(
        default=0.1, metadata={"help": "decoupled weight decay of the layers' matrices"}
    )
    adam_betas: str = field(
        default="(0.9, 0.98)", metadata={"help": "betas of Adam, for embeddings, norms and biases"}
    )
    adam_eps: float = field(default=1e-8, metadata={"help": "epsilon of Adam"})
    weight_decay: float = field(default=0.0, metadata={"help": "decoupled weight decay of Adam"})
    lr: List[float] = II("optimization.lr")  # noqa: RUF009, UP006


@register_optimizer("muon", dataclass=MuonConfig)
class FairseqMuon(FairseqOptimizer):
    def __init__(self, cfg: MuonConfig, parameters: list[Tensor]) -> None:
        super().__init__(cfg)
        limits.PROBABILITY.check_value("--muon-momentum", cfg.muon_momentum)
        if _MATRIX_GROUP not in (getattr(p, "param_group", None) for p in parameters):
            raise SmartStartError("--optimizer muon needs --task smartstart")
        self._optimizer = Muon(parameters, **self.optimizer_config)

    @property
    def optimizer_config(self) -> dict[str, Any]:
        """fairseq applies it over a checkpoint's values, so the flags win when a run resumes."""
        cfg = self.cfg
        return {
            "lr": cfg.lr[0],
            "momentum": cfg.muon_momentum,
            "matrix_decay": cfg.muon_weight_decay,
            "betas": ast.literal_eval(cfg.adam_betas),
            "eps": cfg.adam_eps,
            "weight_decay": cfg.weight_decay,
        }
