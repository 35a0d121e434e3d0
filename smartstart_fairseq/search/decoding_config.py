"""The decoding options, shared by model directories, both engines and fairseq's commands."""

import math
from dataclasses import dataclass

from .sampling import Sampling


@dataclass(frozen=True)
class Diversity:
    """Groups (Vijayakumar et al., 2018) if `group_count` > 0, else siblings (Li et al., 2016)."""

    group_count: int
    penalty: float


@dataclass(frozen=True)
class DecodingConfig:
    """The defaults are those of `smartstart translate`. Lengths exclude [m] and EOS."""

    beam: int = 5
    nbest: int = 1  # a search with required phrases stops when this many are unlikely to be beaten
    length_penalty: float = 1.0
    min_length: int = 1
    max_len_a: float = 3
    max_len_b: int = 20
    temperature: float = 1.0
    unk_penalty: float = math.inf
    suppress_special_tokens: bool = True  # otherwise only padding is banned, as in stock fairseq
    sampling: Sampling | None = None
    diversity: Diversity | None = None
    no_repeat_ngram_size: int = 0  # no n-gram of this size occurs twice; 0 allows any
    beam_threshold: float = math.inf  # in nats: a row that trails the best by more is dropped
    cuda_graphs: bool = False  # on a GPU, for a beam search without constraints

    @property
    def is_pruned(self) -> bool:
        """Pruning keeps only the rows that may yield the single best hypothesis."""
        return self.beam_threshold < math.inf and self.nbest == 1 and not self.sampling

    def compute_max_length(self, source_length: int) -> int:
        """The longest translation of a source, whose length includes EOS and excludes any tag."""
        return int(self.max_len_a * source_length + self.max_len_b)
