"""Replacing the self-attention modules of a fairseq Transformer."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import torch
from fairseq.models.transformer import TransformerModel
from fairseq.modules import MultiheadAttention
from torch import Tensor

from ..errors import SmartStartError


class CustomSelfAttention(MultiheadAttention):
    """fairseq's parameters and KV cache, for a subclass that defines `forward`."""

    def __init__(self, attention: MultiheadAttention) -> None:
        dropout_rate = attention.dropout_module.p
        super().__init__(
            attention.embed_dim, attention.num_heads, dropout=dropout_rate, self_attention=True
        )

    def _split_heads(self, x: Tensor) -> Tensor:
        """[T, B, H * d] -> [B, H, T, d]."""
        return x.unflatten(2, (self.num_heads, -1)).permute(1, 2, 0, 3)

    def _project_heads(self, heads: Tensor) -> Tensor:
        """[B, H, T, d] -> [T, B, H * d]."""
        return self.out_proj(heads.permute(2, 0, 1, 3).flatten(2))

    def _update_cache(self, state: Any, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the keys and values of all positions so far. All are [B, H, T, d]."""
        if state is not None:
            if cache := self._get_input_buffer(state):
                keys = torch.cat([cache["prev_key"], keys], 2)
                values = torch.cat([cache["prev_value"], values], 2)
            self._set_input_buffer(state, {"prev_key": keys, "prev_value": values})
        return keys, values

    def _compute_weights(
        self, scores: Tensor, attn_mask: Tensor | None, padding_mask: Tensor | None, state: Any
    ) -> Tensor:
        """The softmax of `scores`, [B, H, Q, K], under fairseq's masks and dropout."""
        if attn_mask is not None:
            scores = scores + attn_mask
        if padding_mask is not None and state is None:  # a search has no padding
            scores = scores.masked_fill(padding_mask[:, None, None], -torch.inf)
        return self.dropout_module(scores.softmax(3, dtype=torch.float32).to(scores.dtype))


def replace_self_attention(
    model: TransformerModel,
    args: Namespace,
    build_attention: Callable[[MultiheadAttention], CustomSelfAttention],
) -> None:
    if args.cross_self_attention or args.quant_noise_pq:
        raise SmartStartError(
            "relative and rotary positions support neither --cross-self-attention "
            "nor --quant-noise-pq"
        )
    for stack in (model.encoder, model.decoder):
        for layer in stack.layers.children():
            layer.self_attn = build_attention(layer.self_attn)
            if hasattr(layer, "can_use_fastpath"):  # 0.12.2's kernel would bypass the module
                layer.can_use_fastpath = False
