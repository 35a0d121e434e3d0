"""`--arch relative_transformer`: relative position representations (Shaw et al., 2018)."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

import torch
from fairseq.models import register_model, register_model_architecture
from fairseq.models.transformer import TransformerModel, base_architecture
from fairseq.modules import MultiheadAttention
from torch import Tensor, nn

from ..limits import Range
from .custom_attention import CustomSelfAttention, replace_self_attention


class RelativeSelfAttention(CustomSelfAttention):
    """Eq. 3 and 4 of that paper. A layer's heads share its two tables of distance embeddings."""

    def __init__(self, attention: MultiheadAttention, max_distance: int) -> None:
        super().__init__(attention)
        self.max_distance = max_distance
        self.key_distances, self.value_distances = (
            nn.Parameter(nn.init.xavier_uniform_(torch.empty(2 * max_distance + 1, self.head_dim)))
            for _ in range(2)
        )

    def forward(
        self,
        query: Tensor,
        key_padding_mask: Tensor | None = None,
        incremental_state: Any = None,
        attn_mask: Tensor | None = None,
        **_unused: Any,
    ) -> tuple[Tensor, None]:
        """query: [Q, B, D], the last Q of the K positions so far. Returns [Q, B, D]."""
        queries = self._split_heads(self.q_proj(query)) * self.scaling
        keys, values = self._split_heads(self.k_proj(query)), self._split_heads(self.v_proj(query))
        keys, values = self._update_cache(incremental_state, keys, values)

        positions = torch.arange(keys.size(2), device=keys.device)
        distances = positions - positions[-len(query) :, None]  # [Q, K]
        index = distances.clamp(-self.max_distance, self.max_distance) + self.max_distance
        index = index.expand(*queries.shape[:2], -1, -1)  # [B, H, Q, K]
        scores = queries @ keys.transpose(2, 3) + (queries @ self.key_distances.T).gather(3, index)
        weights = self._compute_weights(scores, attn_mask, key_padding_mask, incremental_state)

        distance_weights = weights.new_zeros(*weights.shape[:3], len(self.value_distances))
        distance_weights = distance_weights.scatter_add(3, index, weights)
        output = weights @ values + distance_weights @ self.value_distances
        return self._project_heads(output), None


@register_model("relative_transformer")
class RelativePositionTransformer(TransformerModel):
    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        parser.add_argument(
            "--max-relative-distance",
            type=int,
            metavar="K",
            help="longer distances are clipped to this one (default: 16)",
        )

    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> TransformerModel:
        set_architecture_defaults(args)
        Range(ge=1).check_value("--max-relative-distance", args.max_relative_distance)
        model = super().build_model(args, task)
        build_attention = partial(RelativeSelfAttention, max_distance=args.max_relative_distance)
        replace_self_attention(model, args, build_attention)
        return model


@register_model_architecture("relative_transformer", "relative_transformer")
def set_architecture_defaults(args: Namespace) -> None:
    vars(args).setdefault("max_relative_distance", 16)
    args.no_token_positional_embeddings = True  # relative positions replace the absolute ones
    base_architecture(args)
