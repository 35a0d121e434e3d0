"""A `Network` on fairseq's encoder and decoder interface, for models without the fast path.

It still encodes each source once, but fairseq's decoder needs a copy of the result for every row.
"""

import copy
from typing import Any

import torch
from fairseq.models import FairseqDecoder, FairseqEncoder
from fairseq.models.lightconv import LightConvDecoder
from torch import Tensor

from ..errors import SmartStartError
from ..modules.packing import Packing


def get_output_weight(decoder: FairseqDecoder) -> Tensor:
    """[V, D]. In fairseq 0.12.2, LightConv has no module for it."""
    if hasattr(decoder, "output_projection"):
        return decoder.output_projection.weight
    return decoder.embed_tokens.weight if decoder.share_input_output_embed else decoder.embed_out


class FairseqNetworkAdapter:
    def __init__(
        self, encoder: FairseqEncoder, decoder: FairseqDecoder, dtype: torch.dtype
    ) -> None:
        self.encoder, self.decoder = encoder, decoder
        weight = get_output_weight(decoder)
        self.output_weight = weight.to(dtype)
        self._autocast_dtype = None if dtype == weight.dtype else dtype

    def enable_autocast(self) -> torch.autocast:
        dtype = self._autocast_dtype
        return torch.autocast(self.output_weight.device.type, dtype, enabled=dtype is not None)

    def extract_features(self, *arguments: Any) -> tuple[Tensor, dict[str, Any]]:
        """Run the decoder without its output layer."""
        with self.enable_autocast():
            if not isinstance(self.decoder, LightConvDecoder):
                return self.decoder.extract_features(*arguments)
            # LightConv has no such method, but skips its output layer for an adaptive softmax.
            headless_decoder = copy.copy(self.decoder)
            vars(headless_decoder)["adaptive_softmax"] = True
            return headless_decoder(*arguments)

    def select_encoder_rows(self, encoder_out: Any, row_indices: Tensor) -> Any:
        # A copy, since LightConv's encoder in fairseq 0.12.2 reorders its argument in place.
        return self.encoder.reorder_encoder_out(dict(encoder_out), row_indices)

    def encode_source(self, source: Tensor, token_count: int) -> "_EncodedSource":
        lengths = (source != self.encoder.padding_idx).sum(1)
        with self.enable_autocast():
            return _EncodedSource(self, self.encoder(source, src_lengths=lengths), len(source))


class _EncodedSource:
    def __init__(
        self, network: FairseqNetworkAdapter, encoder_out: Any, sentence_count: int
    ) -> None:
        self._network, self._encoder_out = network, encoder_out
        self._sentence_count = sentence_count

    def pair_streams(self) -> "_EncodedSource":
        return self  # a model without the fast path is never bidirectional

    def _run_decoder(self, decoder_input: Tensor) -> tuple[Tensor, dict[str, Any]]:
        network, (sentence_count, row_count, _) = self._network, decoder_input.shape
        indices = torch.arange(sentence_count * row_count, device=decoder_input.device) // row_count
        encoder_out = network.select_encoder_rows(self._encoder_out, indices)
        return network.extract_features(decoder_input.flatten(0, 1), encoder_out)

    def compute_features(self, decoder_input: Tensor, packing: Packing) -> Tensor:
        # An unused row is all padding, and would have nothing to attend to.
        eos_id = self._network.decoder.dictionary.eos()
        features, _ = self._run_decoder(decoder_input.masked_fill(~packing.token_mask, eos_id))
        return packing.pack(features.unflatten(0, decoder_input.shape[:2]))

    def compute_attention_weights(self, decoder_input: Tensor) -> Tensor:
        """The last layer's cross-attention, averaged over heads. [B, G, T] -> [B, G, T, L]."""
        weights = self._run_decoder(decoder_input)[1]["attn"]
        weights = weights[0] if isinstance(weights, list) else weights
        if weights is None:
            raise SmartStartError("--print-alignment needs attention weights; this model has none")
        return weights.unflatten(0, decoder_input.shape[:2]).float()

    def start_decoding(self, is_static: bool) -> "_DecoderState":
        return _DecoderState(self._network, self._encoder_out, self._sentence_count)


class _DecoderState:
    def __init__(self, network: FairseqNetworkAdapter, encoder_out: Any, row_count: int) -> None:
        self._network, self._encoder_out = network, encoder_out
        self._incremental_state: dict[str, Any] = {}
        # [B, G]: each row's index in fairseq's flat batch
        self._row_indices = torch.arange(row_count, device=network.output_weight.device)[:, None]
        self._tokens = self._row_indices[:, :0]  # [B * G, steps]

    def decode_step(self, tokens: Tensor, packing: Packing | None) -> Tensor:
        network = self._network
        self._tokens = torch.cat([self._tokens, tokens.reshape(-1, 1)], 1)
        with network.enable_autocast():
            logits, _ = network.decoder(self._tokens, self._encoder_out, self._incremental_state)
        return logits[packing.indices if packing else slice(None), -1]

    def reserve_steps(self, capacity: int) -> None:
        """fairseq's caches grow with each step."""

    def list_tensor_owners(self) -> list[object]:
        return []

    def select_sentences(self, keep_indices: Tensor) -> None:
        self._select_rows(self._row_indices[keep_indices])

    def reorder_beams(self, parents: Tensor) -> None:
        self._select_rows(self._row_indices.gather(1, parents))

    def _select_rows(self, rows: Tensor) -> None:
        """rows: [B', G'], of indices into the flat batch."""
        indices = rows.flatten()
        self._row_indices = torch.arange(len(indices), device=rows.device).view(rows.shape)
        self._tokens = self._tokens[indices]
        self._encoder_out = self._network.select_encoder_rows(self._encoder_out, indices)
        self._network.decoder.reorder_incremental_state_scripting(self._incremental_state, indices)
