"""The KV cache of decoder self-attention during a search.

Beams change ancestors at every step. Instead of reordering the cache to follow them, all rows of a
sentence append to one shared list, and a mask shows each row the entries of its own ancestors.
"""

from collections import defaultdict

import torch
from torch import Tensor
from torch.nn import functional

from .attention import KeysAndValues, build_attention_bias

_BLOCK_SIZE = 30  # entries


class SentenceSelector:
    """`tensor[:, keep_indices]` in place: only the sentences whose index changes are copied."""

    def __init__(self, keep_indices: Tensor) -> None:
        self._count = len(keep_indices)
        new_indices = torch.arange(self._count, device=keep_indices.device)
        self._destinations = (keep_indices != new_indices).nonzero()[:, 0]
        self._origins = keep_indices[self._destinations]

    def __call__(self, keys_and_values: Tensor) -> Tensor:
        """[parts, B, ...] -> [parts, B', ...]."""
        if len(self._destinations):
            moved = keys_and_values.index_select(1, self._origins)
            keys_and_values.index_copy_(1, self._destinations, moved)
        return keys_and_values[:, : self._count]


class _SharedKVCache:
    """K counts the entries: one for every row of every step."""

    def __init__(self, sentence_count: int, dtype: torch.dtype, device: torch.device) -> None:
        self.bias = torch.zeros(sentence_count, 1, 1, 0, dtype=dtype, device=device)  # [B, 1, G, K]

    def _get_diagonal_bias(self) -> Tensor:
        """Under it, each row sees the entry that it is about to add. [B, 1, G, G]."""
        sentence_count, _, row_count, _ = self.bias.shape
        is_visible = torch.eye(row_count, dtype=torch.bool, device=self.bias.device)
        return build_attention_bias(is_visible, self.bias.dtype).expand(sentence_count, 1, -1, -1)

    def reorder_beams(self, parents: Tensor) -> None:
        """parents: [B, G'], the previous row that each new row continues."""
        index = parents[:, None, :, None].expand(-1, -1, -1, self.bias.size(3))
        self.bias = self.bias.gather(2, index)


class GrowingKVCache(_SharedKVCache):
    """It holds only the entries so far, which suits a CPU."""

    def __init__(
        self, sentence_count: int, dtype: torch.dtype, device: torch.device, use_blocks: bool
    ) -> None:
        """With `use_blocks`, an update copies only the last block, but attention has more calls."""
        super().__init__(sentence_count, dtype, device)
        self._blocks: dict[int, list[Tensor]] = defaultdict(list)  # by depth: [2, B, H, k, d]
        self._use_blocks = use_blocks

    def reserve_steps(self, capacity: int) -> None:
        """It grows with each step instead."""

    def begin_step(self, position: Tensor) -> None:
        self.bias = torch.cat([self.bias, self._get_diagonal_bias()], 3)

    def update_layer(self, depth: int, new_entries: Tensor) -> list[KeysAndValues]:
        """Append one step's keys and values, [2, B, H, G, d]. Returns all the layer's blocks."""
        blocks, new_entries = self._blocks[depth], new_entries.to(self.bias.dtype)
        if not blocks or (self._use_blocks and blocks[-1].size(3) >= _BLOCK_SIZE):
            blocks.append(new_entries.contiguous())
        else:
            blocks[-1] = torch.cat([blocks[-1], new_entries], 3)
        return [block.unbind() for block in blocks]

    def select_sentences(self, keep_indices: Tensor, selector: SentenceSelector) -> None:
        self.bias = self.bias[keep_indices]
        for blocks in self._blocks.values():
            blocks[:] = map(selector, blocks)


class StaticKVCache(_SharedKVCache):
    """It is preallocated, and masks the entries of later steps. G must not change after a step."""

    def __init__(self, depth_count: int, source_kv: Tensor) -> None:
        """`source_kv`, [2, B, H, L, d], gives the other dimensions."""
        _, sentence_count, head_count, _, head_width = source_kv.shape
        super().__init__(sentence_count, source_kv.dtype, source_kv.device)
        shape = 2 * depth_count, sentence_count, head_count, 0, head_width
        self._entries = source_kv.new_zeros(shape)
        self._columns = torch.zeros(0, dtype=torch.long, device=source_kv.device)  # [G]

    def reserve_steps(self, capacity: int) -> None:
        row_count, entry_count = self.bias.shape[2:]
        added_count = capacity * row_count - entry_count
        self._entries = functional.pad(self._entries, (0, 0, 0, added_count))
        self.bias = functional.pad(self.bias, (0, added_count), value=-torch.inf)
        self._columns = self._columns.new_zeros(row_count)

    def begin_step(self, position: Tensor) -> None:
        """position: [1]."""
        row_count = self.bias.size(2)
        self._columns = torch.arange(row_count, device=position.device) + position * row_count
        self.bias.index_copy_(3, self._columns, self._get_diagonal_bias())

    def update_layer(self, depth: int, new_entries: Tensor) -> list[KeysAndValues]:
        entries = self._entries[2 * depth : 2 * depth + 2]
        return [entries.index_copy_(3, self._columns, new_entries.to(entries.dtype)).unbind()]

    def select_sentences(self, keep_indices: Tensor, selector: SentenceSelector) -> None:
        self.bias, self._entries = self.bias[keep_indices], selector(self._entries)
