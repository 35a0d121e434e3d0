"""Converting parallel text to fairseq's binary files, in constant memory."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from fairseq.data import indexed_dataset
from pydantic import Field
from rich.console import Console

from ..config.text_config import ADDED_TOKEN_COUNT, SIDES, TextConfig
from ..data.language_pairs import LanguagePair
from ..data.multi_corpus_dataset import compute_epoch_sizes
from ..errors import SmartStartError
from ..storage.records import StoredRecord, store_as
from ..text.parallel_corpus import Row
from ..text.process_pool import split_into_batches
from ..text.subwords import UNKNOWN_ID, SubwordModel
from ..text.surrogates import generate_surrogate_pairs
from .corpora import Domain, PairCorpus, TrainingCorpora, count_pairs
from .progress import StepProgress

# With more subwords per space-delimited "word", spaces do not mark words, as in Chinese.
_MAX_SUBWORDS_PER_WORD = 4

_MIN_CHARACTER_COUNT = 5  # with fewer examples, copying a word is safer than translating it

_EncodedPair = tuple[list[int], list[int]]


class SplitStatistics(StoredRecord):
    pair_count: Annotated[int, store_as("pairs")] = 0  # after filtering
    length_filtered_count: Annotated[int, store_as("too_long")] = 0
    ratio_filtered_count: Annotated[int, store_as("lopsided")] = 0
    token_count: Annotated[int, store_as("tokens")] = 0  # as in batching: each pair's longer side
    subword_count: Annotated[int, store_as("subwords")] = 0
    unknown_subword_count: Annotated[int, store_as("unknown")] = 0
    unknown_pair_count: Annotated[int, store_as("with_unknown")] = 0  # with an unknown subword
    target_subword_count: Annotated[int, store_as("target_subwords")] = 0
    target_word_count: Annotated[int, store_as("target_words")] = 0
    direction: LanguagePair | None = None  # None in records that were stored without it
    byte_characters: dict[str, int] = Field(default_factory=dict)  # how often each was encoded so


@dataclass(frozen=True)
class EpochGroup:
    """The training corpora of one domain and direction, which are sampled as one corpus."""

    domain: Domain
    direction: LanguagePair | None
    pair_count: int
    token_count: int
    epoch_pair_count: int  # after oversampling


def _group_by_direction(splits: list[SplitStatistics]) -> list[list[SplitStatistics]]:
    """A record without directions keeps one group per corpus, and so its run's update count."""
    groups: dict[object, list[SplitStatistics]] = {}
    for index, split in enumerate(splits):
        groups.setdefault(split.direction or index, []).append(split)
    return list(groups.values())


class BinarizationRecord(StoredRecord):
    """Each list is parallel to the list of the same name in `TrainingCorpora`."""

    train: list[SplitStatistics]
    in_domain: list[SplitStatistics]

    @property
    def all_training(self) -> list[SplitStatistics]:
        return self.train + self.in_domain

    @property
    def has_spaced_words(self) -> bool:
        return all(
            split.target_subword_count <= _MAX_SUBWORDS_PER_WORD * split.target_word_count
            for split in self.all_training
        )

    def list_frequent_byte_characters(self) -> list[str]:
        counts = sum((Counter(split.byte_characters) for split in self.all_training), Counter())
        return [character for character, count in counts.items() if count >= _MIN_CHARACTER_COUNT]

    def compute_epoch_groups(self, temperature: float | None) -> list[EpochGroup]:
        """`temperature` is the setting `sampling_temperature`. The general domain comes first."""
        general, in_domain = map(_group_by_direction, (self.train, self.in_domain))
        groups, general_count = general + in_domain, len(general)
        sizes = [sum(split.pair_count for split in group) for group in groups]
        epoch_sizes = compute_epoch_sizes(
            sizes[:general_count], sizes[general_count:], temperature or np.inf
        )
        return [
            EpochGroup(
                "train" if index < general_count else "in_domain",
                group[0].direction,
                sizes[index],
                sum(split.token_count for split in group),
                epoch_sizes[index],
            )
            for index, group in enumerate(groups)
        ]

    def count_epoch_tokens(self, temperature: float | None) -> float:
        groups = self.compute_epoch_groups(temperature)
        return sum(
            group.epoch_pair_count * group.token_count / group.pair_count for group in groups
        )


def get_split_names(corpus_names: Sequence[str], suffix: str) -> dict[str, str]:
    """fairseq's split name by corpus name. None ends in a digit, which would mean a shard."""
    names = list(dict.fromkeys(corpus_names))
    return {name: suffix if len(names) == 1 else f"{n}_{suffix}" for n, name in enumerate(names, 1)}


