"""The fast path: a fairseq Transformer in which G target rows attend to one encoded source.

There are B sources of length L, with G rows of length T each, N tokens, and H heads of width d.
"""

from collections.abc import Callable
from functools import cached_property, partial

import torch
from fairseq.models import FairseqDecoder, FairseqEncoder
from fairseq.models.transformer import TransformerDecoderBase
from fairseq.modules.transformer_layer import (
    TransformerDecoderLayerBase,
    TransformerEncoderLayerBase,
)
from torch import Tensor

from ..modules.attention import build_attention_bias, compute_attention
from ..modules.future_attention import FUTURE_DROPOUT, FutureFusion, select_partners
from ..modules.inference_linear import MatmulPrecision, build_inference_linear, get_compute_dtype
from ..modules.kv_cache import GrowingKVCache, SentenceSelector, StaticKVCache
from ..modules.linear import build_trainable_linear
from ..modules.packing import Packing
from .packed_layers import (
    Attention,
    DecoderLayer,
    Embedding,
    EncoderLayer,
    LinearFactory,
    bind_layer_norm,
)
from .recurrently_stacked_transformer import get_recurrence_count
from .rotary_transformer import get_rotary_width

# Sentences times width. From here on, attention in a CPU search is memory-bound, and gains from
# bf16 and from a KV cache in blocks. Below it, the number of calls is the bottleneck.
_LARGE_BATCH_SIZE = 2**14


def supports_fast_path(encoder: FairseqEncoder, decoder: FairseqDecoder) -> bool:
    """Whether `PackedTransformer` computes exactly what these modules would."""
    if not isinstance(decoder, TransformerDecoderBase):
        return False
    cfg = decoder.cfg
    optional_modules = ("attn_ln", "c_attn", "ffn_layernorm", "w_resid")
    return (
        all(type(layer) is TransformerEncoderLayerBase for layer in encoder.layers.children())
        and all(type(layer) is TransformerDecoderLayerBase for layer in decoder.layers.children())
        and all(getattr(decoder.layers[0], name) is None for name in optional_modules)
        and decoder.project_in_dim is None
        and decoder.project_out_dim is None
        and not (cfg.cross_self_attention or cfg.no_cross_attention or cfg.checkpoint_activations)
        and (not cfg.no_token_positional_embeddings or get_rotary_width(decoder) is not None)
        and not (cfg.quant_noise.pq or cfg.quant_noise.scalar)
        and not (encoder.encoder_layerdrop or decoder.decoder_layerdrop)
    )


def _split_heads(x: Tensor, part_count: int, head_count: int) -> Tensor:
    """[R, T, parts * H * d] -> [parts, R, H, T, d]."""
    return x.view(*x.shape[:2], part_count, head_count, -1).permute(2, 0, 3, 1, 4)


def _merge_heads(x: Tensor) -> Tensor:
    """[R, H, T, d] -> [R, T, H * d]."""
    return x.transpose(1, 2).flatten(2)


def _build_self_attention(
    packing: Packing,
    bias: Tensor,
    embed_rotary: Callable[[Tensor], Tensor],
    fusion: FutureFusion | None = None,
) -> Attention:
    if fusion:  # a partner may be shorter, so its padding needs a mask
        partner_mask = select_partners(packing.token_mask, 1).flatten(0, 1)[:, None, None]
        future_bias = bias + build_attention_bias(partner_mask, bias.dtype)  # [rows, 1, T, T]

    def attend_within_rows(qkv: Tensor, head_count: int, dropout_rate: float) -> Tensor:
        padded = packing.unpack(embed_rotary(qkv).to(bias.dtype))  # [B, (G,) T, 3 * D]
        query, key, value = _split_heads(padded.flatten(0, -3), 3, head_count).unbind()
        output = compute_attention(query, [(key, value)], bias, dropout_rate)
        if fusion:
            partners = _split_heads(select_partners(padded, 1).flatten(0, 1), 3, head_count)
            future = compute_attention(query, [partners[1:].unbind()], future_bias, dropout_rate)
            output = fusion(output, future)
        return packing.pack(_merge_heads(output).view(*packing.token_mask.shape, -1))

    return attend_within_rows


