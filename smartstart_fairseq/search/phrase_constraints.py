"""Tracking which required phrases each row of a search has produced, as whole words."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .prefix_constraints import WordBoundaryMasks


class RequiredPhrase(NamedTuple):
    tokens: tuple[int, ...]
    is_ordered: bool = False  # it has to follow the previous ordered phrase of its sentence
    is_exclusive: bool = False  # it may not occur again once it has been met


def _find_predecessors(phrases: Sequence[RequiredPhrase]) -> list[int]:
    """For each phrase, the index of one that has to be met first, or -1.

    Copies of one phrase are chained too, since one occurrence would otherwise meet them all.
    """
    predecessors = []
    last_indices: dict[tuple[int, ...], int] = {}
    for index, phrase in enumerate(phrases):
        key = () if phrase.is_ordered else phrase.tokens
        predecessors.append(last_indices.get(key, -1))
        last_indices[key] = index
    return predecessors


class PhraseTracker:
    """The phrases of a batch, padded to P for each sentence, of up to L tokens.

    A row's state has one integer for each phrase: the number of its tokens that the row ends with.
    At the phrase's length, the phrase is pending: the next token must not extend its last word.
    At its length + 1, the phrase is met.
    """

    def __init__(
        self,
        phrase_lists: Sequence[Sequence[RequiredPhrase]],
        boundaries: WordBoundaryMasks,
    ) -> None:
        self.is_suffix, self._is_prefix = boundaries
        device = self.is_suffix.device
        phrase_count = max(map(len, phrase_lists))
        width = 2 + max(len(phrase.tokens) for phrases in phrase_lists for phrase in phrases)
        padding = RequiredPhrase(())
        padded = [
            [*phrases, *[padding] * (phrase_count - len(phrases))] for phrases in phrase_lists
        ]

        def build_table(get_value: Callable[[RequiredPhrase], object]) -> Tensor:
            rows = [list(map(get_value, phrases)) for phrases in padded]
            return torch.tensor(rows, device=device)[:, None]

        # -1 follows each phrase's tokens. Each table has a broadcast dimension for the rows.
        self._tokens = build_table(lambda p: [*p.tokens, *[-1] * (width - len(p.tokens))])
        self._lengths = build_table(lambda phrase: len(phrase.tokens))  # [B, 1, P]
        self._is_exclusive = build_table(lambda p: p.is_exclusive and len(p.tokens) == 1)
        predecessors = [_find_predecessors(phrases) for phrases in padded]
        self._predecessors = torch.tensor(predecessors, device=device)[:, None]  # [B, 1, P]

    def count_required_steps(self) -> list[int]:
        """For each sentence, the steps that suffice for its phrases, with a gap after each."""
        return (self._lengths + (self._lengths > 0)).sum((1, 2)).tolist()

    def build_initial_state(self) -> Tensor:
        """[B, 1, P]. Padding is met from the start."""
        return (self._lengths == 0).long()

    def select_sentences(self, keep_indices: Tensor) -> None:
        self._tokens, self._lengths = self._tokens[keep_indices], self._lengths[keep_indices]
        self._predecessors = self._predecessors[keep_indices]
        self._is_exclusive = self._is_exclusive[keep_indices]

    def is_complete(self, state: Tensor) -> Tensor:
        """Whether every phrase is met or pending, so that the row may end. [B, G, P] -> [B, G]."""
        return (state >= self._lengths).all(2)

    def has_pending(self, state: Tensor) -> Tensor:
        """[B, G, P] -> [B, G]."""
        return (state == self._lengths).any(2)

    def get_next_tokens(self, state: Tensor, last_tokens: Tensor) -> Tensor:
        """The token that advances each phrase, or -1. [B, G, P], [B, G] -> [B, G, P]."""
        tokens = self._tokens.expand(-1, state.size(1), -1, -1).gather(3, state[..., None])[..., 0]
        return tokens.masked_fill((state == 0) & ~self._can_start(state, last_tokens), -1)

    def get_exhausted_tokens(self, state: Tensor) -> Tensor:
        """The tokens of exclusive one-token phrases that are met, or -1. [B, G, P] -> [B, G, P]."""
        is_exhausted = self._is_exclusive & (state >= self._lengths)
        return torch.where(is_exhausted, self._tokens[..., 0], -1)

    def _can_start(self, state: Tensor, last_tokens: Tensor) -> Tensor:
        predecessors = self._predecessors.expand_as(state)
        follows = (state >= self._lengths).gather(2, predecessors.clamp(min=0)) | (predecessors < 0)
        return follows & ~self._is_prefix[last_tokens][:, :, None]

    def advance_state(self, state: Tensor, last_tokens: Tensor, tokens: Tensor) -> Tensor:
        """The state after appending `tokens`. [B, C, P], [B, C], [B, C] -> [B, C, P]."""
        new_tokens = tokens[:, :, None]
        restarts = (self._tokens[..., 0] == new_tokens) & self._can_start(state, last_tokens)
        advances = self.get_next_tokens(state, last_tokens) == new_tokens
        advances |= (state == self._lengths) & ~self.is_suffix[new_tokens]
        new_state = torch.where(advances, state + 1, restarts.long())
        return torch.where(state > self._lengths, state, new_state)

    def count_progress(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's met or started phrases, and the tokens matched for them. [B, C, P] -> [B, C].

        Only the longest partial match counts, so the token count can always grow by one.
        """
        is_matched = state >= self._lengths
        partial_count = state.masked_fill(is_matched, 0).amax(2)
        phrase_count = is_matched.sum(2) + (partial_count > 0)
        return phrase_count, (state * is_matched).sum(2) + partial_count
