"""R-Drop, which users enable with `agreement`: each sentence's first row runs twice.

The two copies differ only in their dropout masks, and each learns from the other's predictions
(`RDropPairs` adds the KL gradient). Under anchored weights the first row is natural order.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import SmartStartError

UNPAIRED = 2**40  # a pair id above every real one


class TokenPairing(NamedTuple):
    pair_ids: Tensor  # [B, G, T]: two tokens share each id below UNPAIRED
    kl_weight: float


def supports_rdrop(weighting: str, gradient: str) -> bool:
    """Under the `smart` order, R-Drop needs natural order to be trained at every visit."""
    return (weighting, gradient) == ("anchored", "exact")


def check_rdrop_support(weighting: str, gradient: str) -> None:
    if not supports_rdrop(weighting, gradient):
        raise SmartStartError(
            "agreement needs anchored weights and the exact gradient, "
            f"not {weighting} weights and the {gradient} gradient"
        )


def duplicate_first_column(columns: Tensor) -> Tensor:
    """[B, G] -> [B, 1 + G]."""
    return torch.cat([columns[:, :1], columns], 1)


def split_first_weight(weights: Tensor) -> Tensor:
    """[B, G] -> [B, 1 + G]. Each copy of the first row gets half its weight."""
    return duplicate_first_column(torch.cat([weights[:, :1] / 2, weights[:, 1:]], 1))
