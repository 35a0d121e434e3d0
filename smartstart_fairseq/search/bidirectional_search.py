"""SB-NMT's search: half of the rows write left to right, and half right to left.

Each half is ranked on its own, so the j-th best rows of the two are partners at every step.
Finished hypotheses of both directions share one list.
"""

from typing import cast

import torch
from torch import Tensor

from ..method.target_layout import TargetLayout
from .beam_search import BeamSearch
from .beam_state import Beams, Candidates
from .hypothesis import Hypothesis
from .token_masks import StepScores


class BidirectionalSearch(BeamSearch):
    """The beam must be even. H is half of it."""

    _pairs_streams = True

    @property
    def _half_beam(self) -> int:
        return self._config.beam // 2

    @property
    def _reverse_input_id(self) -> int:
        return cast(TargetLayout, self._layout.reverse).first_input_id

    def find_hypotheses(self) -> list[list[Hypothesis]]:
        """A sentence that both directions wrote is listed once, with its better score."""
        return list(map(_remove_repeated_sentences, super().find_hypotheses()))

    def _build_beams(self, sentence_count: int, device: torch.device) -> Beams:
        beams = Beams((sentence_count, self._config.beam), self._layout.first_input_id, device)
        beams.scores[:, :: self._half_beam] = 0
        beams.last_tokens[:, self._half_beam :] = self._reverse_input_id
        return beams

    def _select_top_candidates(self, scores: StepScores) -> Candidates:
        """[B, 4 H]: the best H of each direction, which may be finalized, then its next H."""
        half = self._half_beam
        log_probs, tokens = self._select_row_candidates(scores, half + 1)  # one may be EOS
        totals = (log_probs + self._beams.scores[:, :, None]).view(len(tokens), 2, -1)
        columns = _select_by_direction(totals, 2 * half)
        columns = columns.unflatten(2, (2, half)).transpose(1, 2).flatten(1)
        parents = columns // tokens.size(2)
        return Candidates(
            totals.flatten(1).gather(1, columns), parents, tokens.flatten(1).gather(1, columns)
        )

    def _finalize_hypotheses(self, candidates: Candidates, is_eos: Tensor) -> None:
        is_reverse = candidates.parents >= self._half_beam
        tokens = candidates.tokens.masked_fill(is_reverse, self._reverse_input_id)
        super()._finalize_hypotheses(candidates._replace(tokens=tokens), is_eos)

    def _select_rows(self, candidates: Candidates) -> Candidates:
        """No row is pruned, since each is another's partner."""
        grouped = Candidates(
            *(field.unflatten(1, (2, 2, -1)).transpose(1, 2).flatten(1) for field in candidates)
        )
        columns = _select_by_direction(grouped.scores.unflatten(1, (2, -1)), self._half_beam)
        rows = grouped.select_columns(columns.flatten(1))
        has_ended = self._finished.find_full_sentences()
        return rows._replace(scores=rows.scores.masked_fill(has_ended, -torch.inf))


def _select_by_direction(scores: Tensor, count: int) -> Tensor:
    """The best of each direction, as indices into both. [B, 2, C] -> [B, 2, count]."""
    offsets = torch.arange(2, device=scores.device)[:, None] * scores.size(2)
    return scores.topk(count).indices + offsets


def _remove_repeated_sentences(nbest: list[Hypothesis]) -> list[Hypothesis]:
    first_hypotheses: dict[tuple[int, ...], Hypothesis] = {}
    for hypothesis in nbest:
        first_hypotheses.setdefault(hypothesis.tokens, hypothesis)
    return list(first_hypotheses.values())
