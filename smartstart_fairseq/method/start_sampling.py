"""Sampling start positions.

Random numbers are hashes of (seed, update, sentence id), so a sentence gets the same starts in any
batch, on any rank, and after resuming.
"""

import torch
from torch import Tensor

# SplitMix64's increment and multipliers (Steele, Lea and Flood, 2014), as signed integers.
_INCREMENT = 0x9E3779B97F4A7C15 - 2**64
_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64), (31, 1))
_UNIFORM_BITS = 24  # as many as fp32 represents exactly


def mix_hash(state: Tensor, value: Tensor | int) -> Tensor:
    state = (state + value + 1) * _INCREMENT
    for shift, multiplier in _ROUNDS:
        unsigned_shift = (state >> shift) & (2 ** (64 - shift) - 1)
        state = (state ^ unsigned_shift) * multiplier
    return state


def compute_sentence_seeds(sentence_ids: Tensor, seed: int, update: int) -> Tensor:
    """One random state for each visit of a sentence. [B] -> [B]."""
    return mix_hash(mix_hash(mix_hash(sentence_ids, 0), seed), update)


def sample_starts(
    lengths: Tensor, seeds: Tensor, sample_count: int, max_length: int, anchored: bool = False
) -> tuple[Tensor, Tensor]:
    """Draw `sample_count` distinct k from 1..n for each sentence, or all n if n is smaller.

    lengths, seeds: [B]. `max_length` is at least every length. If `anchored`, the first start is
    always n, which is natural order. An empty target has the single start 0.

    Returns the starts and a mask of the valid ones, which come first. Both are [B, S], with
    S = min(sample_count, max_length).
    """
    candidates = torch.arange(1, max(max_length, 1) + 1, device=lengths.device)
    priority = mix_hash(seeds[:, None], candidates) & (2**62 - 1)  # [B, max_length]
    priority = priority.masked_fill(candidates > lengths[:, None], -1)
    if anchored:
        priority = priority.masked_fill(candidates == lengths[:, None], 2**62)
    starts = priority.topk(min(sample_count, len(candidates))).indices + 1
    row_mask = candidates[: starts.size(1)] <= lengths.clamp(min=1)[:, None]
    return starts.minimum(lengths[:, None]), row_mask


def sample_column(weights: Tensor, seeds: Tensor) -> Tensor:
    """Draw one column index for each row, with probability `weights`. [B, S], [B] -> [B]."""
    uniform = (mix_hash(seeds, 0) & (2**_UNIFORM_BITS - 1)) / 2**_UNIFORM_BITS
    cumulative = weights.cumsum(1)
    return (cumulative <= uniform[:, None] * cumulative[:, -1:]).sum(1)
