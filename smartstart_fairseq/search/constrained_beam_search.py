"""Beam search with required phrases, by dynamic beam allocation (Post and Vilar, 2018).

Rows are grouped into banks by the number of phrases that they have met or started, and the beam
takes the best row of each bank, then the second best, and so on. One row is always the one
that has matched the most tokens, which guarantees that every phrase is produced.

An unlikely phrase has a large fixed cost, which length normalization would dilute in favor of
overlong output. That cost is therefore normalized by the source's length instead.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..method.target_layout import TargetLayout
from ..modules.interfaces import Network
from .beam_search import BeamSearch, SearchBatch
from .beam_state import Candidates, gather_rows
from .decoding_config import DecodingConfig
from .hypothesis import normalize_score
from .phrase_constraints import PhraseTracker
from .token_masks import StepScores

# These were chosen on validation text.
_MAX_LENGTH_PENALTY = 0.5  # forcing already lengthens the output
_MIN_LENGTH_RATIO = 0.7  # of a translation to its source, in tokens
_TOKENS_PER_ROW = 3  # a row's best continuations that compete, besides those that advance a phrase


class ConstrainedBeamSearch(BeamSearch):
    """C counts the candidates of a sentence, and P its phrases.

    It ignores `beam_threshold`: a row that trails after a costly phrase often wins in the end.
    """

    def __init__(
        self,
        networks: Sequence[Network],
        layout: TargetLayout,
        config: DecodingConfig,
        token_penalties: Mapping[int, float],
        batch: SearchBatch,
        tracker: PhraseTracker,
    ) -> None:
        """`batch.max_lengths` must also cover the phrases' tokens, and one more for each."""
        super().__init__(networks, layout, config, token_penalties, batch)
        self._tracker, self._phrase_state = tracker, tracker.build_initial_state()  # [B, G, P]
        self._candidate_state = self._phrase_state  # [B, C, P]
        self._phrase_scores = torch.zeros_like(self._beams.scores)  # [B, G]: from phrase tokens
        self._candidate_phrase_scores = self._phrase_scores  # [B, C]
        # A model with hints mostly writes its phrases unforced, so it needs no extra row.
        self._row_count = max(config.beam + (layout.hint_id is None), 2)

    def _propose_candidates(self, scores: StepScores) -> Candidates:
        tracker, state, last_tokens = self._tracker, self._phrase_state, self._beams.last_tokens
        is_forced = self._find_forced_sentences()[:, :, None]  # [B, 1, 1]
        # These bypass the masks, so a phrase may have tokens that are otherwise banned.
        phrase_tokens = tracker.get_next_tokens(state, last_tokens).masked_fill(is_forced, -1)
        phrase_log_probs = scores.get_log_probs(phrase_tokens.clamp(min=0))  # [B, G, P]
        is_repeat = (phrase_tokens[..., None] == phrase_tokens[:, :, None]).tril(-1).any(3)
        phrase_log_probs.masked_fill_(is_repeat | (phrase_tokens < 0), -torch.inf)

        self._mask_log_probs(scores)
        end_ids = self._get_end_ids()  # [B, 1, 1]
        end_log_probs = scores.get_log_probs(end_ids)
        self._mask_phrase_violations(scores, phrase_tokens, end_ids, is_forced)
        top_count = max(_TOKENS_PER_ROW, self._config.beam if self._step == 0 else 0)
        top_log_probs, top_tokens = self._select_row_candidates(scores, top_count)
        # A row that prefers to end may only end or produce a phrase. Otherwise it overgenerates.
        is_final = end_log_probs >= top_log_probs[:, :, :1]
        can_proceed = tracker.is_complete(state) | (phrase_log_probs > -torch.inf).any(2)
        is_stopped = is_final & can_proceed[:, :, None] & (top_tokens != end_ids)
        top_log_probs.masked_fill_(is_stopped, -torch.inf)

        tokens = torch.cat([top_tokens, phrase_tokens.clamp(min=0)], 2)
        log_probs = torch.cat([top_log_probs, phrase_log_probs], 2)
        candidates, indices = self._rank_candidates(log_probs, tokens, tokens[0].numel())
        parents = candidates.parents
        self._candidate_state = tracker.advance_state(
            gather_rows(state, parents), last_tokens.gather(1, parents), candidates.tokens
        )
        is_phrase_token = indices % tokens.size(2) >= top_tokens.size(2)
        token_scores = log_probs.flatten(1).gather(1, indices).where(is_phrase_token, 0)
        self._candidate_phrase_scores = self._phrase_scores.gather(1, parents) + token_scores
        return candidates

    def _get_end_ids(self) -> Tensor:
        """The token that ends each sentence: [m] if it is decoded from its first word, else EOS."""
        end_ids = torch.full_like(self._source_lengths, self._layout.eos_id)
        if self._prefixes and self._layout.middle_id is not None:
            end_ids.masked_fill_(self._prefixes.begins_sentence, self._layout.middle_id)
        return end_ids[:, :, None]

    def _normalize_scores(self, scores: Tensor, phrase_scores: Tensor, length: Tensor) -> Tensor:
        """For rows that would end with `length` tokens, [1]. The other arguments are [B, C]."""
        penalty = self._config.length_penalty
        free_penalty = min(penalty, _MAX_LENGTH_PENALTY)
        scale = ((self._source_lengths + 1) / (length + 1)) ** free_penalty
        log_probs = (scores - phrase_scores) * scale + phrase_scores  # as if of the source's length
        normalized = normalize_score(log_probs, self._source_lengths, penalty)
        return normalized.masked_fill_(scores == -torch.inf, -torch.inf)

    def _compute_final_scores(self, candidates: Candidates, is_eos: Tensor) -> Tensor:
        """Rows that have met their phrases compete for EOS only with each other.

        A sentence that is little more than its phrases is cheap, so it is penalized.
        """
        length = self._count_tokens()
        brevity_penalty = _MIN_LENGTH_RATIO * self._source_lengths / length.clamp(min=1)
        scores = self._normalize_scores(candidates.scores, self._candidate_phrase_scores, length)
        ranks = self._tracker.is_complete(self._candidate_state).cumsum(1)
        is_final = is_eos & (ranks <= self._config.beam)
        return (scores * brevity_penalty.clamp(min=1)).where(is_final, -torch.inf)

    def _limit_hypotheses(self, is_final: Tensor) -> Tensor:
        """Rows that emit their phrases consecutively end early, so later ones may replace them."""
        return is_final

    def _find_forced_sentences(self) -> Tensor:
        """Those whose next token is set by a prefix or by the length limit. [B, 1]."""
        masks = [self._find_ending_sentences(n) for n in range(1 + self._layout.added_token_count)]
        masks.append(self._prefixes.get_forced_tokens(self._step)[1] if self._prefixes else None)
        is_forced = torch.zeros_like(self._source_lengths, dtype=torch.bool)
        for mask in masks:
            is_forced = is_forced if mask is None else is_forced | mask
        return is_forced

    def _mask_phrase_violations(
        self, scores: StepScores, phrase_tokens: Tensor, end_ids: Tensor, is_forced: Tensor
    ) -> None:
        """Also bans `phrase_tokens`, which are candidates already."""
        tracker, state = self._tracker, self._phrase_state
        exhausted_tokens = tracker.get_exhausted_tokens(state).masked_fill(is_forced, -1)
        # Under `smart`, EOS is banned anyway until [m], which is the end token if it must be last.
        early_ends = torch.where(tracker.is_complete(state)[:, :, None], -1, end_ids)
        banned_tokens = torch.cat([phrase_tokens, exhausted_tokens, early_ends], 2)
        scores.ban_tokens(banned_tokens.masked_fill(banned_tokens < 0, self._layout.pad_id))
        scores.ban_token_class(tracker.is_suffix, tracker.has_pending(state) & ~is_forced[:, :, 0])

    def _allocate_beam(self, scores: Tensor, banks: Tensor, token_counts: Tensor) -> Tensor:
        """The columns that continue, of which the first has the most matched tokens. [B, G]."""
        is_valid, column_count = scores > -torch.inf, scores.size(1)
        # Candidates are sorted by score, so a running count gives each one's rank in its bank.
        membership = torch.nn.functional.one_hot(banks) * is_valid[:, :, None]
        ranks = membership.cumsum(1).gather(2, banks[:, :, None])[:, :, 0]
        order = ranks * column_count + torch.arange(column_count, device=scores.device)
        order.scatter_(1, token_counts.masked_fill(~is_valid, -1).argmax(1, keepdim=True), -1)
        order.masked_fill_(~is_valid, torch.iinfo(order.dtype).max)
        return order.topk(min(self._row_count, column_count), largest=False).indices

    def _select_rows(self, candidates: Candidates) -> Candidates:
        banks, token_counts = self._tracker.count_progress(self._candidate_state)  # [B, C]
        columns = self._allocate_beam(candidates.scores, banks, token_counts)
        scores, permutation = candidates.scores.gather(1, columns).sort(descending=True)
        columns = columns.gather(1, permutation)

        phrase_scores = self._candidate_phrase_scores.gather(1, columns)
        bounds = self._normalize_scores(scores, phrase_scores, self._count_tokens() + 1)
        is_pruned = (
            bounds.amax(1, keepdim=True) <= self._finished.scores[:, [self._config.nbest - 1]]
        )
        rows = self._drop_rows(candidates.select_columns(columns), is_pruned)
        row_count = rows.scores.size(1)
        self._phrase_state = gather_rows(self._candidate_state, columns[:, :row_count])
        self._phrase_scores = phrase_scores[:, :row_count]
        return rows

    def _select_sentences(self, keep_indices: Tensor) -> None:
        super()._select_sentences(keep_indices)
        self._tracker.select_sentences(keep_indices)
        for name in ("_phrase_state", "_phrase_scores"):
            setattr(self, name, getattr(self, name)[keep_indices])
