"""A finished translation."""

from dataclasses import dataclass
from typing import TypeVar

from torch import Tensor

from ..method.target_layout import TargetLayout

NumberT = TypeVar("NumberT", float, Tensor)


def normalize_score(log_prob: NumberT, token_count: NumberT, length_penalty: float) -> NumberT:
    """Apply the length penalty. `token_count` excludes [m] and EOS; EOS counts, as in fairseq."""
    return log_prob / (token_count + 1) ** length_penalty


@dataclass(frozen=True)
class Hypothesis:
    layout: TargetLayout
    written: list[int]  # in decoding order, without EOS
    written_log_probs: list[float]  # one for each token of `written`, then EOS's
    score: float
    is_truncated: bool = False  # the length limit forced its end

    @classmethod
    def from_log_probs(
        cls,
        layout: TargetLayout,
        written: list[int],
        log_probs: list[float],
        length_penalty: float,
    ) -> "Hypothesis":
        token_count = len(written) - layout.added_token_count
        score = normalize_score(sum(log_probs), token_count, length_penalty)
        return cls(layout, written, log_probs, score)

    def compute_score(self, length_penalty: float) -> float:
        """The score under another length penalty."""
        return normalize_score(sum(self.written_log_probs), self.token_count, length_penalty)

    @property
    def token_count(self) -> int:
        return len(self.written) - self.layout.added_token_count

    @property
    def tokens(self) -> tuple[int, ...]:
        """In natural order, without EOS."""
        return self.layout.to_natural_order(self.written)

    @property
    def start(self) -> int:
        """k: decoding began with the k-th token from the end."""
        return self.layout.get_start(self.written)

    @property
    def log_probs(self) -> list[float]:
        """One for each of `tokens`, then EOS's. [m]'s is added to EOS's, which keeps the sum."""
        log_probs = self.written_log_probs
        middle_log_prob = log_probs[self.start] if self.layout.added_token_count else 0.0
        indices = self.layout.get_natural_indices(self.written)
        return [*(log_probs[index] for index in indices), log_probs[-1] + middle_log_prob]
