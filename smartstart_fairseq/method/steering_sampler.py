"""Choosing, on the host, the rotations and phrase hints that a steerable model trains on."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .batch import Batch
from .phrase_hints import HintSampler, append_hints
from .target_layout import TargetLayout


@dataclass(frozen=True)
class SteeringSampler:
    layout: TargetLayout  # of the rotations
    rotation_share: float
    max_length: int  # the largest n whose rotation fits the decoder's positions
    is_suffix: Tensor  # [vocabulary size]: the token attaches to the previous one
    is_prefix: Tensor  # [vocabulary size]: the token attaches to the next one
    hints: HintSampler | None

    def steer_batch(self, batch: Batch, host_target: Tensor) -> Batch:
        """The batch with `starts`, and with hints in its source."""
        starts = self.sample_starts(host_target)
        batch = batch._replace(
            starts=starts.to(batch.target.device, non_blocking=True),
            host_rotation_count=int(starts.count_nonzero()),
        )
        if not self.hints:
            return batch
        is_word_start = self._find_word_starts(host_target)
        phrases = self.hints.sample_phrases(host_target, batch.host_lengths, is_word_start)
        lengths, max_length = batch.host_source_lengths.tolist(), self.hints.max_source_length
        source, lengths = append_hints(batch.source, lengths, phrases, self.layout, max_length)
        return batch._replace(source=source, host_source_lengths=torch.tensor(lengths))

    def sample_starts(self, target: Tensor) -> Tensor:
        """k of a random word, or 0 for an unrotated sentence. [B, T] -> [B]."""
        n = self.layout.count_tokens(target)
        is_candidate = self._find_word_starts(target) & (torch.arange(target.size(1)) < n[:, None])
        k = n - torch.rand(target.shape).masked_fill(~is_candidate, -1).argmax(1)
        return k * ((n <= self.max_length) & (torch.rand(len(n)) < self.rotation_share))

    def _find_word_starts(self, target: Tensor) -> Tensor:
        """[B, T] -> [B, T]."""
        is_word_start = ~self.is_suffix[target]
        is_word_start[:, 1:] &= ~self.is_prefix[target[:, :-1]]
        return is_word_start
