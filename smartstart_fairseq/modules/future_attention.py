"""The term of SB-NMT's self-attention that reads the stream of the other direction.

A sentence's G rows are G / 2 left-to-right ones and then G / 2 right-to-left ones. Each row's
partner has the same index in the other half.
"""

from typing import NamedTuple

from torch import Tensor

from .kernels import apply_dropout

DEFAULT_FUTURE_WEIGHT = 0.1
FUTURE_DROPOUT = 0.3


def select_partners(rows: Tensor, dim: int) -> Tensor:
    """Replace each row along `dim` by its partner."""
    return rows.roll(rows.size(dim) // 2, dim)


class FutureFusion(NamedTuple):
    weight: Tensor  # a scalar
    dropout_rate: float

    def __call__(self, history: Tensor, future: Tensor) -> Tensor:
        """The outputs of attention to a row's own keys and to its partner's, of one shape."""
        return history + self.weight * apply_dropout(future, self.dropout_rate).tanh()
