"""The corpora of one system."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress, repeat
from typing import Literal

from ..config.text_config import TextConfig
from ..data.language_pairs import LanguagePair
from ..text.parallel_corpus import Corpus, CorpusStatistics, Row
from ..text.tokenizer import tokenize_rows

Domain = Literal["train", "in_domain"]


@dataclass(frozen=True)
class PairCorpus:
    """A named corpus in one translation direction."""

    name: str
    direction: LanguagePair
    text: Corpus
    statistics: CorpusStatistics
    tokens: Corpus | None = None  # the lines of `text` as unescaped Moses tokens, if stored
    domain: Domain | None = field(default=None, compare=False)  # set by `all_training`

    def __str__(self) -> str:
        return f"{self.name} ({self.direction})"

    def read_tokenized_pairs(
        self, config: TextConfig, mask: Iterable[bool] | None = None
    ) -> Iterator[Row]:
        """The input of the subword model. `mask` selects pairs before they are tokenized."""
        tokens = self.tokens if config.tokenizer == "moses" else None
        pairs = compress((tokens or self.text).read_pairs(), repeat(True) if mask is None else mask)
        source_tokenizer = config.build_source_tokenizer()
        target_tokenizer = config.build_target_tokenizer(self.direction.target)
        return tokenize_rows(pairs, source_tokenizer, target_tokenizer, tokens is not None)


def get_corpus_digests(corpora: Iterable[PairCorpus]) -> list[tuple[LanguagePair, str]]:
    """What identifies `corpora` in a cache key."""
    return [(corpus.direction, corpus.statistics.digest) for corpus in corpora]


def count_pairs(corpora: Iterable[PairCorpus]) -> int:
    return sum(corpus.statistics.pairs for corpus in corpora)


@dataclass(frozen=True)
class TrainingCorpora:
    train: list[PairCorpus]
    valid: list[PairCorpus]
    in_domain: list[PairCorpus] = field(default_factory=list)
    vocabulary: list[PairCorpus] = field(default_factory=list)  # if empty, all training corpora
    teacher_outputs: list[PairCorpus] = field(default_factory=list)  # left to right, then reverse
    notes: list[str] = field(default_factory=list, kw_only=True)  # for the user; not in any key

    @property
    def all_training(self) -> list[PairCorpus]:
        general = [replace(corpus, domain="train") for corpus in self.train]
        return general + [replace(corpus, domain="in_domain") for corpus in self.in_domain]

    @property
    def directions(self) -> list[LanguagePair]:
        return list(dict.fromkeys(corpus.direction for corpus in self.all_training))

    @property
    def pair_count(self) -> int:
        return count_pairs(self.all_training)

    def get_digests(self) -> list[list[tuple[LanguagePair, str]]]:
        groups = [self.train, self.valid, self.in_domain, self.vocabulary]
        groups += filter(None, [self.teacher_outputs])  # stored keys have no empty entry for it
        return list(map(get_corpus_digests, groups))
