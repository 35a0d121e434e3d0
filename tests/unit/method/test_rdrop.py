"""R-Drop against its equation, on a network whose features are free parameters."""

import pytest
import torch
from fairseq.criterions.label_smoothed_cross_entropy import label_smoothed_nll_loss
from support.models import EOS, PAD
from support.reference_loss import rotate_tokens

from smartstart_fairseq.method.batch import Batch
from smartstart_fairseq.method.loss import SmartStartLoss
from smartstart_fairseq.method.start_sampling import compute_sentence_seeds
from smartstart_fairseq.method.target_layout import TargetLayout
from smartstart_fairseq.modules import chunked_cross_entropy

MIDDLE, VOCABULARY_SIZE = 3, 20
SENTENCES = [[5, 6, 7, 8, 9, 10], [11], [12, 13], [], [4, 4, 14, 15]]


class FakeNetwork:
    def __init__(self, row_count, length, device):
        shape = (len(SENTENCES), row_count, length, 8)
        self.features = torch.randn(shape, device=device, requires_grad=True)
        self.output_weight = torch.randn(VOCABULARY_SIZE, 8, device=device, requires_grad=True)

    def encode_source(self, _source, _token_count):
        return self

    def compute_features(self, _decoder_input, packing):
        return packing.pack(self.features)


@pytest.mark.parametrize(("order", "sample_count"), [("smart", 2), ("smart", 3), ("l2r", 1)])
def test_first_row_is_duplicated_and_gains_the_kl_gradient(
    order, sample_count, device, monkeypatch
):
    monkeypatch.setattr(chunked_cross_entropy, "CPU_CHUNK_SIZE", 14)
    layout = TargetLayout(order, PAD, EOS, MIDDLE if order == "smart" else None)
    target = torch.tensor([[*tokens, EOS] + [PAD] * (6 - len(tokens)) for tokens in SENTENCES])
    seeds = compute_sentence_seeds(torch.arange(len(SENTENCES), device=device), 1, 0)
    batch = Batch(None, target.to(device), seeds, torch.zeros(1), layout.count_tokens(target))
    network = FakeNetwork(1 + sample_count, 7 + layout.added_token_count, device)
    loss_fn = SmartStartLoss(
        layout, "anchored", sample_count, label_smoothing=0.1, rdrop_weight=1.5
    )

    output = loss_fn(network, batch)

    expected_loss = divergence = 0
    for tokens, features, starts in zip(SENTENCES, network.features, output.starts, strict=True):
        other_starts = starts[1 : len(tokens)].tolist()
        natural_weight = 0.5 if other_starts else 1
        rows = [(len(tokens), natural_weight / 2)] * 2
        rows += [(k, 0.5 / len(other_starts)) for k in other_starts]
        length = len(tokens) + 1 + layout.added_token_count
        log_probs = (features[:, :length] @ network.output_weight.T).log_softmax(2)
        for row_log_probs, (k, weight) in zip(log_probs, rows, strict=False):
            written = rotate_tokens(tokens, k, MIDDLE) if order == "smart" else tokens
            target_ids = torch.tensor([*written, EOS], device=device)
            expected_loss += weight * label_smoothed_nll_loss(row_log_probs, target_ids, 0.1)[0]
        for log_q, log_p in log_probs[:2], log_probs[:2].flip(0):
            log_p = log_p.detach()
            divergence += natural_weight / 2 * (log_p.exp() * (log_p - log_q)).sum()
    parameters = network.features, network.output_weight
    torch.testing.assert_close(output.loss, expected_loss)
    torch.testing.assert_close(
        torch.autograd.grad(output.loss, parameters),
        torch.autograd.grad(expected_loss + 1.5 * divergence, parameters),
        atol=1e-4,
        rtol=1e-4,
    )
