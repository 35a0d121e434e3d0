"""Appending target phrases to a source, so that a model expects the phrases that it has to write.

Training draws them from the reference at random, which needs no word alignment.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import torch
from torch import Tensor

from .target_layout import TargetLayout

_MAX_PHRASES = 4
_PHRASE_WORD_COUNTS = (1, 1, 1, 2, 2, 3)  # drawn uniformly

Phrases = Sequence[Sequence[int]]


def append_hints(
    source: Tensor,
    source_lengths: Sequence[int],
    phrase_lists: Sequence[Phrases],
    layout: TargetLayout,
    max_length: int,
) -> tuple[Tensor, list[int]]:
    """Each source, then each of its phrases and a separator. [B, L] -> [B, L'], right-padded.

    A source that would exceed `max_length` gets none. Also returns the new lengths.
    """
    rows = [
        [t for phrase in phrases for t in (*phrase, layout.hint_id)] for phrases in phrase_lists
    ]
    rows = [row * (n + len(row) <= max_length) for n, row in zip(source_lengths, rows, strict=True)]
    lengths = [n + len(row) for n, row in zip(source_lengths, rows, strict=True)]
    if not any(rows):
        return source, lengths
    hints = torch.tensor(list(zip_longest(*rows, fillvalue=layout.pad_id))).T
    tokens = torch.cat([source, hints.to(source.device, non_blocking=True)], 1)
    order = (tokens == layout.pad_id).to(torch.uint8).argsort(dim=1, stable=True)
    return tokens.gather(1, order[:, : max(lengths)]), lengths


@dataclass(frozen=True)
class HintSampler:
    share: float  # of the sentences
    max_source_length: int  # with the hints

    def sample_phrases(
        self, targets: Tensor, lengths: Tensor, is_word_start: Tensor
    ) -> list[Phrases]:
        """Disjoint runs of whole words, in random order. On the host: [B, T], [B], [B, T]."""
        rng = random.Random(int(torch.randint(2**62, ())))  # fairseq seeds torch for each update
        phrase_lists: list[Phrases] = [[] for _ in lengths.tolist()]
        for index, length in enumerate(lengths.tolist()):
            if rng.random() < self.share:
                starts = is_word_start[index, :length].nonzero()[:, 0].tolist()
                tokens = targets[index].tolist()
                ranges = _sample_word_ranges([*starts, length], rng)
                phrase_lists[index] = [tokens[begin:end] for begin, end in ranges]
        return phrase_lists


def _sample_word_ranges(boundaries: list[int], rng: random.Random) -> list[tuple[int, int]]:
    word_count, ranges = len(boundaries) - 1, list[tuple[int, int]]()
    for first in rng.sample(range(word_count), min(rng.randint(1, _MAX_PHRASES), word_count)):
        last = min(first + rng.choice(_PHRASE_WORD_COUNTS), word_count)
        begin, end = boundaries[first], boundaries[last]
        if all(end <= other_begin or other_end <= begin for other_begin, other_end in ranges):
            ranges.append((begin, end))
    return ranges
