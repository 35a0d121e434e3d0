"""The loss of one or two views against its equation, with stock fairseq's forward pass."""

from itertools import pairwise

import pytest
import torch
from fairseq import utils
from fairseq.criterions.label_smoothed_cross_entropy import label_smoothed_nll_loss
from support.models import (
    EOS,
    PAD,
    UNK,
    VARIANTS,
    compute_gradients,
    make_criterion,
    make_model,
    make_sample,
    make_task,
    move_sample,
    to_stock_model,
)
from support.reference_loss import rotate_tokens

from smartstart_fairseq.method.batch import Batch
from smartstart_fairseq.method.steering_sampler import SteeringSampler
from smartstart_fairseq.method.view_loss import WordDropout

BOS = 0


def compute_log_probs(model, source, first_input, written):
    source, inputs = (
        utils.strip_pad(source, PAD)[None],
        source.new_tensor([[first_input, *written]]),
    )
    return to_stock_model(model)(source, None, inputs)[0][0].log_softmax(1)


def compute_symmetric_divergence(first, second):
    pairs = (first, second.detach()), (second, first.detach())
    return sum((log_p.exp() * (log_p - log_q)).sum() for log_q, log_p in pairs)


@pytest.mark.parametrize("variant", ["rotary", "relative"])
@pytest.mark.parametrize("word_dropout", [0, 1e-12])  # the second encodes each view apart
@pytest.mark.parametrize("agreement", [0, 1.5])
def test_loss_and_gradient_match_the_equation(
    variant, word_dropout, agreement, device, monkeypatch
):
    task = make_task("steerable")
    model = make_model(task, **VARIANTS[variant]).to(device)
    sample, middle_id = move_sample(make_sample(task), device), task.layout.steering.middle_id
    lengths = torch.from_numpy(sample["host_lengths"])
    is_rotated = (lengths > 0) & (torch.arange(len(lengths)) % 3 > 0)
    starts = (lengths + 1) // 2
    monkeypatch.setattr(SteeringSampler, "sample_starts", lambda *_: starts * is_rotated)
    options = {"agreement": agreement, "word_dropout": word_dropout, "label_smoothing": 0.1}
    options["hint_share"] = 1e-12

    loss, _, _ = make_criterion(task, **options)(model, sample)

    expected_loss = divergence = 0
    for index, source in enumerate(sample["net_input"]["src_tokens"]):
        n, k = int(lengths[index]), int(starts[index])
        tokens = sample["target"][index, :n].tolist()
        last_view = (
            (BOS, rotate_tokens(tokens, k, middle_id)) if is_rotated[index] else (EOS, tokens)
        )
        views = [(EOS, tokens), last_view] if agreement else [last_view]
        log_probs = [compute_log_probs(model, source, *view) for view in views]
        for view_log_probs, (_, written) in zip(log_probs, views, strict=True):
            target_ids = source.new_tensor([*written, EOS])
            expected_loss += label_smoothed_nll_loss(view_log_probs, target_ids, 0.1)[0] / len(
                views
            )
        if agreement and is_rotated[index]:
            natural_rows = [*range(n - k + 1, n), *range(n - k)]
            rotated_rows = [*range(1, k), *range(k + 1, n + 1)]
            paired = log_probs[0][natural_rows], log_probs[1][rotated_rows]
            divergence += compute_symmetric_divergence(*paired) / 2
    torch.testing.assert_close(loss, expected_loss)
    torch.testing.assert_close(
        compute_gradients(model, loss),
        compute_gradients(model, expected_loss + agreement * divergence),
        atol=2e-4,
        rtol=1e-3,
    )


@pytest.mark.parametrize(
    ("symbols", "expected_starts"),
    [(["▁a", "b", "▁c", ".", "d"], {5, 3, 2}), (["a@@", "b", "c", "d@@", "e"], {5, 3, 2})],
)
def test_rotations_start_at_every_word_and_never_inside_one(symbols, expected_starts):
    task = make_task("steerable", symbols)
    sampler = make_criterion(task, rotation_share=1)._steering_sampler
    target = torch.tensor([[4, 5, 6, 7, 8, EOS, PAD]]).expand(200, -1)
    assert set(sampler.sample_starts(target).tolist()) == expected_starts


def test_share_of_rotated_sentences_excludes_empty_and_longest_ones():
    task = make_task("steerable", max_target_positions=10)
    sampler = make_criterion(task, rotation_share=0.3)._steering_sampler
    target = torch.tensor([[4] * n + [EOS] + [PAD] * (9 - n) for n in (0, 8, 9)]).repeat(4000, 1)
    shares = (sampler.sample_starts(target) > 0).view(-1, 3).float().mean(0)
    assert shares.tolist() == [0, pytest.approx(0.3, abs=0.03), 0]


def test_hints_are_disjoint_phrases_of_the_target_and_fit_the_positions():
    task = make_task("steerable", max_source_positions=18)
    sampler, hint_id = make_criterion(task, hint_share=1)._steering_sampler, task.layout.hint_id
    target = torch.tensor([[*range(4, 14), EOS]]).repeat(100, 1)
    source = torch.tensor([[PAD, 5, 6, 7, 8, 9, 10, 11, EOS]]).repeat(100, 1)
    batch = Batch(source, target, None, torch.full((100,), 8), torch.full((100,), 10))
    batch = sampler.steer_batch(batch, target)
    hinted = batch.source
    assert hinted.size(1) == 18
    assert batch.host_source_lengths.equal((hinted != PAD).sum(1))
    assert hinted[:, :8].equal(source[:, 1:])
    hints = [[token for token in row[8:] if token != PAD] for row in hinted.tolist()]
    assert 70 < sum(map(bool, hints)) < 100
    for row in filter(None, hints):
        words = [token for token in row if token != hint_id]
        assert (row[-1], len(set(words))) == (hint_id, len(words))
        assert all(hint_id in pair or pair[0] + 1 == pair[1] for pair in pairwise(row))


def test_word_dropout_replaces_only_words():
    tokens = torch.arange(12).repeat(4000, 1)
    dropped = WordDropout(0.25, UNK, vocabulary_size=10)(tokens)
    assert (dropped[dropped != tokens] == UNK).all()
    expected = [0] * 4 + [0.25] * 6 + [0] * 2
    assert (dropped != tokens).float().mean(0).tolist() == pytest.approx(expected, abs=0.03)
