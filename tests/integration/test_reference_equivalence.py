"""Every architecture's loss, gradients and search, against independent implementations."""

import itertools

import pytest
import torch
from support.decoding import (
    generate_hypotheses,
    generate_stock_hypotheses,
    get_token_tuples,
    score_written_tokens,
)
from support.models import (
    EOS,
    PAD,
    VARIANTS,
    add_logit_bias,
    compute_gradients,
    flatten_gradients,
    make_criterion,
    make_model,
    make_sample,
    make_task,
    move_sample,
    to_stock_model,
)
from support.reference_loss import compute_reference_loss

from smartstart_fairseq.method.start_sampling import compute_sentence_seeds, sample_starts
from smartstart_fairseq.method.target_layout import DECODING_ORDERS

TOLERANCE = {"atol": 2e-4, "rtol": 1e-4}


def get_sampled_starts(task, sample, sample_count, anchored=False):
    lengths = task.layout.count_tokens(sample["target"])
    seeds = compute_sentence_seeds(sample["id"], seed=1, update=task.update_number)
    starts, row_mask = sample_starts(lengths, seeds, sample_count, int(lengths.max()), anchored)
    return [row[mask].tolist() for row, mask in zip(starts, row_mask, strict=True)]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("weighting", ["soft", "hard", "uniform", "anchored"])
@pytest.mark.parametrize("sample_count", [1, 4, 5])
def test_rotation_loss_and_gradients_match_reference(variant, weighting, sample_count, device):
    task = make_task()
    model = make_model(task, **VARIANTS[variant]).to(device)
    sample = move_sample(make_sample(task), device)
    criterion = make_criterion(
        task,
        start_weighting=weighting,
        start_samples=sample_count,
        start_temperature=3.0,
        label_smoothing=0.1,
    )

    loss, sample_size, _ = criterion(model, sample)

    starts = get_sampled_starts(task, sample, sample_count, weighting == "anchored")
    stock_model = to_stock_model(model)
    expected = compute_reference_loss(stock_model, sample, starts, task.layout, weighting, 0.1, 3.0)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(
        compute_gradients(model, loss), compute_gradients(model, expected), **TOLERANCE
    )
    assert sample_size == (sample["target"] != PAD).sum() + len(starts)  # one rotation


@pytest.mark.parametrize("weighting", ["soft", "hard"])
def test_sampled_gradient_is_an_unbiased_estimate_of_the_exact_gradient(weighting):
    task = make_task()
    model, sample = make_model(task), make_sample(task, (3, 4, 4))  # n <= S: the starts are fixed
    config = {"start_weighting": weighting, "start_samples": 4, "start_temperature": 3.0}
    exact_loss, _, _ = make_criterion(task, **config)(model, sample)
    exact = flatten_gradients(compute_gradients(model, exact_loss))

    criterion, draws = make_criterion(task, start_gradient="sampled", **config), []
    for task.update_number in range(300):
        loss, _, log = criterion(model, sample)
        draws.append(flatten_gradients(compute_gradients(model, loss)))

    torch.testing.assert_close(log["loss"], exact_loss.detach())
    draws = torch.stack(draws)
    standard_error = (draws.var(0).sum() / len(draws)).sqrt()
    assert 0 < standard_error < 0.1 * exact.norm()
    assert (draws.mean(0) - exact).norm() < 3 * standard_error


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    "options",
    [
        {"beam": 1},
        {"beam": 5},
        {"beam": 3, "lenpen": 0.6, "min_len": 4, "unkpen": 2.0},
        {"beam": 4, "unnormalized": True, "temperature": 0.7, "max_len_b": 40},
    ],
)
@pytest.mark.parametrize("model_count", [1, 2])
def test_l2r_beams_match_stock_fairseq(variant, options, model_count, device):
    task = make_task("l2r")
    ensemble = [make_model(task, **VARIANTS[variant]) for _ in range(model_count)]
    for model in ensemble:
        add_logit_bias(model, EOS, 1)
        model.to(device)
    sample = move_sample(make_sample(task), device)

    results = generate_hypotheses(task, ensemble, sample, **options)

    stock_results = generate_stock_hypotheses(task, ensemble, sample, **options)
    assert get_token_tuples(results) == get_token_tuples(stock_results)
    pairs = zip(itertools.chain(*results), itertools.chain(*stock_results), strict=True)
    for actual, expected in pairs:
        for key in ("score", "positional_scores"):
            torch.testing.assert_close(actual[key], expected[key].cpu(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("variant", VARIANTS)
# A bidirectional score needs the partner stream: search/test_bidirectional.py has that reference.
@pytest.mark.parametrize("order", [order for order in DECODING_ORDERS if order != "bidirectional"])
@pytest.mark.usefixtures("_vary_cache_layout")
def test_incremental_scores_match_teacher_forcing(variant, order):
    task = make_task(order)
    model, sample = make_model(task, **VARIANTS[variant]), make_sample(task)

    results = generate_hypotheses(task, [model], sample, max_len_a=3, max_len_b=2, lenpen=0.5)

    for source, nbest in zip(sample["net_input"]["src_tokens"], results, strict=True):
        for hypothesis in nbest:
            written, k = hypothesis["written"], hypothesis["start"]
            scores = score_written_tokens(model, source, written).tolist()
            if order == "smart":
                natural = written[k + 1 :] + written[:k]
                scores = [*scores[k + 1 : -1], *scores[:k], scores[k] + scores[-1]]
            elif order == "r2l":
                natural, scores = written[::-1], [*scores[-2::-1], scores[-1]]
            else:
                natural = written
            assert hypothesis["tokens"].tolist() == [*natural, EOS]
            assert hypothesis["positional_scores"].tolist() == pytest.approx(scores, abs=1e-4)
            assert hypothesis["score"].item() == pytest.approx(
                sum(scores) / len(scores) ** 0.5, abs=1e-4
            )
