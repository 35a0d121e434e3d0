"""What training and search need from a translation model.

Rotations in training and beams in search are both G target rows that share one encoded source.
"""

from typing import Protocol

from torch import Tensor

from .packing import Packing


class DecoderState(Protocol):
    """The state of incremental decoding. It begins with one row for each sentence."""

    def decode_step(self, tokens: Tensor, packing: Packing | None) -> Tensor:
        """Feed each row its last token, and return the next one's logits. [B, G] -> [N, V].

        `packing` selects the N rows that still matter. Without it, N is B * G.
        """

    def reserve_steps(self, capacity: int) -> None:
        """Allocate the cache for `capacity` steps."""

    def list_tensor_owners(self) -> list[object]:
        """The objects whose tensor attributes are the whole of a static state."""

    def select_sentences(self, keep_indices: Tensor) -> None:
        """Continue with these sentences only, in this order. keep_indices: [B']."""

    def reorder_beams(self, parents: Tensor) -> None:
        """Make new row g of sentence b continue its previous row parents[b, g]. [B, G']."""


class EncodedSource(Protocol):
    def pair_streams(self) -> "EncodedSource":
        """The same source for a bidirectional model's rows, which also attend to their partners."""

    def compute_features(self, decoder_input: Tensor, packing: Packing) -> Tensor:
        """The output layer's input under teacher forcing. [B, G, T] -> [N, D]."""

    def start_decoding(self, is_static: bool) -> DecoderState:
        """The state may modify this object's tensors, so it cannot be used afterwards.

        A step leaves the shapes of a static state unchanged. Only the fast path has one.
        """


class Network(Protocol):
    @property
    def output_weight(self) -> Tensor:
        """[V, D], in the dtype to compute in."""

    def encode_source(self, source: Tensor, token_count: int) -> EncodedSource:
        """source: [B, L], padded on either side, with `token_count` tokens that are not padding."""
