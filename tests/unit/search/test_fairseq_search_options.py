"""--prefix-size, --no-repeat-ngram-size and the diverse searches."""

import random
from argparse import Namespace

import pytest
import torch
from fairseq.ngram_repeat_block import NGramRepeatBlock
from fairseq.tasks import FairseqTask
from support.decoding import generate_hypotheses, generate_stock_hypotheses, get_token_tuples
from support.models import (
    EOS,
    FIRST_WORD,
    PAD,
    add_logit_bias,
    make_model,
    make_sample,
    make_task,
    to_stock_model,
)
from support.reference_loss import rotate_tokens

from smartstart_fairseq import SmartStartError
from smartstart_fairseq.method.target_layout import DECODING_ORDERS
from smartstart_fairseq.search.ngram_blocking import find_repeats_across_middle


def list_ngrams(tokens, size):
    return [tuple(tokens[i : i + size]) for i in range(len(tokens) - size + 1)]


def has_repeated_ngram(tokens, size):
    ngrams = list_ngrams(tokens, size)
    return len(set(ngrams)) < len(ngrams)


def assert_equal_results(actual, expected):
    assert get_token_tuples(actual) == get_token_tuples(expected)
    scores = ([h["score"].item() for nbest in r for h in nbest] for r in (actual, expected))
    assert next(scores) == pytest.approx(next(scores), abs=1e-4)


def generate_with_prefix(task, model, sample, prefix_size):
    generator = task.build_generator([model.eval()], Namespace(max_len_b=12, beam=3))
    prefix_tokens = sample["target"][:, :prefix_size]
    return task.inference_step(generator, [model], sample, prefix_tokens=prefix_tokens)


@pytest.fixture
def _fix_stock_ngram_blocking(monkeypatch):
    """Without its CUDA extension, fairseq takes the end of the padded buffer as the context."""
    original = NGramRepeatBlock.forward

    def forward(self, tokens, lprobs, bsz, beam_size, step):
        return original(self, tokens[:, : step + 1], lprobs, bsz, beam_size, step)

    monkeypatch.setattr(NGramRepeatBlock, "forward", forward)


@pytest.mark.usefixtures("_fix_stock_ngram_blocking")
@pytest.mark.parametrize("eos_bias", [-1, 0])
@pytest.mark.parametrize(
    "options", [{"no_repeat_ngram_size": 2}, {"no_repeat_ngram_size": 3}, {"diversity_rate": 0.7}]
)
def test_l2r_output_equals_that_of_stock_fairseq(options, eos_bias):
    task = make_task("l2r")
    model, sample = make_model(task), make_sample(task)
    add_logit_bias(model, EOS, eos_bias)

    actual = generate_hypotheses(task, [model], sample, beam=4, **options)

    assert_equal_results(
        actual, generate_stock_hypotheses(task, [model], sample, beam=4, **options)
    )
    assert get_token_tuples(actual) != get_token_tuples(
        generate_hypotheses(task, [model], sample, beam=4)
    )


@pytest.mark.parametrize("group_count", [2, 4])
def test_l2r_diverse_groups_equal_stock_fairseq_while_no_row_has_ended(group_count):
    task = make_task("l2r")
    model, sample = make_model(task), make_sample(task)
    options = {"beam": 4, "min_len": 6, "max_len_b": 6, "diverse_beam_groups": group_count}
    del sample["id"]  # fairseq would use the corpus's ids as indices into the batch

    actual = generate_hypotheses(task, [model], sample, **options)

    assert_equal_results(actual, generate_stock_hypotheses(task, [model], sample, **options))


@pytest.mark.parametrize("order", DECODING_ORDERS)
def test_strong_diversity_gives_each_group_its_own_first_token(order):
    task = make_task(order)
    model, sample = make_model(task), make_sample(task)
    options = {"beam": 3, "diverse_beam_groups": 3, "diverse_beam_strength": 100, "min_len": 12}

    for nbest in generate_hypotheses(task, [model], sample, **options):
        assert len({hypothesis["written"][0] for hypothesis in nbest}) == len(nbest) > 1