def _compute_cross_attention(
    queries: Tensor, source_kv: Tensor, bias: Tensor, dropout_rate: float
) -> Tensor:
    """queries and result: [B, Q, D]. source_kv: [2, B, H, L, d]."""
    query = _split_heads(queries, 1, source_kv.size(2)).squeeze(0)
    return _merge_heads(compute_attention(query, [source_kv.unbind()], bias, dropout_rate))


class PackedTransformer:
    """A `Network`. One `for_inference` holds prepacked copies of the weights, without gradient."""

    def __init__(
        self,
        encoder: FairseqEncoder,
        decoder: FairseqDecoder,
        precision: MatmulPrecision,
        for_inference: bool,
        future_weight: Tensor | None = None,
    ) -> None:
        """Only a bidirectional model has a `future_weight`."""
        rate = FUTURE_DROPOUT * decoder.training
        self.fusion = None if future_weight is None else FutureFusion(future_weight, rate)
        self._output_weight = decoder.output_projection.weight
        self._dtype = get_compute_dtype(self._output_weight, precision)
        self._for_inference, self._pad_id = for_inference, encoder.padding_idx
        factory: LinearFactory = partial(build_trainable_linear, dtype=self._dtype)
        if for_inference:
            factory = partial(build_inference_linear, precision=precision)
            self.output_layer = factory(self._output_weight, None)
        self._embed_source, self.embed_target = Embedding(encoder), Embedding(decoder)
        self._encoder_layers = [EncoderLayer(layer, factory) for layer in encoder.layers.children()]
        self._decoder_layers = [DecoderLayer(layer, factory) for layer in decoder.layers.children()]
        self._recurrences = get_recurrence_count(decoder.layers)
        self._encoder_norm = bind_layer_norm(encoder.layer_norm)
        self._decoder_norm = bind_layer_norm(decoder.layer_norm)

    @cached_property
    def output_weight(self) -> Tensor:
        return self._output_weight.to(self._dtype)

    @property
    def decoder_depth(self) -> int:
        return len(self._decoder_layers) * self._recurrences

    def is_large_batch(self, sentence_count: int) -> bool:
        return sentence_count * self._output_weight.size(1) >= _LARGE_BATCH_SIZE

    def encode_source(self, source: Tensor, token_count: int) -> "_EncodedSource":
        is_small = self._for_inference and source.is_cpu and not self.is_large_batch(len(source))
        attention_dtype = self._output_weight.dtype if is_small else self._dtype
        packing = Packing(source != self._pad_id, token_count)
        bias = build_attention_bias(packing.token_mask[:, None, None], attention_dtype)  # [B,1,1,L]
        positions = packing.compute_positions()
        embed_rotary = self._embed_source.bind_rotary_embedding(positions)
        self_attention = _build_self_attention(packing, bias, embed_rotary)
        x = self._embed_source(packing.pack(source), positions)
        for layer in self._encoder_layers * self._recurrences:
            x = layer.encode_tokens(x, self_attention)
        x = self._encoder_norm(x)
        source_kvs = []
        for layer in self._decoder_layers:
            padded = packing.unpack(layer.project_source(x).to(attention_dtype))
            source_kvs.append(_split_heads(padded, 2, layer.cross_config.head_count).contiguous())
        return _EncodedSource(self, source_kvs, bias)

    def run_decoder(
        self,
        x: Tensor,
        self_attention: Callable[..., Tensor],
        cross_attention: Callable[..., Tensor],
    ) -> Tensor:
        """Both attentions are an `Attention` with one more, leading argument.

        `self_attention` takes the depth. `cross_attention` takes the layer's index, since a
        recurrently stacked layer has the same source keys and values in every pass.
        """
        layers = self._decoder_layers
        for depth, layer in enumerate(layers * self._recurrences):
            x = layer.decode_tokens(
                x, partial(self_attention, depth), partial(cross_attention, depth % len(layers))
            )
        return self._decoder_norm(x)


