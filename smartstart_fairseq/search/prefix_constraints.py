"""Forcing the first tokens that a search decodes, and keeping their words intact."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..method.target_layout import TargetLayout
from .forced_scoring import pad_rows
from .token_masks import StepScores


class PrefixConstraint(NamedTuple):
    tokens: tuple[int, ...] = ()  # in decoding order, so they may include [m]
    ends_word: bool = False  # the next token must not extend their last word
    begins_sentence: bool = False  # only EOS may follow [m]
    is_verbatim: bool = False  # fairseq's prefix, which counts toward the length limit


class WordBoundaryMasks(NamedTuple):
    """Both are [V]."""

    is_suffix: Tensor  # the token attaches to the previous token
    is_prefix: Tensor  # the token attaches to the next token

    def to(self, device: torch.device) -> "WordBoundaryMasks":
        return WordBoundaryMasks(*(mask.to(device) for mask in self))


class PrefixConstraintBatch:
    """One constraint for each sentence of a batch. An empty one leaves its sentence free."""

    def __init__(
        self,
        constraints: Sequence[PrefixConstraint],
        boundaries: WordBoundaryMasks,
        layout: TargetLayout,
    ) -> None:
        self._boundaries, self._layout = boundaries, layout
        token_lists, ends_word, begins_sentence, _ = zip(*constraints, strict=True)
        device, self.max_length = boundaries.is_suffix.device, max(map(len, token_lists))
        self._tokens = pad_rows(
            [(*row, layout.pad_id) for row in token_lists], layout.pad_id, device
        )
        self._lengths, self._ends_word, self.begins_sentence = (
            torch.tensor(values, device=device)[:, None]  # [B, 1]
            for values in (list(map(len, token_lists)), ends_word, begins_sentence)
        )

    def select_sentences(self, keep_indices: Tensor) -> None:
        for name in ("_tokens", "_lengths", "_ends_word", "begins_sentence"):
            setattr(self, name, getattr(self, name)[keep_indices])

    def get_forced_tokens(self, step: int) -> tuple[Tensor, Tensor]:
        """Each sentence's token at `step`, and whether it has one. Both are [B, 1]."""
        return self._tokens[:, min(step, self.max_length), None], step < self._lengths

    def mask_invalid_tokens(
        self,
        scores: StepScores,
        last_tokens: Tensor,
        is_ending: Tensor | None,
        step: int,
        min_eos_step: int,
    ) -> None:
        """Ban the tokens that would change a prefix's words or its position.

        last_tokens: [B, G]. The sentences of `is_ending`, [B, 1], must end at the next step, and
        none may end before `min_eos_step`.
        """
        layout, (is_suffix, is_prefix) = self._layout, self._boundaries
        has_prefix = self._lengths > 0
        if step <= self.max_length:
            scores.ban_token_class(is_suffix, self._ends_word & (self._lengths == step))
        if is_ending is not None:
            scores.ban_token_class(is_prefix, is_ending & has_prefix)
        # In natural order, the prefix directly follows the last token before EOS.
        scores.ban_token(layout.eos_id, is_prefix[last_tokens] & has_prefix)
        if layout.middle_id is not None:
            if step + 1 < min_eos_step:
                scores.ban_token(layout.middle_id, self.begins_sentence)
            is_complete = self.begins_sentence & (last_tokens == layout.middle_id)
            scores.force_tokens(layout.eos_id, is_complete)
