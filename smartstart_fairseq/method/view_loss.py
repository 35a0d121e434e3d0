"""Training on one or two noisy views of each pair, of which the last may be a rotation.

With two views, each learns from the other's predictions of the same target tokens, as in R-Drop.
A rotation then serves as the second view, so a model learns to be steered without an extra row.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..modules.interfaces import Network
from ..modules.packing import Packing
from .batch import Batch
from .loss import LossOutput
from .rdrop import UNPAIRED, TokenPairing
from .row_loss import compute_row_loss
from .target_layout import TargetLayout, compute_natural_positions


@dataclass(frozen=True)
class WordDropout:
    """Replaces random input tokens by <unk>, as token cutoff zeroes them (Shen et al., 2020)."""

    rate: float
    unk_id: int
    vocabulary_size: int  # ids from here on are [m] and language tags, which are never replaced

    def __call__(self, tokens: Tensor) -> Tensor:
        if not self.rate:
            return tokens
        is_word = (tokens > self.unk_id) & (tokens < self.vocabulary_size)
        is_dropped = torch.rand(tokens.shape, device=tokens.device) < self.rate
        return tokens.masked_fill(is_word & is_dropped, self.unk_id)


class _Views(NamedTuple):
    """The tensors are [B, V, T], but for `starts`, [B, V]."""

    starts: Tensor
    targets: Tensor
    decoder_input: Tensor
    positions: Tensor  # of the same target token in the first view, or UNPAIRED


@dataclass(frozen=True)
class ViewLoss:
    """For training only. The V views of a pair have equal weights."""

    layout: TargetLayout
    source_dropout: WordDropout
    target_dropout: WordDropout
    label_smoothing: float = 0.0
    rdrop_weight: float = 0.0  # with 0, V is 1

    def __call__(self, network: Network, batch: Batch) -> LossOutput:
        views = self._build_views(batch)
        if self.layout.steering and batch.starts is not None:
            views = self._rotate_last_view(self.layout.steering, batch.target, batch.starts, views)
        targets, (sentence_count, view_count, length) = views.targets, views.targets.shape
        token_count = view_count * batch.target_token_count + batch.host_rotation_count
        packing = Packing(targets != self.layout.pad_id, token_count)
        features = self._compute_features(network, batch, views.decoder_input, packing)

        pairing = None
        if self.rdrop_weight:
            offsets = torch.arange(sentence_count, device=targets.device) * length
            pairing = TokenPairing(views.positions + offsets[:, None, None], self.rdrop_weight)
        weights = torch.full(views.starts.shape, 1 / view_count, device=targets.device)
        weights = batch.mask_weights(weights)
        loss, nll = compute_row_loss(
            network, features, targets, packing, weights, self.label_smoothing, pairing
        )
        return LossOutput(loss, loss.detach(), nll, views.starts, weights)

    def _build_views(self, batch: Batch) -> _Views:
        layout, view_count = self.layout, 2 if self.rdrop_weight else 1
        starts = layout.count_tokens(batch.target)[:, None].expand(-1, view_count)
        targets = layout.to_decoding_order(batch.target, starts)
        positions = torch.arange(targets.size(2), device=targets.device).expand_as(targets)
        return _Views(starts, targets, layout.build_decoder_input(targets), positions)

    def _rotate_last_view(
        self, rotated_layout: TargetLayout, target: Tensor, starts: Tensor, views: _Views
    ) -> _Views:
        """A rotation's first token has no context, so like [m] and EOS it stays unpaired."""
        k, device = starts[:, None, None], target.device  # [B, 1, 1]
        is_rotated = k > 0
        row_mask = functional.pad(is_rotated, (0, 0, views.starts.size(1) - 1, 0))  # [B, V, 1]
        n, index = views.starts[:, :1, None], torch.arange(target.size(1) + 1, device=device)

        natural = functional.pad(views.targets, (0, 1), value=self.layout.pad_id)
        targets = rotated_layout.to_decoding_order(target, k[:, 0]).where(row_mask, natural)
        decoder_input = self.layout.build_decoder_input(targets)
        decoder_input[:, :, :1].masked_fill_(row_mask, rotated_layout.first_input_id)

        origins = compute_natural_positions(index, n, k)
        positions = origins.where(row_mask, index)  # in which EOS has the origin n - k too
        is_unpaired = is_rotated & ((positions == n - k) | (positions == n) | (positions < 0))
        return _Views(
            k.where(row_mask, n)[:, :, 0],
            targets,
            decoder_input,
            positions.masked_fill(is_unpaired, UNPAIRED),
        )

    def _compute_features(
        self, network: Network, batch: Batch, decoder_input: Tensor, packing: Packing
    ) -> Tensor:
        """Under word dropout each view has its own source. Otherwise they share the encoder."""
        source, token_count = batch.source, batch.source_token_count
        if self.source_dropout.rate:
            view_count = decoder_input.size(1)
            source, token_count = source.repeat_interleave(view_count, 0), token_count * view_count
            decoder_input = decoder_input.flatten(0, 1)[:, None]
            packing = packing.reshape(decoder_input.shape)
        encoded = network.encode_source(self.source_dropout(source), token_count)
        return encoded.compute_features(self.target_dropout(decoder_input), packing)
