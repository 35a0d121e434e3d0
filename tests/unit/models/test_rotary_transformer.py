import math

import pytest
import torch
from support.models import VARIANTS, make_model, make_task

from smartstart_fairseq import SmartStartError


def build_rotation_matrix(position, width):
    """Eq. 15 of Su et al. (2021), with a base of 1,000."""
    angles = (position * 1000 ** (-index / width) for index in range(0, width, 2))
    blocks = ([[math.cos(a), -math.sin(a)], [math.sin(a), math.cos(a)]] for a in angles)
    return torch.block_diag(*map(torch.tensor, blocks))


def test_rotary_attention_matches_the_rotation_matrices():
    attention = make_model(make_task(), **VARIANTS["rotary"]).encoder.layers[0].self_attn
    length, width = 9, attention.head_dim
    x = torch.randn(length, 1, attention.embed_dim)
    q, k, v = (
        project(x[:, 0]).view(length, attention.num_heads, width)
        for project in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    rotations = torch.stack([build_rotation_matrix(position, width) for position in range(length)])
    q, k = (torch.einsum("tij,thj->thi", rotations, heads) for heads in (q, k))
    weights = (torch.einsum("qhd,khd->hqk", q, k) / width**0.5).softmax(2)
    expected = attention.out_proj(torch.einsum("hqk,khd->qhd", weights, v).flatten(1))
    torch.testing.assert_close(attention(x)[0][:, 0], expected)


def test_odd_head_width_is_rejected():
    with pytest.raises(SmartStartError, match="even head width, not 3"):
        make_model(make_task(), **VARIANTS["rotary"], encoder_embed_dim=6)
