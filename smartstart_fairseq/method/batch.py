"""A batch of training pairs, and its padding to one of a few static shapes."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .target_layout import TargetLayout

_BUCKETS_PER_DOUBLING = 4
_MIN_LENGTH_STEP = 4


class Batch(NamedTuple):
    """The `host_` fields stay on the host, so that a step never synchronizes with the device.

    They size the packed tensors, and may be upper bounds: surplus tokens get no weight.
    """

    source: Tensor  # [B, L]
    target: Tensor  # [B, T]: natural order, EOS, padding
    seeds: Tensor  # [B], from `compute_sentence_seeds`
    host_source_lengths: Tensor  # [B], with EOS
    host_lengths: Tensor  # [B]: n of each target
    starts: Tensor | None = None  # [B]: for a steerable model, k of a rotation, or 0 for none
    host_rotation_count: int = 0  # of the non-zero `starts`
    reverse_target: Tensor | None = None  # like `target`: the text of a right-to-left stream
    host_reverse_token_count: int = 0
    sentence_mask: Tensor | None = None  # [B]: false for a padding sentence

    @property
    def source_token_count(self) -> int:
        return int(self.host_source_lengths.sum())

    @property
    def target_token_count(self) -> int:
        """With EOS, and without [m]."""
        return int((self.host_lengths + 1).sum())

    def mask_weights(self, weights: Tensor) -> Tensor:
        """Zero the weights of the padding sentences. [B, G] -> [B, G]."""
        return weights if self.sentence_mask is None else weights * self.sentence_mask[:, None]

    def get_device_tensors(self) -> dict[str, Tensor]:
        fields = self._asdict().items()
        return {name: x for name, x in fields if x is not None and not name.startswith("host_")}

    def replace_tensors(self, tensors: dict[str, Any]) -> "Batch":
        return self._replace(**tensors)


def _round_up_size(size: int, min_step: int) -> int:
    step = max((1 << size.bit_length() - 1) // _BUCKETS_PER_DOUBLING, min_step)
    return -(-size // step) * step


def pad_to_bucket(batch: Batch, layout: TargetLayout) -> Batch:
    """A batch with the same loss, whose `host_` fields depend on nothing but its shape.

    Source and target get one length, since a limit on tokens then leaves few distinct shapes.
    """
    sentence_count = len(batch.source)
    size = _round_up_size(sentence_count, 1)
    length = _round_up_size(max(batch.source.size(1), batch.target.size(1)), _MIN_LENGTH_STEP)

    def pad_tokens(tokens: Tensor) -> Tensor:
        padding = 0, length - tokens.size(1), 0, size - sentence_count
        padded = functional.pad(tokens, padding, value=layout.pad_id)
        padded[sentence_count:, 0] = layout.eos_id  # attention needs at least one key
        return padded

    def pad_values(values: Tensor) -> Tensor:
        return functional.pad(values, (0, size - sentence_count))

    return Batch(
        pad_tokens(batch.source),
        pad_tokens(batch.target),
        pad_values(batch.seeds),
        host_source_lengths=torch.full((size,), length),
        host_lengths=torch.full((size,), length - 1),
        starts=None if batch.starts is None else pad_values(batch.starts),
        host_rotation_count=0 if batch.starts is None else size,
        reverse_target=None if batch.reverse_target is None else pad_tokens(batch.reverse_target),
        host_reverse_token_count=0 if batch.reverse_target is None else size * length,
        sentence_mask=torch.arange(size, device=batch.source.device) < sentence_count,
    )
