"""`--arch rotary_transformer`: rotary positions in self-attention, and no absolute positions."""

from argparse import ArgumentParser, Namespace
from typing import Any

import torch
from fairseq.models import register_model, register_model_architecture
from fairseq.models.transformer import TransformerModel, base_architecture
from torch import Tensor

from ..errors import SmartStartError
from ..modules.rotary import apply_rotary_embedding, build_rotary_table
from .custom_attention import CustomSelfAttention, replace_self_attention
from .recurrently_stacked_transformer import add_recurrences_argument, stack_recurrently

_RESIDUAL_OUTPUT_SCALE = 0.2


class RotarySelfAttention(CustomSelfAttention):
    """For fairseq's own forward pass. The fast path reads only the parameters."""

    def forward(
        self,
        query: Tensor,
        key_padding_mask: Tensor | None = None,
        incremental_state: Any = None,
        attn_mask: Tensor | None = None,
        **_unused: Any,
    ) -> tuple[Tensor, None]:
        """query: [Q, B, D], the last Q positions so far. Returns [Q, B, D].

        Scores depend only on distances, so left padding needs no other positions.
        """
        cache = self._get_input_buffer(incremental_state)
        offset = cache["prev_key"].size(2) if cache else 0
        table = build_rotary_table(offset + len(query), self.head_dim, query.device)
        qkv = torch.cat([self.q_proj(query), self.k_proj(query), self.v_proj(query)], 2)
        qkv = apply_rotary_embedding(qkv, table[offset:, None]).to(qkv.dtype)
        queries, keys, values = map(self._split_heads, qkv.chunk(3, 2))
        keys, values = self._update_cache(incremental_state, keys, values)
        scores = (queries * self.scaling) @ keys.transpose(2, 3)
        weights = self._compute_weights(scores, attn_mask, key_padding_mask, incremental_state)
        return self._project_heads(weights @ values), None


def get_rotary_width(stack: torch.nn.Module) -> int | None:
    """The head width of an encoder or decoder that has rotary positions."""
    modules = (module for module in stack.modules() if isinstance(module, RotarySelfAttention))
    return next((module.head_dim for module in modules), None)


@torch.no_grad()
def _scale_residual_outputs(model: torch.nn.Module) -> None:
    """Each sublayer then starts close to the identity, which allows a high learning rate."""
    for name, parameter in model.named_parameters():
        if name.endswith(("out_proj.weight", "fc2.weight")):
            parameter.mul_(_RESIDUAL_OUTPUT_SCALE)


@register_model("rotary_transformer")
class RotaryTransformer(TransformerModel):
    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        add_recurrences_argument(parser, default=1)

    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> TransformerModel:
        set_architecture_defaults(args)
        model = super().build_model(args, task)
        replace_self_attention(model, args, RotarySelfAttention)
        for stack in (model.encoder, model.decoder):
            if (width := get_rotary_width(stack) or 0) % 2:
                raise SmartStartError(f"rotary positions need an even head width, not {width}")
        _scale_residual_outputs(model)
        if args.recurrences != 1:
            stack_recurrently(model, args)
        return model


@register_model_architecture("rotary_transformer", "rotary_transformer")
def set_architecture_defaults(args: Namespace) -> None:
    """The base size, with pre-norm."""
    defaults = {
        "recurrences": 1,
        "encoder_normalize_before": True,
        "decoder_normalize_before": True,
    }
    for name, value in defaults.items():
        vars(args).setdefault(name, value)
    args.no_token_positional_embeddings = True
    base_architecture(args)
