"""Packing tokens without their padding, so that no layer but attention computes on padding."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor


class Packing:
    """Maps between a padded tensor [..., T] and its N tokens."""

    def __init__(self, token_mask: Tensor, token_count: int) -> None:
        """The caller supplies N as `token_count`: counting here would synchronize with the host."""
        self.token_mask = token_mask
        is_padding = (~token_mask).flatten().to(torch.uint8)
        self.indices = is_padding.argsort(stable=True)[:token_count]  # [N], into the flat tensor

    def reshape(self, shape: Sequence[int]) -> "Packing":
        """The same tokens, for a padded tensor whose leading dimensions are regrouped."""
        packing = copy.copy(self)
        packing.token_mask = self.token_mask.reshape(*shape)
        return packing

    def pack(self, padded: Tensor) -> Tensor:
        """[..., T, *rest] -> [N, *rest]."""
        return padded.flatten(0, self.token_mask.dim() - 1).index_select(0, self.indices)

    def unpack(self, packed: Tensor) -> Tensor:
        """[N, *rest] -> [..., T, *rest], with zeros as padding."""
        padded = packed.new_zeros(self.token_mask.numel(), *packed.shape[1:])
        return padded.index_copy_(0, self.indices, packed).unflatten(0, self.token_mask.shape)

    def compute_positions(self) -> Tensor:
        """Each token's position in its sentence, whichever side is padded. Returns [N]."""
        return self.pack(self.token_mask.cumsum(-1) - 1)
