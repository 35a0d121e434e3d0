"""`--print-alignment`. The search keeps no attention weights, so its results are decoded again."""

from collections.abc import Sequence
from typing import Any

import torch
from fairseq import utils
from torch import Tensor

from ..method.target_layout import TargetLayout
from ..models.fairseq_adapter import FairseqNetworkAdapter
from ..models.smartstart_model import SmartStartModel
from ..modules.attention import disable_cudnn_attention
from ..search.forced_scoring import pad_rows


@torch.no_grad()  # inference_mode would leave the decoder a cached mask that autograd rejects
def add_alignments(
    models: Sequence[SmartStartModel],
    layout: TargetLayout,
    source: Tensor,
    tag_count: int,
    hypotheses: list[dict[str, Any]],
    kind: str,
) -> None:
    """Fill in `attention` and `alignment`, in natural order, for one sentence's hypotheses.

    source: [L], of which the first `tag_count` tokens are not aligned. `kind` is hard or soft.
    """
    source = utils.strip_pad(source, layout.pad_id)
    rows = [(layout.first_input_id, *hypothesis["written"]) for hypothesis in hypotheses]
    decoder_input = pad_rows(rows, layout.pad_id, source.device)[None]  # [1, G, T]
    attention = torch.zeros(())
    for model in models:
        network = FairseqNetworkAdapter(
            model.encoder, model.decoder, next(model.parameters()).dtype
        )
        with disable_cudnn_attention():
            encoded = network.encode_source(source[None], len(source))
            weights = encoded.compute_attention_weights(decoder_input)[0]
        attention = attention + weights.cpu() / len(models)  # [G, T, L]
    attention, source = attention[:, :, tag_count:], source[tag_count:].cpu()

    extract_alignment = getattr(utils, f"extract_{kind}_alignment")
    for weights, hypothesis in zip(attention, hypotheses, strict=True):
        written = hypothesis["written"]
        natural_weights = weights[[*layout.get_natural_indices(written), len(written)]]
        hypothesis["attention"] = natural_weights.T
        hypothesis["alignment"] = extract_alignment(
            natural_weights, source, hypothesis["tokens"], layout.pad_id, layout.eos_id
        )
