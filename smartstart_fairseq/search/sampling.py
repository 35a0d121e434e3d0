"""Sampling the next token, optionally from the top k or the top p (nucleus)."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Sampling:
    """As in fairseq, `top_p` takes precedence over `top_k`, and a value <= 0 disables either."""

    top_k: int = -1
    top_p: float = -1.0

    def sample_tokens(self, log_probs: Tensor) -> Tensor:
        """[..., V] -> [...]. Banned tokens are at -inf, and the rest need not sum to 1."""
        if self.top_p > 0:
            log_probs, tokens = log_probs.sort(descending=True)
            probs = log_probs.softmax(-1)
            log_probs = log_probs.masked_fill(probs.cumsum(-1) - probs >= self.top_p, -torch.inf)
        elif self.top_k > 0:
            log_probs, tokens = log_probs.topk(min(self.top_k, log_probs.size(-1)))
        else:
            return _sample_indices(log_probs)
        return tokens.gather(-1, _sample_indices(log_probs)[..., None])[..., 0]


def _sample_indices(log_probs: Tensor) -> Tensor:
    """By the inverse of the cumulative distribution, which needs one random number for a row."""
    cumulative = log_probs.softmax(-1).cumsum(-1, dtype=torch.float64)
    thresholds = torch.rand_like(cumulative[..., -1:]) * cumulative[..., -1:]
    indices = torch.searchsorted(cumulative, thresholds, right=True)[..., 0]
    return indices.clamp_(max=log_probs.size(-1) - 1)  # a row without any valid token is NaN
