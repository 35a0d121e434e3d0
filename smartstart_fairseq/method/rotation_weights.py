"""The weights of a sentence's rotations (Eq. 3 and 4 of the paper).

Scores, `row_mask` and the results are all [B, S]. Each sentence's weights sum to 1.
"""

import torch
from torch import Tensor

# A smaller weight vanishes when fp32 adds it to 1, yet its backward pass would cost as much.
_MIN_WEIGHT = 2.0**-24


def compute_uniform_weights(row_mask: Tensor) -> Tensor:
    return row_mask / row_mask.sum(1, keepdim=True)


def compute_anchored_weights(row_mask: Tensor) -> Tensor:
    """Half for the first column, which is natural order. The other rotations share the rest."""
    other_count = row_mask[:, 1:].sum(1, keepdim=True)  # [B, 1]
    unnormalized = torch.cat([other_count.clamp(min=1), row_mask[:, 1:]], 1)
    return unnormalized / unnormalized.sum(1, keepdim=True)


def compute_hard_weights(log_likelihood: Tensor, row_mask: Tensor) -> Tensor:
    """Eq. 3: equal weights for the rotations that are at least as likely as the median."""
    ranked = log_likelihood.masked_fill(~row_mask, -torch.inf).sort(1, descending=True).values
    # No value lies between the middle two, so the upper one selects what their mean would.
    threshold = ranked.gather(1, (row_mask.sum(1, keepdim=True) - 1) // 2)
    # The negated comparison keeps NaN rows: fairseq must see an overflow to skip the update.
    return compute_uniform_weights(row_mask & ~(log_likelihood < threshold))


def compute_soft_weights(scores: Tensor, row_mask: Tensor, temperature: float) -> Tensor:
    """Eq. 4, in which `scores` are sentence BLEU, in points."""
    weights = (scores / temperature).masked_fill(~row_mask, -torch.inf).softmax(1)
    return weights.masked_fill(weights < _MIN_WEIGHT, 0.0)
