"""Selecting and running the search that suits a batch's constraints, and scoring targets."""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace

import torch
from fairseq.data import Dictionary
from torch import Tensor

from ..data.special_symbols import get_suppressed_token_ids
from ..errors import DivergedError, SmartStartError
from ..limits import Range
from ..method.phrase_hints import append_hints
from ..method.target_layout import TargetLayout
from ..models.packed_transformer import PackedTransformer
from ..models.smartstart_model import SmartStartModel
from ..modules.attention import disable_cudnn_attention
from ..modules.cuda_graphs import GraphCache, build_graph_cache
from ..modules.inference_linear import MatmulPrecision
from ..modules.interfaces import Network
from ..search.beam_search import BeamSearch, SearchBatch
from ..search.bidirectional_search import BidirectionalSearch
from ..search.constrained_beam_search import ConstrainedBeamSearch
from ..search.decoding_config import DecodingConfig
from ..search.diverse_beam_search import DiverseBeamSearch
from ..search.forced_scoring import (
    pad_rows,
    rescore_left_to_right,
    score_all_rotations,
    score_unrotated_tokens,
)
from ..search.hypothesis import Hypothesis
from ..search.prefix_constraints import PrefixConstraint, PrefixConstraintBatch
from .constraints import PrefixBuilder, TargetConstraint
from .options import build_diversity_strategy


def compute_token_penalties(
    config: DecodingConfig, dictionary: Dictionary, layout: TargetLayout
) -> dict[int, float]:
    """By token id, the amount to subtract from its log-probability. Infinity bans the token."""
    is_suppressing = config.suppress_special_tokens
    banned_ids = get_suppressed_token_ids(dictionary) if is_suppressing else [dictionary.pad()]
    penalties = {dictionary.unk(): config.unk_penalty} | dict.fromkeys(banned_ids, math.inf)
    return {token: penalty for token, penalty in penalties.items() if token != layout.middle_id}


