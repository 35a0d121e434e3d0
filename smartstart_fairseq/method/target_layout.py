"""Converting targets between natural order and decoding order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import torch
from torch import Tensor

DecodingOrder = Literal["smart", "steerable", "l2r", "r2l", "bidirectional"]
DECODING_ORDERS: tuple[DecodingOrder, ...] = get_args(DecodingOrder)
ROTATING_ORDERS = ("smart", "steerable")  # those whose dictionaries have [m]


def compute_natural_positions(position: Tensor, n: Tensor, k: Tensor) -> Tensor:
    """For each position in the rotation Z_k, that of its token in natural order. [m] gets -1."""
    return torch.where(position < k, n - k + position, position - k - 1)


@dataclass(frozen=True)
class TargetLayout:
    """A decoding order and the ids of its special symbols. Only `smart` has a `middle_id`, [m].

    A `steerable` model has two layouts: `l2r`, and in `steering` a `smart` one. The decoder's first
    input tells it which of them to write. So it does for a `bidirectional` model, which has `l2r`,
    and `r2l` in `reverse`.
    """

    order: Literal["smart", "l2r", "r2l"]
    pad_id: int
    eos_id: int
    middle_id: int | None = None
    bos_id: int | None = None  # the decoder's first input, if it is not EOS
    steering: "TargetLayout | None" = None
    hint_id: int | None = None  # ends each phrase hint in a source, if the model takes hints
    reverse: "TargetLayout | None" = None

    @property
    def rotated(self) -> "TargetLayout | None":
        """The layout that can start at any word, if the model has one."""
        return self if self.order == "smart" else self.steering

    @property
    def starts_at_phrase(self) -> bool:
        """Whether a lone phrase is written first. With hints, natural order does better."""
        return self.rotated is not None and self.hint_id is None

    @property
    def first_input_id(self) -> int:
        return self.eos_id if self.bos_id is None else self.bos_id

    @property
    def added_token_count(self) -> int:
        """How many more tokens a target has in decoding order than in natural order."""
        return int(self.order == "smart")

    def to_decoding_order(self, target: Tensor, starts: Tensor) -> Tensor:
        """Each target once for each start k: the rotation Z_k. `l2r` and `r2l` ignore k.

        target: [B, T], tokens, EOS, then padding. starts: [B, S].
        Returns [B, S, T + added_token_count].
        """
        n = self.count_tokens(target)[:, None, None]  # [B, 1, 1]
        k = starts[:, :, None]  # [B, S, 1]
        position = torch.arange(target.size(1) + self.added_token_count, device=target.device)

        if self.order == "smart":
            origin = compute_natural_positions(position, n, k)
        else:
            origin = n - 1 - position if self.order == "r2l" else position
        eos_position = n + self.added_token_count
        origin = torch.where(position < eos_position, origin.clamp(min=0), n)  # target[n] is EOS

        rows = target[:, None].expand(-1, starts.size(1), -1)
        rows = rows.gather(2, origin.expand(-1, starts.size(1), -1))
        if self.middle_id is not None:
            rows = rows.masked_fill(position == k, self.middle_id)
        return rows.masked_fill(position > eos_position, self.pad_id)

    def count_tokens(self, target: Tensor) -> Tensor:
        """The paper's n, which excludes EOS. [B, T] -> [B]."""
        return (target != self.pad_id).sum(1) - 1

    def build_decoder_input(self, rows: Tensor) -> Tensor:
        """Shift right and prepend the first input. [..., T] -> [..., T]."""
        shifted = torch.nn.functional.pad(rows[..., :-1], (1, 0), value=self.first_input_id)
        return shifted.masked_fill(rows == self.pad_id, self.pad_id)

    # `written` is one target in decoding order, without EOS.

    def get_start(self, written: Sequence[int]) -> int:
        """k, such that the first token of `written` is the k-th from the sentence's end."""
        if self.order == "smart":
            return written.index(self.middle_id)
        return len(written) if self.order == "l2r" else min(1, len(written))

    def get_natural_indices(self, written: Sequence[int]) -> list[int]:
        """The indices in `written` of the sentence's first, second, ... token."""
        if self.order == "r2l":
            return list(range(len(written) - 1, -1, -1))
        k = self.get_start(written)
        return [*range(k + 1, len(written)), *range(k)]

    def to_natural_order(self, written: Sequence[int]) -> tuple[int, ...]:
        return tuple([written[index] for index in self.get_natural_indices(written)])
