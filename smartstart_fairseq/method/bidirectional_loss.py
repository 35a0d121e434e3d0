"""SB-NMT's loss (Zhou, Zhang and Zong, 2019): two streams that attend to each other."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from ..modules.interfaces import Network
from ..modules.packing import Packing
from .batch import Batch
from .loss import LossOutput
from .row_loss import compute_row_loss
from .target_layout import TargetLayout


def split_streams(batch: Batch, host_target: Tensor, layout: TargetLayout) -> Batch:
    """Separate the two texts of each target, which end with one EOS each. host_target: [B, T]."""
    first_sizes = (host_target == layout.eos_id).max(1).indices + 1
    sizes = torch.stack([first_sizes, batch.host_lengths + 1 - first_sizes])  # [2, B], with EOS
    index, offsets = torch.arange(int(sizes.max())), torch.stack([0 * first_sizes, first_sizes])
    origins = (offsets[:, :, None] + index).clamp(max=host_target.size(1) - 1)  # [2, B, T']
    texts = host_target.expand(2, -1, -1).gather(2, origins)
    texts = texts.masked_fill(index >= sizes[:, :, None], layout.pad_id)
    target, reverse_target = texts.to(batch.target.device, non_blocking=True)
    return batch._replace(
        target=target,
        host_lengths=first_sizes - 1,
        reverse_target=reverse_target,
        host_reverse_token_count=int(sizes[1].sum()),
    )


@dataclass(frozen=True)
class BidirectionalLoss:
    """For training only, on the result of `split_streams`. It sums both streams' losses."""

    layout: TargetLayout
    label_smoothing: float = 0.0

    def __call__(self, network: Network, batch: Batch) -> LossOutput:
        layouts = self.layout, cast(TargetLayout, self.layout.reverse)
        texts = batch.target, cast(Tensor, batch.reverse_target)
        starts = self.layout.count_tokens(batch.target)[:, None]
        rows = [
            layout.to_decoding_order(text, starts)
            for layout, text in zip(layouts, texts, strict=True)
        ]
        targets = torch.cat(rows, 1)  # [B, 2, T]
        decoder_input = torch.cat(list(map(TargetLayout.build_decoder_input, layouts, rows)), 1)
        token_count = batch.target_token_count + batch.host_reverse_token_count
        packing = Packing(targets != self.layout.pad_id, token_count)

        source = network.encode_source(batch.source, batch.source_token_count)
        features = source.pair_streams().compute_features(decoder_input, packing)
        weights = batch.mask_weights(torch.ones(targets.shape[:2], device=targets.device))
        loss, nll = compute_row_loss(
            network, features, targets, packing, weights, self.label_smoothing
        )
        return LossOutput(loss, loss.detach(), nll, starts.expand(-1, 2), weights)