class HypothesisGenerator:
    def __init__(
        self,
        models: Sequence[SmartStartModel],
        layout: TargetLayout,
        dictionary: Dictionary,
        config: DecodingConfig,
        precision: MatmulPrecision,
        is_tagged: bool,
    ) -> None:
        """`dictionary` is the target's. `is_tagged`: each source begins with a language tag."""
        self._graphs: tuple[list[Network], GraphCache | None] | None = None
        self._models, self._layout, self._config = models, layout, config
        self._precision, self._tag_count = precision, int(is_tagged)
        self._token_penalties = {
            entry: compute_token_penalties(config, dictionary, entry)
            for entry in (layout, layout.rotated or layout)
        }
        self._dictionary, self._prefix_builder = dictionary, PrefixBuilder(dictionary, layout)
        self._max_positions = min(model.max_decoder_positions() for model in models)
        # The decoder's positions also hold the leading EOS and [m].
        self._max_length = self._max_positions - 1 - bool(layout.rotated)
        Range(le=self._max_length).check_value("--min-len", config.min_length)

    def _get_networks(self) -> list[Network]:
        return [model.get_inference_network(self._precision) for model in self._models]

    def _get_graphs(self, networks: list[Network]) -> GraphCache | None:
        """A graph holds the addresses of its networks' weights, which training replaces."""
        is_fast_path = all(isinstance(network, PackedTransformer) for network in networks)
        if not (self._config.cuda_graphs and is_fast_path):
            return None
        if not self._graphs or self._graphs[0] != networks:
            self._graphs = networks, build_graph_cache(next(self._models[0].parameters()).device)
        return self._graphs[1]

    def pad_batch(self, rows: Sequence[Sequence[int]]) -> Tensor:
        """Append EOS to each row, and pad them into [B, T] on the models' device."""
        device = next(self._models[0].parameters()).device
        return pad_rows([(*row, self._layout.eos_id) for row in rows], self._layout.pad_id, device)

    def _check_target_length(self, token_count: int) -> None:
        if token_count > self._max_length:
            raise SmartStartError(
                f"the given text needs {token_count:,} tokens; the limit is {self._max_length:,} "
                f"(max_target_positions={self._max_positions})"
            )

    @torch.inference_mode()
    def score_targets(self, source: Tensor, target: Tensor, use_mean: bool) -> list[Hypothesis]:
        """Each target's most likely rotation, with its score or the mean over all rotations."""
        self._check_target_length(int(self._layout.count_tokens(target).max()))
        networks, penalty = self._get_networks(), self._config.length_penalty
        with disable_cudnn_attention():
            return score_all_rotations(networks, self._layout, source, target, penalty, use_mean)

    @torch.inference_mode()
    def score_tokens(self, source: Tensor, target: Tensor) -> list[list[float]]:
        """The log-probability of each token of each target, without EOS."""
        with disable_cudnn_attention():
            return score_unrotated_tokens(self._get_networks(), self._layout, source, target)

    @torch.inference_mode()
    def generate_hypotheses(
        self,
        source: Tensor,
        constraints: Sequence[TargetConstraint] = (),
        beam: int | None = None,
        nbest: int | None = None,
    ) -> list[list[Hypothesis]]:
        """Each sentence's hypotheses, best first.

        source: [B, L]. `constraints` is empty or has one entry for each sentence. `beam` and
        `nbest` override those of the config.
        """
        config = replace(
            self._config, beam=beam or self._config.beam, nbest=nbest or self._config.nbest
        )
        with disable_cudnn_attention():
            if any(map(any, constraints)):
                return self._search_with_constraints(config, source, constraints)
            prefixes = [PrefixConstraint()] * len(source)
            return self._run_search(config, self._layout, source, prefixes)

    def _search_with_constraints(
        self, config: DecodingConfig, source: Tensor, constraints: Sequence[TargetConstraint]
    ) -> list[list[Hypothesis]]:
        builder = self._prefix_builder
        constraints = list(map(builder.adapt_constraint, constraints))
        nbest_lists: list[list[Hypothesis]] = [[] for _ in constraints]
        # Each kind of sentence is searched apart, exactly as in a batch of its own.
        kinds = [(bool(entry.required), builder.select_layout(entry)) for entry in constraints]
        for has_phrases, layout in dict.fromkeys(kinds):
            variants = [
                (index, prefix)
                for index, constraint in enumerate(constraints)
                if kinds[index] == (has_phrases, layout)
                for prefix in builder.build_prefixes(constraint)
            ]
            indices, prefixes = map(list, zip(*variants, strict=True))
            selected = [constraints[index] for index in indices]
            variant_results = self._run_search(config, layout, source[indices], prefixes, selected)
            for index, nbest in zip(indices, variant_results, strict=True):
                nbest_lists[index] += nbest[: config.beam]

        indices = [
            index
            for index, (_, layout) in enumerate(kinds)
            if layout.order == "smart" and constraints[index].has_prefix
        ]
        if indices:
            rescored_lists = rescore_left_to_right(
                self._get_networks(),
                self._layout,
                source[indices],
                [nbest_lists[index] for index in indices],
                config.length_penalty,
            )
            for index, nbest in zip(indices, rescored_lists, strict=True):
                nbest_lists[index] = sorted(nbest, key=lambda entry: -entry.score)[: config.beam]
        return nbest_lists

    def _run_search(
        self,
        config: DecodingConfig,
        layout: TargetLayout,
        source: Tensor,
        prefixes: list[PrefixConstraint],
        constraints: Sequence[TargetConstraint] = (),
    ) -> list[list[Hypothesis]]:
        given_lengths = [len(prefix.tokens) for prefix in prefixes]
        tracker = None
        if any(constraint.required for constraint in constraints):
            tracker = self._prefix_builder.build_tracker(constraints, source.device)
            if config.sampling or config.diversity:
                search_name = "--sampling" if config.sampling else "a diverse search"
                raise SmartStartError(f"{search_name} cannot be used with required phrases")
            given_lengths = list(map(operator.add, given_lengths, tracker.count_required_steps()))
        self._check_target_length(max(given_lengths) + 1)
        # Each sentence's own length sets its limit, where fairseq uses the batch's padded length.
        source_lengths = ((source != layout.pad_id).sum(1) - self._tag_count).tolist()
        max_lengths = []
        for prefix, length, given_length in zip(
            prefixes, source_lengths, given_lengths, strict=True
        ):
            combine = max if prefix.is_verbatim else operator.add
            max_length = combine(config.compute_max_length(length), given_length)
            max_lengths.append(min(max_length, self._max_length))
        prefix_batch = None
        if any(map(any, prefixes)):
            boundaries = self._prefix_builder.boundaries.to(source.device)
            prefix_batch = PrefixConstraintBatch(prefixes, boundaries, layout)
        batch = SearchBatch(
            self._append_hints(source, constraints), source_lengths, max_lengths, prefix_batch
        )
        networks = self._get_networks()
        arguments = (networks, layout, config, self._token_penalties[layout], batch)
        if tracker:
            search: BeamSearch = ConstrainedBeamSearch(*arguments, tracker)
        elif config.diversity:
            strategy = build_diversity_strategy(config.diversity, self._dictionary)
            search = DiverseBeamSearch(*arguments, strategy.step)
        elif prefix_batch or config.sampling:
            search = BeamSearch(*arguments)
        elif layout.reverse:
            even_config = replace(config, beam=max(config.beam // 2, 1) * 2)
            graphs = self._get_graphs(networks)
            search = BidirectionalSearch(networks, layout, even_config, *arguments[3:], graphs)
        else:
            search = BeamSearch(*arguments, self._get_graphs(networks))
        nbest_lists = search.find_hypotheses()
        if not all(nbest_lists):
            if size := config.no_repeat_ngram_size:
                raise SmartStartError(f"no translation satisfies --no-repeat-ngram-size {size}")
            raise DivergedError("the model's scores are not finite: its training has diverged")
        return nbest_lists

    def _append_hints(self, source: Tensor, constraints: Sequence[TargetConstraint]) -> Tensor:
        """An exclusive phrase is a surrogate, which the source has already."""
        if self._layout.hint_id is None or not constraints:
            return source
        phrase_lists = [
            [phrase.tokens for phrase in constraint.required if not phrase.is_exclusive]
            for constraint in constraints
        ]
        lengths = (source != self._layout.pad_id).sum(1).tolist()
        max_length = min(model.encoder.max_positions() for model in self._models)
        return append_hints(source, lengths, phrase_lists, self._layout, max_length)[0]
