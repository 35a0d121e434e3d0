"""Beam search whose candidates come from one of fairseq's diverse strategies."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from ..method.target_layout import TargetLayout
from ..modules.interfaces import Network
from .beam_search import BeamSearch, SearchBatch
from .beam_state import Candidates
from .decoding_config import DecodingConfig
from .token_masks import StepScores

# fairseq's `Search.step`, which returns the candidates' scores, tokens and parents.
StrategyStep = Callable[[int, Tensor, Tensor, None, Tensor], tuple[Tensor, Tensor, Tensor]]


class DiverseBeamSearch(BeamSearch):
    """A strategy finds a row's group from its index, so the rows are neither sorted nor removed."""

    def __init__(
        self,
        networks: Sequence[Network],
        layout: TargetLayout,
        config: DecodingConfig,
        token_penalties: Mapping[int, float],
        batch: SearchBatch,
        strategy_step: StrategyStep,
    ) -> None:
        super().__init__(networks, layout, config, token_penalties, batch)
        self._strategy_step = strategy_step

    def _select_top_candidates(self, scores: StepScores) -> Candidates:
        row_scores, beam = self._beams.scores, self._config.beam  # the first step has one row
        totals, tokens, parents = self._strategy_step(
            self._step,
            scores.unpack(scores.log_probs).expand(-1, beam, -1).contiguous(),  # [B, G, V]
            row_scores[:, :, None].expand(-1, beam, self._step),  # it reads only the last step's
            None,
            torch.tensor(self._sentence_ids, device=row_scores.device),
        )
        return Candidates(totals, parents.clamp(max=row_scores.size(1) - 1), tokens)

    def _select_rows(self, candidates: Candidates) -> Candidates:
        """The first candidates that continue, in the strategy's order."""
        columns = (candidates.scores == -torch.inf).byte().argsort(dim=1, stable=True)
        rows = candidates.select_columns(columns[:, : self._config.beam])
        has_ended = self._finished.find_full_sentences()
        return rows._replace(scores=rows.scores.masked_fill(has_ended, -torch.inf))
