"""fairseq's Transformer layers as functions of packed tokens, [N, D].

They own no parameters and read those of fairseq's modules, so checkpoints are interchangeable.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from fairseq.models import FairseqDecoder, FairseqEncoder
from fairseq.modules import FairseqDropout, MultiheadAttention
from fairseq.modules.transformer_layer import (
    TransformerDecoderLayerBase,
    TransformerEncoderLayerBase,
)
from torch import Tensor, nn

from ..modules.kernels import apply_dropout
from ..modules.linear import Linear
from ..modules.rotary import apply_rotary_embedding, build_rotary_table
from .rotary_transformer import get_rotary_width

LinearFactory = Callable[[Tensor, Tensor | None], Linear]  # takes a weight and a bias
# Takes the projected queries (with keys and values, for self-attention), the head count and the
# dropout rate. It alone knows how the tokens are grouped into sentences.
Attention = Callable[[Tensor, int, float], Tensor]


def _get_dropout_rate(module: FairseqDropout) -> float:
    """The rate that the module would apply in its current mode."""
    return module.p if module.training or module.apply_during_inference else 0.0


def _fuse_linears(build_linear: LinearFactory, *linears: nn.Linear) -> Linear:
    if len(linears) == 1:
        return build_linear(linears[0].weight, linears[0].bias)
    weight = torch.cat([linear.weight for linear in linears])
    return build_linear(weight, torch.cat([linear.bias for linear in linears]))


def bind_layer_norm(norm: nn.LayerNorm | None) -> Callable[[Tensor], Tensor]:
    """For a single sentence, calling a module costs more than the normalization itself."""
    if norm is None:
        return lambda x: x
    arguments = (norm.normalized_shape, norm.weight, norm.bias, norm.eps)
    return lambda x: torch.layer_norm(x, *arguments)


class Embedding:
    """The token embeddings of an encoder or decoder, and its absolute or rotary positions."""

    def __init__(self, stack: FairseqEncoder | FairseqDecoder) -> None:
        self._stack, self._position_table, self._rotary_table = stack, None, None
        device, position_count = stack.embed_tokens.weight.device, stack.max_positions()
        if head_width := get_rotary_width(stack):
            self._rotary_table = build_rotary_table(position_count, head_width, device)
        else:
            dummy_tokens = torch.full((1, position_count), stack.padding_idx + 1, device=device)
            self._position_table = stack.embed_positions(dummy_tokens)[0]  # [max positions, D]

    def bind_rotary_embedding(self, positions: Tensor) -> Callable[[Tensor], Tensor]:
        """What self-attention applies to the fused projections, [N, 3 * D], of these positions."""
        if self._rotary_table is None:
            return lambda qkv: qkv
        return partial(apply_rotary_embedding, factors=self._rotary_table[positions])

    def __call__(self, tokens: Tensor, positions: Tensor) -> Tensor:
        stack, x = self._stack, self._stack.embed_tokens(tokens)
        if self._position_table is None:
            x = x * stack.embed_scale
        else:
            x = torch.add(self._position_table[positions], x, alpha=stack.embed_scale)
        if stack.layernorm_embedding is not None:
            x = stack.layernorm_embedding(x)
        return apply_dropout(x, _get_dropout_rate(stack.dropout_module))


class _Sublayer:
    """An input projection, a transform, an output projection, and the residual connection."""

    def __init__(
        self,
        layer: TransformerEncoderLayerBase | TransformerDecoderLayerBase,
        norm: nn.LayerNorm,
        input_linear: Linear,
        output_linear: Linear,
    ) -> None:
        self._norm, self._is_pre_norm = bind_layer_norm(norm), layer.normalize_before
        self._input_linear, self._output_linear = input_linear, output_linear
        self._dropout_rate = _get_dropout_rate(layer.dropout_module)

    def __call__(self, x: Tensor, transform: Callable[..., Tensor], *arguments: object) -> Tensor:
        hidden = transform(
            self._input_linear(self._norm(x) if self._is_pre_norm else x), *arguments
        )
        x = x + apply_dropout(self._output_linear(hidden), self._dropout_rate)
        return x if self._is_pre_norm else self._norm(x)


class _AttentionConfig(NamedTuple):
    head_count: int
    dropout_rate: float

    @classmethod
    def from_module(cls, attention: MultiheadAttention) -> "_AttentionConfig":
        return cls(attention.num_heads, _get_dropout_rate(attention.dropout_module))


class EncoderLayer:
    def __init__(self, layer: TransformerEncoderLayerBase, build_linear: LinearFactory) -> None:
        attention = layer.self_attn
        self._self_config = _AttentionConfig.from_module(attention)
        self._self_attention = _Sublayer(
            layer,
            layer.self_attn_layer_norm,
            _fuse_linears(build_linear, attention.q_proj, attention.k_proj, attention.v_proj),
            _fuse_linears(build_linear, attention.out_proj),
        )
        self._feed_forward = _Sublayer(
            layer,
            layer.final_layer_norm,
            _fuse_linears(build_linear, layer.fc1),
            _fuse_linears(build_linear, layer.fc2),
        )
        activation_fn, rate = (
            layer.activation_fn,
            _get_dropout_rate(layer.activation_dropout_module),
        )
        self._activation = lambda x: apply_dropout(activation_fn(x), rate)

    def encode_tokens(self, x: Tensor, self_attention: Attention) -> Tensor:
        x = self._self_attention(x, self_attention, *self._self_config)
        return self._feed_forward(x, self._activation)


class DecoderLayer(EncoderLayer):
    def __init__(self, layer: TransformerDecoderLayerBase, build_linear: LinearFactory) -> None:
        super().__init__(layer, build_linear)
        attention = layer.encoder_attn
        self.cross_config = _AttentionConfig.from_module(attention)
        self.project_source = _fuse_linears(build_linear, attention.k_proj, attention.v_proj)
        self._cross_attention = _Sublayer(
            layer,
            layer.encoder_attn_layer_norm,
            _fuse_linears(build_linear, attention.q_proj),
            _fuse_linears(build_linear, attention.out_proj),
        )

    def decode_tokens(
        self, x: Tensor, self_attention: Attention, cross_attention: Attention
    ) -> Tensor:
        x = self._self_attention(x, self_attention, *self._self_config)
        x = self._cross_attention(x, cross_attention, *self.cross_config)
        return self._feed_forward(x, self._activation)
