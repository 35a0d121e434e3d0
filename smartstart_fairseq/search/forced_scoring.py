"""Scoring given translations by teacher forcing."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import torch
from torch import Tensor

from ..method.target_layout import TargetLayout
from ..modules.chunked_cross_entropy import score_tokens
from ..modules.interfaces import Network
from ..modules.packing import Packing
from .ensemble import average_probabilities
from .hypothesis import Hypothesis, normalize_score

ROWS_PER_PASS = 8  # for each sentence, so that memory grows with n and not with its square


def pad_rows(rows: Sequence[Sequence[int]], pad_id: int, device: torch.device) -> Tensor:
    """Right-pad lists of ids into [len(rows), T], without making a tensor for each row."""
    return torch.tensor(list(zip_longest(*rows, fillvalue=pad_id)), device=device).T.contiguous()


def _compute_log_probs(
    networks: Sequence[Network], layout: TargetLayout, source: Tensor, targets: Tensor
) -> Tensor:
    """Each token's log-probability, or 0 for padding. source: [B, L]. targets: [B, G, T]."""
    token_count = int((source != layout.pad_id).sum())
    encoded_sources = [network.encode_source(source, token_count) for network in networks]
    results = []
    for rows in targets.split(ROWS_PER_PASS, 1):
        token_mask = rows != layout.pad_id
        packing = Packing(token_mask, int(token_mask.sum()))
        decoder_input, target_ids = layout.build_decoder_input(rows), packing.pack(rows)
        member_log_probs = [
            score_tokens(
                encoded.compute_features(decoder_input, packing), network.output_weight, target_ids
            ).log_likelihood
            for network, encoded in zip(networks, encoded_sources, strict=True)
        ]
        results.append(packing.unpack(average_probabilities(member_log_probs)))
    return torch.cat(results, 1)


def score_unrotated_tokens(
    networks: Sequence[Network], layout: TargetLayout, source: Tensor, target: Tensor
) -> list[list[float]]:
    """The log-probability of each token of each target, [B, T], in natural order, without EOS."""
    lengths = layout.count_tokens(target)
    rows = layout.to_decoding_order(target, lengths[:, None])
    log_probs = _compute_log_probs(networks, layout, source, rows)[:, 0].tolist()
    step = -1 if layout.order == "r2l" else 1
    return [row[:n][::step] for row, n in zip(log_probs, lengths.tolist(), strict=True)]


def rescore_left_to_right(
    networks: Sequence[Network],
    layout: TargetLayout,
    source: Tensor,
    nbest_lists: Sequence[Sequence[Hypothesis]],
    length_penalty: float,
) -> list[list[Hypothesis]]:
    """Replace each hypothesis's score by its mean with the score of natural order.

    A model that is forced to start mid-sentence must guess which source words the prefix covers,
    and may skip or repeat some. Scoring the sentence from its first word exposes that.
    """
    row_count, rows = max(map(len, nbest_lists)), []
    suffix = [*[layout.middle_id] * layout.added_token_count, layout.eos_id]
    for nbest in nbest_lists:
        rows += [(*hypothesis.tokens, *suffix) for hypothesis in nbest]
        rows += [()] * (row_count - len(nbest))
    targets = pad_rows(rows, layout.pad_id, source.device).unflatten(0, (-1, row_count))  # type: ignore[arg-type]
    log_probs = _compute_log_probs(networks, layout, source, targets).sum(2).tolist()

    def rescore_hypothesis(hypothesis: Hypothesis, log_prob: float) -> Hypothesis:
        natural_score = normalize_score(log_prob, hypothesis.token_count, length_penalty)
        return replace(hypothesis, score=(hypothesis.score + natural_score) / 2)

    return [
        list(map(rescore_hypothesis, nbest, sentence_log_probs))
        for nbest, sentence_log_probs in zip(nbest_lists, log_probs, strict=True)
    ]


def score_all_rotations(
    networks: Sequence[Network],
    layout: TargetLayout,
    source: Tensor,
    target: Tensor,
    length_penalty: float,
    use_mean: bool,
) -> list[Hypothesis]:
    """Each target in its most likely rotation.

    source: [B, L]. target: [B, T], in natural order. The score is that rotation's, or with
    `use_mean` the mean over all rotations.
    """
    lengths = layout.count_tokens(target)
    rotation_counts = lengths.clamp(min=1) if layout.order == "smart" else torch.ones_like(lengths)
    k = torch.arange(1, int(rotation_counts.max()) + 1, device=target.device)
    starts, is_unused = k.minimum(lengths[:, None]), k > rotation_counts[:, None]  # [B, G]

    rows = layout.to_decoding_order(target, starts).masked_fill(
        is_unused[:, :, None], layout.pad_id
    )
    log_probs = _compute_log_probs(networks, layout, source, rows)  # [B, G, T]
    totals = log_probs.sum(2)
    best = torch.arange(len(target)), totals.masked_fill(is_unused, -torch.inf).argmax(1)
    eos_positions = (lengths + layout.added_token_count).tolist()
    hypotheses = [
        Hypothesis.from_log_probs(layout, tokens[:end], token_scores[: end + 1], length_penalty)
        for tokens, token_scores, end in zip(
            rows[best].tolist(), log_probs[best].tolist(), eos_positions, strict=True
        )
    ]
    if not use_mean:
        return hypotheses
    means = normalize_score(totals.sum(1) / rotation_counts, lengths, length_penalty).tolist()
    return [replace(best, score=mean) for best, mean in zip(hypotheses, means, strict=True)]