@pytest.mark.parametrize("order", DECODING_ORDERS)
@pytest.mark.parametrize("options", [{"diverse_beam_groups": 2}, {"diversity_rate": 0.5}])
def test_diverse_hypotheses_end_at_their_first_eos(order, options):
    task = make_task(order)
    model, sample = make_model(task), make_sample(task)
    add_logit_bias(model, EOS, 2)

    for nbest in get_token_tuples(generate_hypotheses(task, [model], sample, beam=4, **options)):
        assert {tokens.index(EOS) - len(tokens) for tokens in nbest} == {-1}


@pytest.mark.parametrize("order", DECODING_ORDERS)
@pytest.mark.parametrize("size", [1, 2, 3])
def test_no_ngram_repeats_in_natural_order(order, size):
    task = make_task(order)
    model, sample = make_model(task), make_sample(task)
    add_logit_bias(model, FIRST_WORD, 3)
    add_logit_bias(model, EOS, 2)
    options = {"beam": 8, "min_len": 2 * size, "max_len_b": 40, "no_repeat_ngram_size": size}

    results = get_token_tuples(generate_hypotheses(task, [model], sample, **options))

    assert not any(has_repeated_ngram(tokens, size) for nbest in results for tokens in nbest)


def test_repeats_across_middle_equal_the_naive_definition():
    rng, middle_id, outcomes = random.Random(0), 9, set()
    for _ in range(500):
        size, tokens = rng.randint(1, 4), rng.choices([4, 5], k=rng.randint(1, 9))
        k = rng.randint(1, len(tokens))
        written = rotate_tokens(tokens, k, middle_id)
        ngrams, join = list_ngrams(tokens, size), len(tokens) - k
        expected = any(ngrams.count(g) > 1 for i, g in enumerate(ngrams) if i < join < i + size)
        row = torch.tensor([[[*written, *[0] * (16 - len(written))]]])

        actual = find_repeats_across_middle(row, torch.tensor([len(written)]), size, middle_id)

        assert actual.item() == expected, (written, size)
        outcomes.add(expected)
    assert outcomes == {False, True}


def test_l2r_prefix_equals_stock_fairseq():
    task = make_task("l2r")
    model, sample = make_model(task).eval(), make_sample(task, (7, 3, 4, 9))
    stock = [to_stock_model(model).eval()]
    generator = FairseqTask.build_generator(task, stock, Namespace(max_len_b=12, beam=3))

    expected = generator.generate(stock, sample, prefix_tokens=sample["target"][:, :3])

    assert_equal_results(generate_with_prefix(task, model, sample, 3), expected)


@pytest.mark.parametrize("order", ["l2r", "smart", "steerable"])
@pytest.mark.parametrize("prefix_size", [1, 4, 20])
def test_every_hypothesis_begins_with_the_reference(order, prefix_size):
    task = make_task(order)
    sample = make_sample(task)

    results = get_token_tuples(generate_with_prefix(task, make_model(task), sample, prefix_size))

    for target, nbest in zip(sample["target"], results, strict=True):
        expected = tuple(target[target != PAD][:prefix_size].tolist())
        assert {tokens[:prefix_size] for tokens in nbest} == {expected}


def test_r2l_prefix_gives_an_error():
    task = make_task("r2l")
    with pytest.raises(SmartStartError, match="--prefix-size cannot be used"):
        generate_with_prefix(task, make_model(task), make_sample(task), 1)


def test_vocabulary_too_small_for_the_ngram_size_gives_an_error():
    task = make_task("l2r", words=2)
    model, sample = make_model(task), make_sample(task, words=2)
    with pytest.raises(SmartStartError, match="no translation satisfies --no-repeat-ngram-size 1"):
        generate_hypotheses(task, [model], sample, min_len=8, no_repeat_ngram_size=1)
