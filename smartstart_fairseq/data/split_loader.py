"""Loading binarized splits, for one or more language pairs, as one dataset."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from fairseq import utils
from fairseq.data import Dictionary, LanguagePairDataset
from fairseq.tasks.translation import load_langpair_dataset

from ..errors import SmartStartError
from .language_pairs import LanguagePair
from .multi_corpus_dataset import (
    OversampledDataset,
    PerLanguagePairDataset,
    compute_epoch_sizes,
    concatenate_pairs,
)
from .pair_dataset import PairDataset, prepend_language_tag
from .stream_pairs import pair_with_teachers

logger = logging.getLogger(__name__)

_Split = dict[LanguagePair, LanguagePairDataset]


class SplitLoader:
    def __init__(
        self,
        cfg: Any,
        dictionaries: tuple[Dictionary, Dictionary],
        tag_ids: dict[LanguagePair, int | None],
        added_token_count: int,
    ) -> None:
        """`tag_ids` maps each language pair to load to the tag that is prepended to its sources."""
        self._cfg, self._dictionaries = cfg, dictionaries
        self._tag_ids, self._added_token_count = tag_ids, added_token_count

    def load_training_data(self, epoch: int, combine: bool) -> PairDataset:
        cfg, directories = self._cfg, utils.split_paths(self._cfg.data)
        directory = directories[(epoch - 1) % len(directories)]
        general_splits, in_domain_splits = (
            [self._load_split(directory, name, combine) for name in names.split(",") if name]
            for names in (cfg.train_subset, cfg.in_domain_subset or "")
        )
        for language_pair in self._tag_ids:
            if not any(language_pair in split for split in general_splits + in_domain_splits):
                raise SmartStartError(f"{directory} has no training data for {language_pair}")
        if cfg.teacher_subsets:
            outputs = [
                self._load_split(directory, n, False) for n in cfg.teacher_subsets.split(",")
            ]
            general_splits, in_domain_splits = (
                [_add_teachers(split, outputs) for split in splits]
                for splits in (general_splits, in_domain_splits)
            )
        general, in_domain = map(_concatenate_by_language_pair, (general_splits, in_domain_splits))
        datasets = general + in_domain
        if len(datasets) == 1:
            return PairDataset(datasets[0], self._added_token_count)
        epoch_sizes = compute_epoch_sizes(
            list(map(len, general)), list(map(len, in_domain)), cfg.sampling_temperature
        )
        for dataset, size in zip(datasets, epoch_sizes, strict=True):
            logger.info("an epoch draws %d pairs from a corpus of %d", size, len(dataset))
        return OversampledDataset(datasets, self._added_token_count, epoch_sizes, cfg.seed)

    def load_evaluation_data(self, split_name: str, combine: bool) -> PairDataset:
        split = self._load_split(utils.split_paths(self._cfg.data)[0], split_name, combine)
        if len(self._tag_ids) == 1:
            return PairDataset(next(iter(split.values())), self._added_token_count)
        datasets = {str(language_pair): dataset for language_pair, dataset in split.items()}
        return PerLanguagePairDataset(datasets, self._added_token_count)

    def _load_split(self, directory: str, split_name: str, combine: bool) -> _Split:
        cfg, (source_dictionary, target_dictionary) = self._cfg, self._dictionaries
        split = {}
        for language_pair, tag_id in self._tag_ids.items():
            with suppress(FileNotFoundError):  # a split need not have every language pair
                pairs = load_langpair_dataset(
                    directory,
                    split_name,
                    language_pair.source,
                    source_dictionary,
                    language_pair.target,
                    target_dictionary,
                    combine=combine,
                    dataset_impl=cfg.dataset_impl,
                    upsample_primary=cfg.upsample_primary,
                    left_pad_source=cfg.left_pad_source,
                    left_pad_target=False,
                    max_source_positions=cfg.max_source_positions - (tag_id is not None),
                    max_target_positions=cfg.max_target_positions,
                    truncate_source=cfg.truncate_source,
                    shuffle=split_name != "test",
                    pad_to_multiple=cfg.required_seq_len_multiple,
                )
                split[language_pair] = prepend_language_tag(pairs, tag_id)
        if not split:
            language_pairs = " or ".join(map(str, self._tag_ids))
            raise SmartStartError(f"{directory} has no split {split_name!r} for {language_pairs}")
        return split


def _add_teachers(split: _Split, outputs: Sequence[_Split]) -> _Split:
    for language_pair in split:
        if not all(language_pair in output for output in outputs):
            raise SmartStartError(f"one of --teacher-subsets has no data for {language_pair}")
    return {
        language_pair: pair_with_teachers(gold, *(output[language_pair] for output in outputs))
        for language_pair, gold in split.items()
    }


def _concatenate_by_language_pair(splits: Sequence[_Split]) -> list[LanguagePairDataset]:
    language_pairs = dict.fromkeys(language_pair for split in splits for language_pair in split)
    return [
        concatenate_pairs([split[language_pair] for split in splits if language_pair in split])
        for language_pair in language_pairs
    ]