def binarize_corpora(
    corpora: TrainingCorpora,
    text: TextConfig,
    max_ratio: float | None,
    directory: Path,
    console: Console | None = None,
) -> BinarizationRecord:
    """Add the splits to a directory that holds the vocabulary, as fairseq-preprocess would."""

    def add_split(
        members: list[PairCorpus], split: str, is_training: bool, ratio: float | None = None
    ) -> SplitStatistics:
        # SB-NMT cannot use a pair with surrogates, since no teacher has translated its source.
        adds_pairs = is_training and bool(text.lossless) and not corpora.teacher_outputs
        pairs = (pair for corpus in members for pair in corpus.read_tokenized_pairs(text))
        description, direction = ", ".join(map(str, members)), members[0].direction
        with StepProgress(console, description, "pairs", count_pairs(members)) as progress:
            tracked_pairs = progress.track_items(pairs)
            statistics = write_split(
                tracked_pairs, direction, text, directory, split, ratio, adds_pairs
            )
        if not statistics.pair_count:
            ratio_cause = f", or has a length ratio above max_ratio={ratio}"
            raise SmartStartError(
                f"every pair in {members[0]} is longer than max_length={text.max_length}"
                f"{ratio_cause if statistics.ratio_filtered_count else ''}"
            )
        return statistics

    def add_domain(members: list[PairCorpus], domain: Domain) -> list[SplitStatistics]:
        split_names = get_split_names([corpus.name for corpus in members], domain)
        return [
            add_split([corpus], split_names[corpus.name], True, max_ratio) for corpus in members
        ]

    for direction in dict.fromkeys(corpus.direction for corpus in corpora.valid):
        add_split([c for c in corpora.valid if c.direction == direction], "valid", False)
    teacher_splits = get_split_names([corpus.name for corpus in corpora.teacher_outputs], "teacher")
    for corpus in corpora.teacher_outputs:
        add_split(
            [corpus], teacher_splits[corpus.name], True
        )  # `max_ratio` filters only gold pairs
    return BinarizationRecord(
        train=add_domain(corpora.train, "train"),
        in_domain=add_domain(corpora.in_domain, "in_domain"),
    )


def write_split(
    tokenized_pairs: Iterable[Row],
    direction: LanguagePair,
    text: TextConfig,
    directory: Path,
    split: str,
    max_ratio: float | None = None,
    adds_surrogate_pairs: bool = False,
) -> SplitStatistics:
    """Encode the pairs with the vocabulary in `directory`, and write their .bin and .idx files."""
    statistics = SplitStatistics(direction=direction)
    dictionaries = [text.load_dictionary(directory, side) for side in SIDES]
    subword_models, byte_characters = text.load_subword_models(directory), Counter[str]()
    with ExitStack() as stack:
        builders = []
        for language, dictionary in zip(direction, dictionaries, strict=True):
            prefix = f"{directory / split}.{direction}.{language}"
            builders.append(indexed_dataset.make_builder(f"{prefix}.bin", "mmap", len(dictionary)))
            stack.callback(builders[-1].finalize, f"{prefix}.idx")
        for batch in split_into_batches(tokenized_pairs):
            pairs = _encode_pairs(batch, subword_models)
            statistics.target_subword_count += sum(len(target) for _, target in pairs)
            statistics.target_word_count += sum(target.count(" ") + 1 for _, target in batch)
            pairs = _filter_pairs(pairs, text.max_length, max_ratio, statistics)
            byte_characters.update(_generate_byte_characters(pairs, subword_models))
            if adds_surrogate_pairs:
                added_pairs = list(generate_surrogate_pairs(batch, text.lowercase))
                encoded = _encode_pairs(added_pairs, subword_models)
                encoded = _filter_pairs(encoded, text.max_length, max_ratio, SplitStatistics())
                pairs += (pair for pair in encoded if UNKNOWN_ID not in pair[0] + pair[1])
            for pair in pairs:
                for builder, ids in zip(builders, pair, strict=True):
                    # torch.tensor converts a list several times more slowly than numpy.
                    builder.add_item(torch.from_numpy(np.array([*ids, dictionaries[0].eos()])))
    statistics.byte_characters = dict(byte_characters)
    return statistics


def _encode_pairs(
    rows: Sequence[Row], subword_models: Sequence[SubwordModel]
) -> list[_EncodedPair]:
    source_ids, target_ids = (
        model.encode([row[side] for row in rows]) for side, model in enumerate(subword_models)
    )
    return list(zip(source_ids, target_ids, strict=True))


def _generate_byte_characters(
    pairs: list[_EncodedPair], subword_models: Sequence[SubwordModel]
) -> Iterator[str]:
    for side, model in enumerate(subword_models):
        byte_ids = model.unknown_ids - {UNKNOWN_ID}
        for pair in pairs:
            if not byte_ids.isdisjoint(pair[side]):
                yield from model.decode([token for token in pair[side] if token in byte_ids])


def _filter_pairs(
    pairs: list[_EncodedPair], max_length: int, max_ratio: float | None, statistics: SplitStatistics
) -> list[_EncodedPair]:
    """The pairs within both limits. Adds their counts to `statistics`."""
    short_pairs = [pair for pair in pairs if max(map(len, pair)) <= max_length]
    accepted_pairs = [
        pair
        for pair in short_pairs
        if not max_ratio or max(map(len, pair)) <= max_ratio * min(map(len, pair))
    ]
    unknown_counts = [sum(ids.count(UNKNOWN_ID) for ids in pair) for pair in accepted_pairs]
    statistics.pair_count += len(accepted_pairs)
    statistics.length_filtered_count += len(pairs) - len(short_pairs)
    statistics.ratio_filtered_count += len(short_pairs) - len(accepted_pairs)
    statistics.token_count += sum(max(map(len, p)) + ADDED_TOKEN_COUNT for p in accepted_pairs)
    statistics.subword_count += sum(len(source) + len(target) for source, target in accepted_pairs)
    statistics.unknown_subword_count += sum(unknown_counts)
    statistics.unknown_pair_count += sum(map(bool, unknown_counts))
    return accepted_pairs
