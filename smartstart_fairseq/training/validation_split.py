"""Holds out a validation split that shares no sentence with the training data.

Sentences are the nodes of a graph whose edges are the pairs of all corpora and directions. Whole
connected components are held out, so a repeated sentence cannot end up on both sides of the split.
"""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import blake2b
from itertools import chain, compress

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..errors import SmartStartError
from ..text.parallel_corpus import DerivedCorpus, NumberedRow
from .corpora import PairCorpus, TrainingCorpora

_FRACTION = 0.1
_MAX_PAIRS = 1000  # in each direction
_SMALL_COMPONENT_PAIRS = 10  # larger ones are mostly repeated phrases, and are the last resort
_MAX_CANDIDATES = 50 * _MAX_PAIRS  # components tried for each direction


def hold_out_validation(all_corpora: TrainingCorpora) -> TrainingCorpora:
    """The result depends on the text alone, not on the order of the pairs or the file format."""
    corpora = all_corpora.all_training
    first_eligible = len(all_corpora.train) if all_corpora.in_domain else 0
    eligible = corpora[first_eligible:]
    directions = list(dict.fromkeys(corpus.direction for corpus in eligible))
    # (directions, corpora): whether the corpus's held-out pairs validate the direction
    membership = np.array([[corpus.direction == pair for corpus in corpora] for pair in directions])
    membership[:, :first_eligible] = False

    components, sort_keys = _find_components(corpora)
    is_selected = _select_components(components, sort_keys, membership)
    if not is_selected.any():
        names = ", ".join(dict.fromkeys(corpus.name for corpus in eligible))
        raise SmartStartError(
            f"cannot hold out validation pairs from {names}: there are too few pairs, or they "
            "share their sentences; pass --valid"
        )
    masks = [is_selected[labels] for labels in components]

    valid, notes = [], list(all_corpora.notes)
    for direction, is_member in zip(directions, membership, strict=True):
        members = list(compress(zip(corpora, masks, strict=True), is_member))
        pairs = [
            pair for corpus, mask in members for pair in compress(corpus.text.read_pairs(), mask)
        ]
        names = ", ".join(corpus.name for corpus, _ in members)
        if pairs:
            files = members[0][0].text
            text = DerivedCorpus(files.source, files.target, list(enumerate(pairs, 1)).copy)
            valid.append(PairCorpus("held-out", direction, text, text.compute_statistics()))
        notes.append(
            f"{names} ({direction}): holding out {len(pairs):,} of "
            f"{sum(corpus.statistics.pairs for corpus, _ in members):,} pairs for validation"
        )
    notes += [
        f"{corpus}: leaving out {mask.sum():,} pair(s) linked to held-out pairs "
        "by a shared sentence"
        for corpus, mask in zip(corpora[:first_eligible], masks, strict=False)
        if mask.any()
    ]
    remaining = [_remove_pairs(corpus, mask) for corpus, mask in zip(corpora, masks, strict=True)]
    train, in_domain = remaining[: len(all_corpora.train)], remaining[len(all_corpora.train) :]
    return replace(all_corpora, train=train, valid=valid, in_domain=in_domain, notes=notes)


def _hash_sentence(sentence: str) -> int:
    return int.from_bytes(blake2b(sentence.casefold().encode(), digest_size=8).digest(), "big")


def _find_components(corpora: list[PairCorpus]) -> tuple[list[np.ndarray], np.ndarray]:
    """For each corpus the component of each pair, and for each component a pseudo-random key."""
    sentences = chain.from_iterable(pair for corpus in corpora for pair in corpus.text.read_pairs())
    hashes, nodes = np.unique(
        np.fromiter(map(_hash_sentence, sentences), np.uint64), return_inverse=True
    )
    sources, targets = nodes[::2], nodes[1::2]
    edges = np.ones(len(sources), bool), (sources, targets)
    graph = sparse.csr_matrix(edges, shape=(len(hashes), len(hashes)))
    _, labels = connected_components(graph, directed=False)
    # The low bits of the smallest hash: its high bits would favor large components.
    sort_keys = hashes[np.unique(labels, return_index=True)[1]].astype(np.uint32)
    boundaries = np.cumsum([corpus.statistics.pairs for corpus in corpora])[:-1]
    return np.split(labels[sources], boundaries), sort_keys


def _select_components(
    components: list[np.ndarray], sort_keys: np.ndarray, membership: np.ndarray
) -> np.ndarray:
    """Whether each component is held out. Every corpus keeps at least half of its pairs."""
    corpus_sizes = np.array([len(labels) for labels in components])
    corpus_indices = np.repeat(np.arange(len(components)), corpus_sizes)
    # (components, corpora): pair counts
    counts = sparse.csr_matrix(
        (np.ones(len(corpus_indices), np.int32), (np.concatenate(components), corpus_indices))
    )
    discarded = counts @ ~membership.any(axis=0)  # pairs that would neither train nor validate

    def rank_candidates(direction: int) -> Iterator[int]:
        sizes = counts @ membership[direction]
        candidates = np.flatnonzero(sizes)
        size_keys = np.maximum(sizes[candidates], _SMALL_COMPONENT_PAIRS)
        order = np.lexsort((sort_keys[candidates], size_keys, discarded[candidates]))
        return iter(candidates[order[:_MAX_CANDIDATES]])

    is_selected = np.zeros(len(sort_keys), bool)
    removed = np.zeros_like(corpus_sizes)
    quotas = np.clip(np.round(_FRACTION * (membership @ corpus_sizes)), 1, _MAX_PAIRS)
    # The second pass lets a direction that is still empty exceed the quotas by one component.
    for target_counts, limits in ((quotas, quotas), (np.ones_like(quotas), _MAX_PAIRS)):
        unfilled = np.flatnonzero(membership @ removed < target_counts).tolist()
        queues = {direction: rank_candidates(direction) for direction in unfilled}
        while queues:
            # Directions are interleaved, since a shared component counts toward each limit.
            progress = membership @ removed / target_counts
            direction = min(queues, key=progress.__getitem__)
            component = next(queues[direction], None)
            if component is None or progress[direction] >= 1:
                del queues[direction]
            elif not is_selected[component]:
                total = removed + counts[component].toarray()[0]
                if (membership @ total <= limits).all() and (2 * total <= corpus_sizes).all():
                    removed, is_selected[component] = total, True
    return is_selected


def _remove_pairs(corpus: PairCorpus, is_removed: np.ndarray) -> PairCorpus:
    """The statistics keep the file's one-sided lines, which are still reported."""
    original = corpus.text

    def read_rows() -> Iterator[NumberedRow]:
        return enumerate(compress(original.read_pairs(), ~is_removed), 1)

    text = DerivedCorpus(original.source, original.target, read_rows)
    statistics = text.compute_statistics()
    return replace(
        corpus,
        text=text,
        statistics=replace(corpus.statistics, pairs=statistics.pairs, digest=statistics.digest),
    )
