"""The tensors of a search: its growing rows, and its finished hypotheses.

B counts the sentences, G their rows, and T the steps for which space is reserved.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..method.start_sampling import mix_hash
from ..method.target_layout import TargetLayout, compute_natural_positions
from .hypothesis import Hypothesis


class Candidates(NamedTuple):
    """Rows extended by one token. Each field is [B, C]."""

    scores: Tensor
    parents: Tensor
    tokens: Tensor

    def select_columns(self, columns: Tensor) -> "Candidates":
        return Candidates(*(field.gather(1, columns) for field in self))


def gather_rows(rows: Tensor, indices: Tensor) -> Tensor:
    """[B, G, T], [B, G'] -> [B, G', T]."""
    return rows.gather(1, indices[:, :, None].expand(-1, -1, rows.size(2)))


class _Histories:
    """Rows of tokens, with the cumulative score after each. Both are 0 beyond a row's end."""

    def __init__(self, shape: tuple[int, int], device: torch.device) -> None:
        self.tokens = torch.zeros(*shape, 0, dtype=torch.long, device=device)  # [B, G, T]
        self.cumulative_scores = torch.zeros(*shape, 0, device=device)  # [B, G, T]
        self.scores = torch.full(shape, -torch.inf, device=device)  # [B, G]; -inf if unused

    def reserve_steps(self, capacity: int) -> None:
        padding = (0, capacity - self.tokens.size(2))
        self.tokens = functional.pad(self.tokens, padding)
        self.cumulative_scores = functional.pad(self.cumulative_scores, padding)

    def select_sentences(self, keep_indices: Tensor) -> None:
        vars(self).update({name: tensor[keep_indices] for name, tensor in vars(self).items()})


class Beams(_Histories):
    def __init__(self, shape: tuple[int, int], first_input_id: int, device: torch.device) -> None:
        super().__init__(shape, device)
        self.last_tokens = torch.full(shape, first_input_id, device=device)  # [B, G]

    def build_histories(self, candidates: Candidates, step: Tensor) -> tuple[Tensor, Tensor]:
        """The candidates' tokens and cumulative scores, [B, C, T]. step: [1]."""
        tokens = gather_rows(self.tokens, candidates.parents)
        scores = gather_rows(self.cumulative_scores, candidates.parents)
        return (
            tokens.index_copy_(2, step, candidates.tokens[:, :, None]),
            scores.index_copy_(2, step, candidates.scores[:, :, None]),
        )

    def replace_rows(self, candidates: Candidates, step: Tensor) -> None:
        self.tokens, self.cumulative_scores = self.build_histories(candidates, step)
        self.scores, self.last_tokens = candidates.scores, candidates.tokens


class FinishedHypotheses(_Histories):
    """Each sentence's best G so far, best first. Their `scores` are normalized."""

    def __init__(self, shape: tuple[int, int], device: torch.device) -> None:
        super().__init__(shape, device)
        self.lengths = torch.zeros(shape, dtype=torch.long, device=device)  # [B, G], without EOS

    def count_hypotheses(self) -> Tensor:
        """[B, 1]."""
        return (self.scores > -torch.inf).sum(1, keepdim=True)

    def find_full_sentences(self) -> Tensor:
        """Those that have G hypotheses, and so have ended. [B, 1]."""
        return self.scores[:, -1:] > -torch.inf

    def add_hypotheses(
        self, tokens: Tensor, cumulative_scores: Tensor, scores: Tensor, length: Tensor
    ) -> None:
        """The arguments are [B, C, T], [B, C, T], [B, C] and [1]."""
        merged = torch.cat([self.scores, scores], 1).sort(dim=1, descending=True, stable=True)
        self.scores, order = (field[:, : self.scores.size(1)] for field in merged)
        self.lengths = torch.cat([self.lengths, length.expand_as(scores)], 1).gather(1, order)
        self.tokens = gather_rows(torch.cat([self.tokens, tokens], 1), order)
        cumulative_scores = torch.cat([self.cumulative_scores, cumulative_scores], 1)
        self.cumulative_scores = gather_rows(cumulative_scores, order)

    def read_hypotheses(
        self, indices: list[int], layout: TargetLayout, max_lengths: list[int]
    ) -> list[list[Hypothesis]]:
        """Copy these sentences' hypotheses to the host. Those of `max_lengths` are truncated."""
        index = torch.tensor(indices, device=self.scores.device)
        log_probs = functional.pad(self.cumulative_scores[index], (1, 0)).diff()
        # A hypothesis of the reverse stream ends with that stream's first input in place of EOS.
        layouts = {entry.first_input_id: entry for entry in (layout.reverse or layout, layout)}
        fields = (self.scores[index], self.lengths[index], self.tokens[index], log_probs)
        return [
            [
                Hypothesis(
                    layouts.get(tokens[n], layout),
                    tokens[:n],
                    token_scores[: n + 1],
                    score,
                    n == max_length,
                )
                for score, n, tokens, token_scores in zip(*rows, strict=True)
                if score > -torch.inf
            ]
            for max_length, *rows in zip(max_lengths, *(f.tolist() for f in fields), strict=True)
        ]


def find_repeated_sentences(
    tokens: Tensor, is_valid: Tensor, length: Tensor, middle_id: int
) -> Tensor:
    """The rotations whose sentence an earlier valid one has too, by a 64-bit hash. Returns [B, C].

    tokens: [B, C, T], of which the first `length`, [1], include one [m]. is_valid: [B, C].
    """
    index = torch.arange(tokens.size(2), device=tokens.device)
    k = (tokens == middle_id).max(2, keepdim=True).indices
    natural_index = compute_natural_positions(index, length - 1, k)
    is_word = (index < length) & (index != k)
    weights = mix_hash(index, 0)[natural_index.clamp(0, len(index) - 1)]
    hashes = (weights * (tokens + 1) * is_word).sum(2)  # [B, C]
    is_equal = (hashes[:, :, None] == hashes[:, None]) & is_valid[:, None]
    return is_equal.tril(-1).any(2)
