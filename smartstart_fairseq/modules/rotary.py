"""Rotary position embeddings (Su et al., 2021), on adjacent pairs of a head's channels."""

import torch
from torch import Tensor

ROTARY_BASE = 1000.0  # sentences are short, so the usual 10,000 would waste channels


def build_rotary_table(position_count: int, head_width: int, device: torch.device) -> Tensor:
    """The unit complex numbers that multiply queries, keys and values: [positions, 3, 1, d / 2].

    Those of the values are 1, so that one product serves a fused projection.
    """
    channels = torch.arange(0, head_width, 2, dtype=torch.float32, device=device)
    positions = torch.arange(position_count, dtype=torch.float32, device=device)
    angles = positions[:, None] * ROTARY_BASE ** (-channels / head_width)
    angles = torch.stack([angles, angles, torch.zeros_like(angles)], 1)[:, :, None]
    return torch.polar(torch.ones_like(angles), angles)


def apply_rotary_embedding(qkv: Tensor, factors: Tensor) -> Tensor:
    """qkv: [..., 3 * H * d]. factors: rows of the table, [..., 3, 1, d / 2]. Returns fp32."""
    pairs = torch.view_as_complex(qkv.float().unflatten(-1, (3, -1, factors.size(-1), 2)))
    return torch.view_as_real(pairs * factors).flatten(-4)
