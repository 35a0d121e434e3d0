"""SB-NMT's training data, in which each gold target is paired with a teacher's translation.

With gold text in both streams, each could attend to its own future tokens in the other.
"""

import logging
from typing import Any

import numpy as np
import torch
from fairseq.data import FairseqDataset, LanguagePairDataset
from torch import Tensor

from ..errors import SmartStartError
from .multi_corpus_dataset import concatenate_pairs, replace_sentences

logger = logging.getLogger(__name__)


class _JoinedSentences(FairseqDataset):
    """Item i concatenates one sentence of each part, a dataset with the indices to take from it."""

    def __init__(self, *parts: tuple[Any, np.ndarray]) -> None:
        self._parts = parts
        # Each sentence gets its own row, so the longest one has to fit the positions.
        self.sizes = np.max([dataset.sizes[indices] for dataset, indices in parts], axis=0)

    def __getitem__(self, index: int) -> Tensor:
        return torch.cat([dataset[int(indices[index])] for dataset, indices in self._parts])

    def __len__(self) -> int:
        return len(self.sizes)


def _hash_sources(pairs: LanguagePairDataset) -> np.ndarray:
    hashes = (hash(pairs.src[index].numpy().tobytes()) for index in range(len(pairs)))
    return np.fromiter(hashes, np.int64, len(pairs))


def _match_sources(
    gold_hashes: np.ndarray, teacher: LanguagePairDataset
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of gold pairs and of their translations. Filters drop other lines from each."""
    hashes, first_indices = np.unique(_hash_sources(teacher), return_index=True)
    gold_indices = np.flatnonzero(np.isin(gold_hashes, hashes))
    if not len(gold_indices):
        raise SmartStartError("a split of --teacher-subsets shares no source with --train-subset")
    if missing_count := len(gold_hashes) - len(gold_indices):
        logger.warning("dropped %d pairs without a teacher's translation", missing_count)
    return gold_indices, first_indices[hashes.searchsorted(gold_hashes[gold_indices])]


def pair_with_teachers(
    gold: LanguagePairDataset, l2r_output: LanguagePairDataset, r2l_output: LanguagePairDataset
) -> LanguagePairDataset:
    """Two examples for each gold pair, one with gold text in each stream.

    A target is the left-to-right stream's text, then the other's, both in natural order with EOS.
    """
    gold_hashes, datasets = _hash_sources(gold), []
    for teacher, step in ((r2l_output, 1), (l2r_output, -1)):
        gold_indices, teacher_indices = _match_sources(gold_hashes, teacher)
        sources = _JoinedSentences((gold.src, gold_indices))
        targets = _JoinedSentences(
            *[(gold.tgt, gold_indices), (teacher.tgt, teacher_indices)][::step]
        )
        datasets.append(replace_sentences(gold, sources, targets))
    return concatenate_pairs(datasets)
