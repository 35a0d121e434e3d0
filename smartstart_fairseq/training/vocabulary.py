"""Learning a vocabulary from a balanced sample, or copying a parent model's."""

import itertools
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from fairseq.data import Dictionary
from rich.console import Console

from ..config.text_config import SIDES, Side, TextConfig
from ..data.special_symbols import TENSOR_CORE_MULTIPLE
from ..text.parallel_corpus import Row
from ..text.subwords import SPECIAL_SYMBOLS, SUBWORD_MODELS
from .corpora import PairCorpus, count_pairs
from .progress import StepProgress

_MAX_SAMPLE_PAIRS = 250_000


def _group_corpora(corpora: Sequence[PairCorpus]) -> list[list[PairCorpus]]:
    """Training corpora of one domain and direction form a group. Any other corpus is its own."""
    groups: dict[object, list[PairCorpus]] = {}
    for index, corpus in enumerate(corpora):
        key = (corpus.domain, corpus.direction) if corpus.domain else index
        groups.setdefault(key, []).append(corpus)
    return list(groups.values())


def _sample_group(group: list[PairCorpus], sample_size: int, text: TextConfig) -> Iterator[Row]:
    """Up to `sample_size` pairs, evenly spaced over the concatenation of the corpora."""
    total, offset = count_pairs(group), 0
    for corpus in group:
        mask = (index * sample_size % total < sample_size for index in itertools.count(offset))
        yield from corpus.read_tokenized_pairs(text, mask)
        offset += corpus.statistics.pairs


def sample_balanced_text(
    corpora: Sequence[PairCorpus], text: TextConfig, console: Console | None = None
) -> dict[Side, list[str]]:
    """Equally many pairs from each group: a large one is subsampled, and a small one repeated."""
    groups = _group_corpora(corpora)
    sample_size = min(max(map(count_pairs, groups)), _MAX_SAMPLE_PAIRS // len(groups))
    pairs: list[Row] = []
    with StepProgress(console, "sampling", "pairs", sample_size * len(groups)) as progress:
        for group in groups:
            repeated_pairs = itertools.cycle(_sample_group(group, sample_size, text))
            pairs += progress.track_items(itertools.islice(repeated_pairs, sample_size))
    return {side: [pair[column] for pair in pairs] for column, side in enumerate(SIDES)}


def learn_vocabulary(
    corpora: Sequence[PairCorpus],
    text: TextConfig,
    merges: int | None,
    vocabulary_size: int | None,
    directory: Path,
    console: Console | None = None,
) -> None:
    """Write the dictionaries and subword models. `vocabulary_size` applies if `merges` is None."""
    sample = sample_balanced_text(corpora, text, console)
    for sides in [SIDES] if text.shared_vocabulary else [(side,) for side in SIDES]:
        lines = [line for side in sides for line in sample[side]]
        base_size = len(SPECIAL_SYMBOLS) + len(set(itertools.chain.from_iterable(lines)))
        merge_count = merges or max((vocabulary_size or 0) - base_size, 1)
        path = directory / text.get_subword_file(sides[0])
        with StepProgress(console, text.subwords, "merges", merge_count) as progress:
            symbols = SUBWORD_MODELS[text.subwords].learn(
                lines, merge_count, path, progress.advance, byte_fallback=bool(text.lossless)
            )
        dictionary = Dictionary()
        for symbol in symbols[len(SPECIAL_SYMBOLS) :]:
            dictionary.add_symbol(symbol)
        dictionary.pad_to_multiple_(TENSOR_CORE_MULTIPLE)
        for name in (name for side in sides for name in text.list_dictionary_files(side)):
            dictionary.save(str(directory / name))


def copy_vocabulary(
    parent_directory: Path, parent_text: TextConfig, directory: Path, text: TextConfig
) -> None:
    """`text` may have more languages than `parent_text`; each gets its side's dictionary."""
    for side in SIDES:
        subword_path = parent_directory / parent_text.get_subword_file(side)
        dictionary_path = parent_directory / parent_text.list_dictionary_files(side)[0]
        shutil.copyfile(subword_path, directory / text.get_subword_file(side))
        for name in text.list_dictionary_files(side):
            shutil.copyfile(dictionary_path, directory / name)
