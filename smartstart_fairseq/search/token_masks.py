"""Banning and forcing tokens in one step's log-probabilities."""

import torch
from torch import Tensor

from ..modules.packing import Packing


class StepScores:
    """The log-probabilities of the N rows that a step computed, addressed as [B, G].

    A `row_mask` broadcasts to [B, G]. Only `ban_token` and `ban_tokens` never wait for the device.
    """

    def __init__(self, log_probs: Tensor, shape: torch.Size, packing: Packing | None) -> None:
        """log_probs: [N, V], which is modified. Without `packing`, N is B * G."""
        self.log_probs, self._shape, self._packing = log_probs, shape, packing

    def pack(self, values: Tensor) -> Tensor:
        """[B, G or 1, ...] -> [N, ...]."""
        values = values.expand(*self._shape, *values.shape[2:])
        return self._packing.pack(values) if self._packing else values.flatten(0, 1)

    def unpack(self, values: Tensor) -> Tensor:
        """[N, ...] -> [B, G, ...], with zeros in the rows that were left out."""
        return self._packing.unpack(values) if self._packing else values.unflatten(0, self._shape)

    def get_log_probs(self, tokens: Tensor) -> Tensor:
        """[B, G or 1, K] -> [B, G, K]."""
        return self.unpack(self.log_probs.gather(1, self.pack(tokens)))

    def ban_token(self, token_id: int, row_mask: Tensor) -> None:
        self.log_probs[:, token_id].masked_fill_(self.pack(row_mask), -torch.inf)

    def ban_tokens(self, tokens: Tensor) -> None:
        """tokens: [B, G, K]."""
        self.log_probs.scatter_(1, self.pack(tokens), -torch.inf)

    def ban_token_class(self, token_mask: Tensor, row_mask: Tensor) -> None:
        """token_mask: [V]."""
        rows = self.pack(row_mask).nonzero()[:, 0]
        self.log_probs[rows] = self.log_probs[rows].masked_fill_(token_mask, -torch.inf)

    def force_tokens(
        self, tokens: Tensor | int, row_mask: Tensor, log_probs: Tensor | None = None
    ) -> None:
        """Ban all but one token in each row. It keeps its score, or gets that of `log_probs`.

        tokens, log_probs: [B, G or 1].
        """
        rows = self.pack(row_mask).nonzero()[:, 0]
        columns = tokens if isinstance(tokens, int) else self.pack(tokens)[rows]
        kept = self.log_probs[rows, columns] if log_probs is None else self.pack(log_probs)[rows]
        self.log_probs[rows] = -torch.inf
        self.log_probs[rows, columns] = kept
