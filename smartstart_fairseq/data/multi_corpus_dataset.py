"""Several corpora as one dataset: oversampled for training, and batched apart for validation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from fairseq.data import ConcatDataset, LanguagePairDataset

from .pair_dataset import PairDataset


def _apply_temperature(sizes: Sequence[int], temperature: float) -> list[int]:
    """In proportion to size ** (1 / temperature), with the largest corpus unchanged."""
    max_size = max(sizes)
    return [size and round(max_size * (size / max_size) ** (1 / temperature)) for size in sizes]


def compute_epoch_sizes(
    general_sizes: Sequence[int], in_domain_sizes: Sequence[int], temperature: float
) -> list[int]:
    """Each corpus's pair count in an epoch. The in-domain corpora, if any, make up half of it."""
    domains = [
        _apply_temperature(sizes, temperature)
        for sizes in (general_sizes, in_domain_sizes)
        if sizes
    ]
    domain_size = max(map(sum, domains))
    return [round(size * domain_size / max(sum(sizes), 1)) for sizes in domains for size in sizes]


def replace_sentences(
    pairs: LanguagePairDataset, sources: Any, targets: Any
) -> LanguagePairDataset:
    """A dataset with the dictionaries and options of `pairs`. Both sides need `sizes`."""
    return LanguagePairDataset(
        sources,
        sources.sizes,
        pairs.src_dict,
        targets,
        targets.sizes,
        pairs.tgt_dict,
        left_pad_source=pairs.left_pad_source,
        shuffle=pairs.shuffle,
        pad_to_multiple=pairs.pad_to_multiple,
    )


def concatenate_pairs(datasets: Sequence[LanguagePairDataset]) -> LanguagePairDataset:
    if len(datasets) == 1:
        return datasets[0]
    sources = ConcatDataset([dataset.src for dataset in datasets])
    targets = ConcatDataset([dataset.tgt for dataset in datasets])
    return replace_sentences(datasets[0], sources, targets)


class _ConcatPairDataset(PairDataset):
    def __init__(self, datasets: Sequence[LanguagePairDataset], added_token_count: int) -> None:
        super().__init__(concatenate_pairs(datasets), added_token_count)
        self._offsets = np.cumsum([0, *map(len, datasets)])


class OversampledDataset(_ConcatPairDataset):
    """Only indices are repeated. The remainder after whole repetitions is resampled each epoch."""

    can_reuse_epoch_itr_across_epochs = False

    def __init__(
        self,
        datasets: Sequence[LanguagePairDataset],
        added_token_count: int,
        epoch_sizes: list[int],
        seed: int,
    ) -> None:
        super().__init__(datasets, added_token_count)
        self._epoch_sizes, self._seed, self._epoch = epoch_sizes, seed, 1

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def ordered_indices(self) -> np.ndarray:
        rng = np.random.default_rng([self._seed, self._epoch])
        ranges = zip(self._offsets, self._offsets[1:], self._epoch_sizes, strict=False)
        indices = np.concatenate(
            [np.resize(start + rng.permutation(end - start), size) for start, end, size in ranges]
        )
        rng.shuffle(indices)
        for lengths in (self.tgt_sizes, self.src_sizes):
            # numpy sorts 16-bit keys by radix sort, which is several times faster.
            keys = lengths.clip(max=2**16 - 1).astype(np.uint16)
            indices = indices[keys[indices].argsort(kind="stable")]
        return indices


class PerLanguagePairDataset(_ConcatPairDataset):
    """No batch mixes language pairs, so each batch has a `language_pair` to be scored under."""

    def __init__(self, datasets: dict[str, LanguagePairDataset], added_token_count: int) -> None:
        super().__init__(list(datasets.values()), added_token_count)
        self._language_pairs = list(datasets)

    def _find_dataset_index(self, indices: Any) -> Any:
        return self._offsets.searchsorted(indices, side="right") - 1

    def batch_by_size(self, indices: np.ndarray, *args: Any, **limits: Any) -> list[np.ndarray]:
        dataset_indices, batches = self._find_dataset_index(indices), []
        for dataset_index in np.unique(dataset_indices):
            selected = indices[dataset_indices == dataset_index]
            batches += super().batch_by_size(selected, *args, **limits)
        return batches

    def collater(self, samples: list[dict[str, Any]], pad_to_length: Any = None) -> dict[str, Any]:
        batch = super().collater(samples, pad_to_length)
        if batch:
            batch["language_pair"] = self._language_pairs[
                self._find_dataset_index(samples[0]["id"])
            ]
        return batch
