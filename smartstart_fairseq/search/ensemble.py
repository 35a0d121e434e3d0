"""Decoding with one or more networks, by averaging their probabilities."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..modules.interfaces import Network
from ..modules.packing import Packing


def average_probabilities(log_probs: Sequence[Tensor]) -> Tensor:
    """The log of the mean probability."""
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(list(log_probs)).logsumexp(0) - math.log(len(log_probs))


class EnsembleState:
    """The `DecoderState` of every member."""

    def __init__(
        self,
        networks: Sequence[Network],
        source: Tensor,
        token_count: int,
        temperature: float,
        is_static: bool,
        pairs_streams: bool,
    ) -> None:
        sources = (network.encode_source(source, token_count) for network in networks)
        self._states = [
            (encoded.pair_streams() if pairs_streams else encoded).start_decoding(is_static)
            for encoded in sources
        ]
        self._temperature = temperature

    def compute_log_probs(self, tokens: Tensor, packing: Packing | None) -> Tensor:
        """Decode one step. [B, G] -> [N, V], in fp32."""
        member_logits = [state.decode_step(tokens, packing).float() for state in self._states]
        if self._temperature != 1:
            member_logits = [logits / self._temperature for logits in member_logits]
        return average_probabilities(
            [torch.log_softmax(logits, 1, out=logits) for logits in member_logits]
        )

    def reserve_steps(self, capacity: int) -> None:
        for state in self._states:
            state.reserve_steps(capacity)

    def list_tensor_owners(self) -> list[object]:
        return [owner for state in self._states for owner in state.list_tensor_owners()]

    def select_sentences(self, keep_indices: Tensor) -> None:
        for state in self._states:
            state.select_sentences(keep_indices)

    def reorder_beams(self, parents: Tensor) -> None:
        for state in self._states:
            state.reorder_beams(parents)
