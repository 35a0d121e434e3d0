"""The weighted likelihood of sampled rotations (Eq. 2 of the paper)."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, cast, get_args

import torch
from torch import Tensor

from ..modules.chunked_cross_entropy import score_tokens
from ..modules.interfaces import EncodedSource, Network
from ..modules.packing import Packing
from .batch import Batch
from .rdrop import UNPAIRED, TokenPairing, duplicate_first_column, split_first_weight
from .rotation_weights import (
    compute_anchored_weights,
    compute_hard_weights,
    compute_soft_weights,
    compute_uniform_weights,
)
from .row_loss import compute_row_loss
from .sentence_bleu import compute_sentence_bleu
from .start_sampling import sample_column, sample_starts
from .target_layout import TargetLayout
from .weighting_registry import USER_WEIGHTINGS, Rotations

GradientMode = Literal["exact", "sampled"]
GRADIENT_MODES: tuple[GradientMode, ...] = get_args(GradientMode)


class LossOutput(NamedTuple):
    loss: Tensor  # the sum over sentences, to backpropagate
    weighted_loss: Tensor  # Eq. 2's value, which is the expectation of a sampled `loss`
    weighted_nll: Tensor  # the same without label smoothing
    starts: Tensor  # [B, S]
    weights: Tensor  # [B, S]


class _Rows(NamedTuple):
    starts: Tensor  # [B, G]
    mask: Tensor  # [B, G]: false for the rows that a short sentence does not fill
    host_counts: Tensor  # [B]: the mask's sums, on the host


class _RowScores(NamedTuple):
    loss: Tensor  # [B, G]
    log_likelihood: Tensor  # [B, G]
    prediction: Tensor | None  # [B, G, T]


@dataclass(frozen=True)
class SmartStartLoss:
    layout: TargetLayout
    weighting: str = "soft"
    sample_count: int = 8  # S
    temperature: float = 1.0
    gradient: GradientMode = "exact"
    label_smoothing: float = 0.0
    rdrop_weight: float = 0.0  # needs `supports_rdrop`, or an order other than smart

    def __call__(self, network: Network, batch: Batch) -> LossOutput:
        layout, is_training = self.layout, torch.is_grad_enabled()
        sample_count = self.sample_count if layout.order == "smart" else 1
        lengths = layout.count_tokens(batch.target)
        starts, row_mask = sample_starts(
            lengths,
            batch.seeds,
            sample_count,
            int(batch.host_lengths.max()),
            anchored=self.weighting == "anchored",
        )
        rows = _Rows(starts, row_mask, batch.host_lengths.clamp(1, sample_count))
        source = network.encode_source(batch.source, batch.source_token_count)

        has_several_rows = starts.size(1) > 1
        trains_one_row = self.gradient == "sampled" and has_several_rows and is_training
        needs_scores = self.weighting not in ("uniform", "anchored") and has_several_rows
        if is_training and not (needs_scores or trains_one_row):
            weights = batch.mask_weights(self._compute_fixed_weights(row_mask))
            loss, nll = self._compute_weighted_loss(network, source, batch, rows, weights)
            return LossOutput(loss, loss.detach(), nll, starts, weights)

        targets, packing = self._build_targets(batch, rows)
        with torch.set_grad_enabled(is_training and not trains_one_row):
            predict = needs_scores and self.weighting != "hard"
            scores = self._score_rows(network, source, targets, packing, predict)
        row_weights = self._compute_weights(scores, targets, rows, lengths)
        weights = batch.mask_weights(row_weights)
        loss = expected_loss = (weights * scores.loss).sum()
        if trains_one_row:
            start = starts.gather(1, sample_column(row_weights, batch.seeds)[:, None])  # [B, 1]
            row = _Rows(start, row_mask[:, :1], torch.ones_like(rows.host_counts))
            unit_weights = batch.mask_weights(compute_uniform_weights(row.mask))
            loss, _ = self._compute_weighted_loss(network, source, batch, row, unit_weights)
        nll = -(weights * scores.log_likelihood).sum()
        return LossOutput(loss, expected_loss.detach(), nll, starts, weights)

    @torch.no_grad()
    def count_correct_tokens(self, network: Network, batch: Batch) -> tuple[Tensor, int]:
        """How many tokens of the unrotated targets are the teacher-forced argmax, of how many."""
        starts = self.layout.count_tokens(batch.target)[:, None]
        row = _Rows(starts, starts >= 0, torch.ones_like(batch.host_lengths))
        targets, packing = self._build_targets(batch, row)
        source = network.encode_source(batch.source, batch.source_token_count)
        prediction = self._score_rows(network, source, targets, packing, predict=True).prediction
        is_correct = packing.pack(targets.eq(cast(Tensor, prediction)))
        return is_correct.sum(), len(is_correct)

    def _build_targets(self, batch: Batch, rows: _Rows) -> tuple[Tensor, Packing]:
        """[B, G, T] in decoding order, in which a masked row is all padding."""
        row_lengths = batch.host_lengths + 1 + self.layout.added_token_count
        token_count = int((row_lengths * rows.host_counts).sum())
        targets = self.layout.to_decoding_order(batch.target, rows.starts)
        targets = targets.masked_fill(~rows.mask[:, :, None], self.layout.pad_id)
        return targets, Packing(targets != self.layout.pad_id, token_count)

    def _compute_weighted_loss(
        self, network: Network, source: EncodedSource, batch: Batch, rows: _Rows, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The loss and the NLL of rows whose `weights`, [B, G], do not depend on their scores."""
        if self.rdrop_weight:
            starts, mask = duplicate_first_column(rows.starts), duplicate_first_column(rows.mask)
            rows, weights = _Rows(starts, mask, rows.host_counts + 1), split_first_weight(weights)
        targets, packing = self._build_targets(batch, rows)
        features = source.compute_features(self.layout.build_decoder_input(targets), packing)
        pairing = None
        if self.rdrop_weight:
            pair_ids, first_rows = torch.full_like(targets, UNPAIRED), targets[:, :1]
            ids = torch.arange(first_rows.numel(), device=targets.device)
            pair_ids[:, :2] = ids.view_as(first_rows)
            pairing = TokenPairing(pair_ids, self.rdrop_weight)
        return compute_row_loss(
            network, features, targets, packing, weights, self.label_smoothing, pairing
        )

    def _score_rows(
        self,
        network: Network,
        source: EncodedSource,
        targets: Tensor,
        packing: Packing,
        predict: bool,
    ) -> _RowScores:
        features = source.compute_features(self.layout.build_decoder_input(targets), packing)
        scores = score_tokens(
            features, network.output_weight, packing.pack(targets), self.label_smoothing, predict
        )
        return _RowScores(
            packing.unpack(scores.loss).where(packing.token_mask, 0).sum(2),
            packing.unpack(scores.log_likelihood).where(packing.token_mask, 0).sum(2),
            None if scores.prediction is None else packing.unpack(scores.prediction),
        )

    def _compute_weights(
        self, scores: _RowScores, targets: Tensor, rows: _Rows, lengths: Tensor
    ) -> Tensor:
        row_mask = rows.mask
        if scores.prediction is not None:
            reference = targets.flatten(0, 1)
            token_mask = reference != self.layout.pad_id
            bleu = compute_sentence_bleu(scores.prediction.flatten(0, 1), reference, token_mask)
            row_scores = bleu.view_as(row_mask)
            if user_weighting := USER_WEIGHTINGS.get(self.weighting):
                log_likelihood = scores.log_likelihood.detach()
                row_scores = user_weighting.compute_scores(
                    Rotations(rows.starts, lengths[:, None], log_likelihood, row_scores, row_mask)
                )
            return compute_soft_weights(row_scores, row_mask, self.temperature)
        if self.weighting == "hard":
            return compute_hard_weights(scores.log_likelihood, row_mask)
        return self._compute_fixed_weights(row_mask)

    def _compute_fixed_weights(self, row_mask: Tensor) -> Tensor:
        if self.weighting == "anchored":
            return compute_anchored_weights(row_mask)
        return compute_uniform_weights(row_mask)
