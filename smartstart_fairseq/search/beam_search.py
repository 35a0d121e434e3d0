"""Beam search and sampling that produce only well-formed targets.

In left-to-right order the search makes fairseq's choices: of the best 2G candidates, those among
the first G that end are finalized, and the best G that do not end continue.

A step reads nothing from the device, unless a sentence has a constraint or is at its length limit.
On a CPU, where reading is free, the search drops ended sentences and rows after every step.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..method.target_layout import TargetLayout
from ..modules.cuda_graphs import GraphCache, round_up_to_bucket
from ..modules.interfaces import Network
from ..modules.kernels import select_top_k
from ..modules.packing import Packing
from .beam_state import Beams, Candidates, FinishedHypotheses, find_repeated_sentences
from .decoding_config import DecodingConfig
from .ensemble import EnsembleState
from .hypothesis import Hypothesis, normalize_score
from .ngram_blocking import find_repeating_tokens, find_repeats_across_middle
from .prefix_constraints import PrefixConstraintBatch
from .sampling import Sampling
from .token_masks import StepScores

_STEPS_PER_READ = 4  # on a GPU
_MIN_BUCKET_LENGTH = 32  # of sources and of targets
_PRUNING_LOOKAHEAD = 2  # a row survives if this many certain tokens would let it win


class SearchBatch(NamedTuple):
    source: Tensor  # [B, L]
    source_lengths: Sequence[int]  # with EOS, but without a language tag or hints
    max_lengths: Sequence[int]  # each must cover its sentence's forced prefix
    prefixes: PrefixConstraintBatch | None = None


class BeamSearch:
    """The search for one batch. B counts the active sentences, and G their rows."""

    _pairs_streams = False

    def __init__(
        self,
        networks: Sequence[Network],
        layout: TargetLayout,
        config: DecodingConfig,
        token_penalties: Mapping[int, float],
        batch: SearchBatch,
        graphs: GraphCache | None = None,
    ) -> None:
        """Encode the source. With `graphs`, all shapes are rounded up to buckets.

        `token_penalties` maps a token id to an amount subtracted from its log-probability; an
        infinite amount bans it.
        """
        self._layout, self._config, self._prefixes = layout, config, batch.prefixes
        source, sentence_count, device = batch.source, len(batch.source), batch.source.device
        self._graphs, self._reads_every_step = graphs, source.is_cpu and not graphs
        source = _pad_to_buckets(source, layout.pad_id) if graphs else source
        token_count = int((source != layout.pad_id).sum())
        lengths = [*batch.source_lengths, *[1] * (len(source) - sentence_count)]
        self._source_lengths = source.new_tensor(lengths)[:, None] - 1  # [B, 1], without EOS
        self._decoders = EnsembleState(
            networks, source, token_count, config.temperature, bool(graphs), self._pairs_streams
        )
        self._penalized_ids = torch.tensor(list(token_penalties), dtype=torch.long, device=device)
        self._penalties = -torch.tensor(list(token_penalties.values()), device=device).float()

        # [m] is never first, so a rotated translation is never empty.
        added_count = layout.added_token_count
        self._min_eos_step = max(config.min_length, added_count) + added_count
        self._max_eos_steps = [max(n + added_count, self._min_eos_step) for n in batch.max_lengths]
        self._step, self._device_step = 0, torch.zeros(1, dtype=torch.long, device=device)
        self._results: list[list[Hypothesis]] = [[] for _ in range(sentence_count)]
        self._sentence_ids: list[int | None] = list(range(sentence_count))  # [B]; None once it ends
        self._sentence_ids += [None] * (len(source) - sentence_count)

        self._beams = self._build_beams(len(source), device)
        self._beams.scores[sentence_count:] = -torch.inf
        self._finished = FinishedHypotheses((len(source), config.beam), device)
        self._packing: Packing | None = None  # of the rows that the next step computes, if not all
        if self._beams.scores.size(1) > 1:
            self._decoders.reorder_beams(torch.zeros_like(self._beams.last_tokens))

    def _build_beams(self, sentence_count: int, device: torch.device) -> Beams:
        """The rows of the first step."""
        config = self._config
        shape = sentence_count, config.beam if self._graphs or config.sampling else 1
        beams = Beams(shape, self._layout.first_input_id, device)
        beams.scores[:, : config.beam if config.sampling else 1] = 0
        return beams

    def find_hypotheses(self) -> list[list[Hypothesis]]:
        """Up to `beam` hypotheses for each sentence, best first; distinct unless they are sampled.

        A list is empty only if the networks' scores are not finite.
        """
        while max_eos_steps := [
            self._max_eos_steps[i] for i in self._sentence_ids if i is not None
        ]:
            steps_to_limit = min(max_eos_steps) - 1 - self._step  # the last two have other masks
            step_count = 1 if self._reads_every_step else min(_STEPS_PER_READ, steps_to_limit)
            self._reserve_steps(self._step + max(step_count, 1))
            run_step = self._run_step
            if self._graphs and steps_to_limit > 0:
                owners = [self, self._beams, self._finished, *self._decoders.list_tensor_owners()]
                run_step = self._graphs.bind_step((self._layout, self._config), run_step, owners)
            for _ in range(max(step_count, 1)):
                run_step()
                self._step += 1
            self._drop_ended_sentences()
        return self._results

    def _reserve_steps(self, step_count: int) -> None:
        if step_count > self._beams.tokens.size(2):
            capacity = round_up_to_bucket(step_count, _MIN_BUCKET_LENGTH)
            for state in (self._beams, self._finished, self._decoders):
                state.reserve_steps(capacity)

    def _run_step(self) -> None:
        beams = self._beams
        log_probs = self._decoders.compute_log_probs(beams.last_tokens, self._packing)
        candidates = self._propose_candidates(
            StepScores(log_probs, beams.scores.shape, self._packing)
        )
        is_eos = candidates.tokens == self._layout.eos_id
        self._finalize_hypotheses(candidates, is_eos & (candidates.scores > -torch.inf))
        rows = self._select_rows(
            candidates._replace(scores=candidates.scores.masked_fill(is_eos, -torch.inf))
        )
        beams.replace_rows(rows, self._device_step)
        self._decoders.reorder_beams(rows.parents)
        self._device_step = self._device_step + 1

    def _propose_candidates(self, scores: StepScores) -> Candidates:
        self._mask_log_probs(scores)
        if self._config.sampling:
            return self._sample_candidates(scores, self._config.sampling)
        return self._select_top_candidates(scores)

    def _find_ending_sentences(self, remaining_steps: int) -> Tensor | None:
        """Which sentences must emit EOS after `remaining_steps` more, [B, 1], if any must."""
        eos_step = self._step + remaining_steps
        flags = [i is not None and self._max_eos_steps[i] == eos_step for i in self._sentence_ids]
        return torch.tensor(flags, device=self._device_step.device)[:, None] if any(flags) else None

    def _mask_log_probs(self, scores: StepScores) -> None:
        """A prefix's tokens are forced even if they are otherwise banned, as <unk> is."""
        prefixes, step = self._prefixes, self._step
        if not prefixes:
            self._mask_invalid_tokens(scores)
            return
        forced_tokens, is_forced = prefixes.get_forced_tokens(step)
        forced_log_probs = scores.get_log_probs(forced_tokens[:, :, None])[:, :, 0]
        self._mask_invalid_tokens(scores)
        last_tokens, is_ending = self._beams.last_tokens, self._find_ending_sentences(1)
        prefixes.mask_invalid_tokens(scores, last_tokens, is_ending, step, self._min_eos_step)
        if step < prefixes.max_length:
            scores.force_tokens(forced_tokens, is_forced, forced_log_probs)

    def _mask_invalid_tokens(self, scores: StepScores) -> None:
        """Ban each token that cannot lead to a well-formed target."""
        eos_id, middle_id, step = self._layout.eos_id, self._layout.middle_id, self._device_step
        log_probs = scores.log_probs
        log_probs.index_add_(1, self._penalized_ids, self._penalties.expand(len(log_probs), -1))
        log_probs[:, eos_id].masked_fill_(step < self._min_eos_step, -torch.inf)
        if self._config.no_repeat_ngram_size:
            self._mask_repeated_ngrams(scores, self._config.no_repeat_ngram_size)
        if middle_id is not None:
            has_middle = (self._beams.tokens == middle_id).any(2)  # [B, G]
            scores.ban_token(eos_id, ~has_middle)
            scores.ban_token(middle_id, has_middle | (step == 0))
            if (is_ending := self._find_ending_sentences(1)) is not None:
                scores.force_tokens(middle_id, is_ending & ~has_middle)
        if (is_ending := self._find_ending_sentences(0)) is not None:
            scores.force_tokens(eos_id, is_ending)

    def _mask_repeated_ngrams(self, scores: StepScores, size: int) -> None:
        layout, tokens, step = self._layout, self._beams.tokens, self._device_step
        scores.ban_tokens(find_repeating_tokens(tokens, step, size, layout.pad_id))
        if layout.middle_id is None:
            return
        has_repeat = find_repeats_across_middle(tokens, step, size, layout.middle_id)  # [B, G]
        if (is_ending := self._find_ending_sentences(0)) is not None:
            # At the length limit, a translation with a repeat is better than none.
            all_rows_repeat = (has_repeat | (self._beams.scores == -torch.inf)).all(1, keepdim=True)
            has_repeat &= ~(is_ending & all_rows_repeat)
        scores.ban_token(layout.eos_id, has_repeat)

    def _sample_candidates(self, scores: StepScores, sampling: Sampling) -> Candidates:
        tokens = scores.unpack(sampling.sample_tokens(scores.log_probs))  # [B, G]
        parents = torch.arange(tokens.size(1), device=tokens.device).expand_as(tokens)
        totals = self._beams.scores + scores.get_log_probs(tokens[:, :, None])[:, :, 0]
        return Candidates(totals, parents, tokens)

    def _select_row_candidates(self, scores: StepScores, count: int) -> tuple[Tensor, Tensor]:
        """Each row's `count` best log-probabilities and their tokens, both [B, G, count]."""
        log_probs, tokens = select_top_k(scores.log_probs, min(count, scores.log_probs.size(1)))
        return scores.unpack(log_probs), scores.unpack(tokens)

    def _rank_candidates(
        self, log_probs: Tensor, tokens: Tensor, count: int
    ) -> tuple[Candidates, Tensor]:
        """The best `count` of each sentence's [G, K] continuations, and their flat indices."""
        totals = (log_probs + self._beams.scores[:, :, None]).flatten(1)
        totals, indices = totals.topk(min(count, totals.size(1)))
        parents = indices // tokens.size(2)
        return Candidates(totals, parents, tokens.flatten(1).gather(1, indices)), indices

    def _select_top_candidates(self, scores: StepScores) -> Candidates:
        beam, middle_id = self._config.beam, self._layout.middle_id
        log_probs, tokens = self._select_row_candidates(scores, beam + 1)  # one may be EOS
        if middle_id is None or (is_ending := self._find_ending_sentences(1)) is None:
            return self._rank_candidates(log_probs, tokens, 2 * beam)[0]
        # Rows that must end at the next step have to be distinct sentences already.
        candidates, _ = self._rank_candidates(log_probs, tokens, beam * (beam + 1))
        for index in is_ending[:, 0].nonzero()[:, 0].tolist():
            self._ban_duplicates(candidates, index)
        return candidates

    def _ban_duplicates(self, candidates: Candidates, index: int) -> None:
        """On the host, since comparing G * G candidates pairwise would take too much memory."""
        rows = self._beams.tokens[index, :, : self._step].tolist()
        seen_sentences, duplicate_columns = set(), []
        columns = zip(*(field[index].tolist() for field in candidates), strict=True)
        for column, (score, parent, token) in enumerate(columns):
            if score > -torch.inf and token != self._layout.eos_id:
                sentence = self._layout.to_natural_order([*rows[parent], token])
                if sentence in seen_sentences:
                    duplicate_columns.append(column)
                seen_sentences.add(sentence)
        candidates.scores[index, duplicate_columns] = -torch.inf

    def _count_tokens(self) -> Tensor:
        """The length of a hypothesis that ends at this step, without [m] and EOS. [1]."""
        return (self._device_step - self._layout.added_token_count).clamp(min=0)

    def _compute_final_scores(self, candidates: Candidates, is_eos: Tensor) -> Tensor:
        """[B, C'], which is -inf unless the candidate ends and ranks high enough."""
        scores = candidates.scores.where(is_eos, -torch.inf)[:, : self._config.beam]
        return normalize_score(scores, self._count_tokens(), self._config.length_penalty)

    def _limit_hypotheses(self, is_final: Tensor) -> Tensor:
        """As in fairseq, a sentence keeps its first `beam` hypotheses. [B, C] -> [B, C]."""
        counts = self._finished.count_hypotheses() + is_final.cumsum(1)
        return is_final & (counts <= self._config.beam)

    def _finalize_hypotheses(self, candidates: Candidates, is_eos: Tensor) -> None:
        if self._reads_every_step and not is_eos.any():
            return
        scores, step = self._compute_final_scores(candidates, is_eos), self._device_step
        scores, columns = scores.topk(min(self._beams.scores.size(1), scores.size(1)))
        histories = self._beams.build_histories(candidates.select_columns(columns), step)
        is_final, middle_id = scores > -torch.inf, self._layout.middle_id
        if middle_id is not None and not self._config.sampling:
            # Rotations of a sentence have one length, so they end in the same step.
            is_final &= ~find_repeated_sentences(histories[0], is_final, step, middle_id)
        scores = scores.where(self._limit_hypotheses(is_final), -torch.inf)
        self._finished.add_hypotheses(*histories, scores, step)

    def _select_rows(self, candidates: Candidates) -> Candidates:
        """Those that continue, best first. A row that is dropped gets the score -inf."""
        config, finished = self._config, self._finished
        columns = candidates.scores.topk(min(config.beam, candidates.scores.size(1))).indices
        rows = candidates.select_columns(columns)
        is_dropped = finished.find_full_sentences()
        if config.is_pruned:
            # A row is given at least the source's length, so that no short output ends the search.
            length = (self._count_tokens() + _PRUNING_LOOKAHEAD).maximum(self._source_lengths)
            bounds = normalize_score(rows.scores, length, config.length_penalty)
            is_dropped = is_dropped | (bounds < finished.scores[:, :1])
            is_dropped |= rows.scores < rows.scores[:, :1] - config.beam_threshold
        return self._drop_rows(rows, is_dropped)

    def _drop_rows(self, rows: Candidates, is_dropped: Tensor) -> Candidates:
        """The dropped rows must come last. Columns that no sentence uses may be removed."""
        rows = rows._replace(scores=rows.scores.masked_fill(is_dropped, -torch.inf))
        if not self._reads_every_step:
            return rows
        row_count = max(int((rows.scores > -torch.inf).sum(1).max()), 1)
        return Candidates(*(field[:, :row_count] for field in rows))

    def _drop_ended_sentences(self) -> None:
        """Read their hypotheses. This is where the host waits for the device."""
        row_counts, ids = (self._beams.scores > -torch.inf).sum(1).tolist(), self._sentence_ids
        if ended := {i: id_ for i, id_ in enumerate(ids) if id_ is not None and not row_counts[i]}:
            max_lengths = [self._max_eos_steps[sentence_id] for sentence_id in ended.values()]
            nbest_lists = self._finished.read_hypotheses(list(ended), self._layout, max_lengths)
            for (index, sentence_id), nbest in zip(ended.items(), nbest_lists, strict=True):
                self._results[sentence_id], ids[index] = nbest, None
            active_count = len(ids) - ids.count(None)
            size = round_up_to_bucket(active_count) if self._graphs else active_count
            if active_count and size < len(ids):
                indices = _compact_indices(list(map(bool, row_counts)), size)
                self._sentence_ids = [ids[index] for index in indices]
                self._select_sentences(torch.tensor(indices, device=self._device_step.device))
        scores, row_count = self._beams.scores, sum(row_counts)
        is_sparse = self._reads_every_step and row_count < scores.numel()
        self._packing = Packing(scores > -torch.inf, row_count) if is_sparse else None

    def _select_sentences(self, keep_indices: Tensor) -> None:
        for state in (self._beams, self._finished, self._decoders):
            state.select_sentences(keep_indices)
        self._source_lengths = self._source_lengths[keep_indices]
        if self._prefixes:
            self._prefixes.select_sentences(keep_indices)


def _pad_to_buckets(source: Tensor, pad_id: int) -> Tensor:
    """Appends padding to each sentence, and copies of the first sentence."""
    sentence_count, length = source.shape
    copies = source[:1].expand(round_up_to_bucket(sentence_count) - sentence_count, -1)
    padding = 0, round_up_to_bucket(length, _MIN_BUCKET_LENGTH) - length
    return functional.pad(torch.cat([source, copies]), padding, value=pad_id)


def _compact_indices(is_active: list[bool], size: int) -> list[int]:
    """`size` indices that include the active ones. Few move, since moving a KV cache is costly."""
    relocated_indices = (index for index in range(size, len(is_active)) if is_active[index])
    return [index if is_active[index] else next(relocated_indices, index) for index in range(size)]