class _EncodedSource:
    def __init__(
        self,
        network: PackedTransformer,
        source_kvs: list[Tensor],
        bias: Tensor,
        fusion: FutureFusion | None = None,
    ) -> None:
        self._network, self._fusion = network, fusion
        self._source_kvs = source_kvs  # each decoder layer's keys and values: [2, B, H, L, d]
        self._bias = bias

    def pair_streams(self) -> "_EncodedSource":
        return _EncodedSource(self._network, self._source_kvs, self._bias, self._network.fusion)

    def compute_features(self, decoder_input: Tensor, packing: Packing) -> Tensor:
        network, length = self._network, decoder_input.size(2)
        # Targets are right-padded, so the causal mask hides the padding too.
        causal = torch.ones(length, length, dtype=torch.bool, device=decoder_input.device).tril()
        bias, positions = (
            build_attention_bias(causal, self._bias.dtype),
            packing.compute_positions(),
        )
        embed_rotary = network.embed_target.bind_rotary_embedding(positions)
        attention = _build_self_attention(packing, bias, embed_rotary, self._fusion)

        def attend_to_source(index: int, queries: Tensor, _head_count: int, rate: float) -> Tensor:
            padded = packing.unpack(queries)  # [B, G, T, D]
            source_kv = self._source_kvs[index]
            output = _compute_cross_attention(padded.flatten(1, 2), source_kv, self._bias, rate)
            return packing.pack(output.view_as(padded))

        x = network.embed_target(packing.pack(decoder_input), positions)
        return network.run_decoder(x, lambda _depth, *args: attention(*args), attend_to_source)

    def start_decoding(self, is_static: bool) -> "_DecoderState":
        return _DecoderState(self._network, self._source_kvs, self._bias, is_static, self._fusion)


class _DecoderState:
    def __init__(
        self,
        network: PackedTransformer,
        source_kvs: list[Tensor],
        bias: Tensor,
        is_static: bool,
        fusion: FutureFusion | None,
    ) -> None:
        self._network, self._bias, self._fusion = network, bias, fusion
        self._source_kvs = torch.cat(source_kvs)  # [2 * layers, B, H, L, d]
        self._position = torch.zeros(1, dtype=torch.long, device=bias.device)
        use_blocks = bias.is_cpu and network.is_large_batch(len(bias))
        self._kv_cache = (
            StaticKVCache(network.decoder_depth, source_kvs[0])
            if is_static
            else GrowingKVCache(len(bias), bias.dtype, bias.device, use_blocks)
        )

    def decode_step(self, tokens: Tensor, packing: Packing | None) -> Tensor:
        network, kv_cache = self._network, self._kv_cache
        embed_rotary = network.embed_target.bind_rotary_embedding(self._position)

        def pack_rows(x: Tensor) -> Tensor:
            """[B, G, ...] -> [N, ...]."""
            return packing.pack(x) if packing else x.flatten(0, 1)

        def unpack_rows(x: Tensor) -> Tensor:
            return packing.unpack(x) if packing else x.unflatten(0, tokens.shape)

        def attend_to_self(depth: int, qkv: Tensor, head_count: int, rate: float) -> Tensor:
            qkv = _split_heads(unpack_rows(embed_rotary(qkv)), 3, head_count)  # [3, B, H, G, d]
            blocks = kv_cache.update_layer(depth, qkv[1:])
            output = compute_attention(qkv[0], blocks, kv_cache.bias, rate)
            if self._fusion:
                output = self._fusion(output, compute_attention(qkv[0], blocks, future_bias, rate))
            return pack_rows(_merge_heads(output))

        def attend_to_source(index: int, queries: Tensor, _head_count: int, rate: float) -> Tensor:
            source_kv, queries = self._source_kvs[2 * index : 2 * index + 2], unpack_rows(queries)
            return pack_rows(_compute_cross_attention(queries, source_kv, self._bias, rate))

        kv_cache.begin_step(self._position)
        if self._fusion:  # the cache is shared, so the partner's mask selects its keys
            future_bias = select_partners(kv_cache.bias, 2)
        x = network.embed_target(pack_rows(tokens), self._position)
        self._position = self._position + 1
        return network.output_layer(network.run_decoder(x, attend_to_self, attend_to_source))

    def reserve_steps(self, capacity: int) -> None:
        self._kv_cache.reserve_steps(capacity)

    def list_tensor_owners(self) -> list[object]:
        return [self, self._kv_cache]

    def select_sentences(self, keep_indices: Tensor) -> None:
        selector = SentenceSelector(keep_indices)
        self._source_kvs, self._bias = selector(self._source_kvs), self._bias[keep_indices]
        self._kv_cache.select_sentences(keep_indices, selector)

    def reorder_beams(self, parents: Tensor) -> None:
        self._kv_cache.reorder_beams(parents)
