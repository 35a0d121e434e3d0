import itertools

import pytest
from support.decoding import generate_hypotheses, get_token_tuples, score_written_tokens
from support.models import EOS, FIRST_WORD, add_logit_bias, make_model, make_sample, make_task
from support.reference_loss import rotate_tokens

from smartstart_fairseq.method.target_layout import DECODING_ORDERS


def test_exhaustive_beam_finds_the_best_rotation_of_every_sentence():
    task = make_task(words=2)
    model, sample = make_model(task), make_sample(task, (3,), words=2)
    source = sample["net_input"]["src_tokens"][0]

    (nbest,) = generate_hypotheses(
        task, [model], sample, beam=120, max_len_b=4, unkpen=float("inf")
    )

    expected = {}
    for n in (1, 2, 3):
        for tokens in itertools.product((FIRST_WORD, FIRST_WORD + 1), repeat=n):
            rotations = [rotate_tokens(tokens, k, task.layout.middle_id) for k in range(1, n + 1)]
            total = max(score_written_tokens(model, source, row).sum() for row in rotations)
            expected[(*tokens, EOS)] = total.item() / (n + 1)
    # At the length limit a rotation is chosen before EOS is scored, so those are left out.
    below_limit = [hypothesis for hypothesis in nbest if len(hypothesis["tokens"]) <= 4]
    scores = {
        tuple(hypothesis["tokens"].tolist()): hypothesis["score"].item()
        for hypothesis in below_limit
    }
    assert scores == pytest.approx(expected, abs=1e-4)
    assert len(nbest) == 2 + 4 + 8 + 16


@pytest.mark.parametrize(
    "bias_name", ["nothing", "middle", "eos", "one word", "filler", "no middle"]
)
@pytest.mark.parametrize(
    "options",
    [
        {"beam": 1},
        {"beam": 5},
        {"beam": 5, "max_len_b": 1, "min_len": 0},
        {"beam": 8, "max_len_b": 4, "min_len": 4},
        {"beam": 3, "sampling": True},
        {"beam": 3, "sampling": True, "sampling_topk": 1},
        {"beam": 3, "sampling": True, "sampling_topp": 0.2},
    ],
)
def test_output_is_well_formed_under_any_logit_bias(bias_name, options):
    task = make_task()
    model, middle_id = make_model(task), task.layout.middle_id
    biases = {
        "nothing": (EOS, 0),
        "middle": (middle_id, 200),
        "eos": (EOS, 200),
        "one word": (FIRST_WORD, 20),
        "filler": (middle_id + 1, 20),
        "no middle": (middle_id, -200),
    }
    add_logit_bias(model, *biases[bias_name])

    results = generate_hypotheses(task, [model], make_sample(task), **options)

    for nbest, sentences in zip(results, get_token_tuples(results), strict=True):
        assert len(nbest) == options["beam"]
        assert options.get("sampling") or len(set(sentences)) == len(sentences)
        for hypothesis, (*words, last_token) in zip(nbest, sentences, strict=True):
            assert hypothesis["written"].count(middle_id) == 1
            assert hypothesis["written"][0] != middle_id
            assert max(options.get("min_len", 1), 1) <= len(words) <= options.get("max_len_b", 12)
            assert last_token == EOS
            assert all(EOS < word < middle_id for word in words)
            assert hypothesis["score"].isfinite()


@pytest.mark.parametrize("order", DECODING_ORDERS)
@pytest.mark.usefixtures("_vary_cache_layout")
def test_hypotheses_do_not_depend_on_the_batch(order):
    task = make_task(order)
    model, sample = make_model(task), make_sample(task)
    options = {"max_len_a": 1.5, "max_len_b": 1}

    batched = get_token_tuples(generate_hypotheses(task, [model], sample, **options))

    for index, expected in zip(sample["id"].tolist(), batched, strict=True):
        results = generate_hypotheses(task, [model], make_sample(task, indices=[index]), **options)
        assert get_token_tuples(results) == [expected]


@pytest.mark.parametrize("order", ["l2r", "smart"])
def test_tiny_beam_threshold_gives_greedy_rows_with_exact_scores(order):
    task, greedy_task = make_task(order, beam_threshold=1e-6), make_task(order)
    model, sample = make_model(task), make_sample(task)
    add_logit_bias(model, EOS, -20)  # every sentence reaches the length limit
    pruned = generate_hypotheses(task, [model], sample, beam=4)
    greedy = generate_hypotheses(greedy_task, [model], sample, beam=1)
    assert get_token_tuples(pruned) == get_token_tuples(greedy)
    scores, expected = ([nbest[0]["score"].item() for nbest in r] for r in (pruned, greedy))
    assert scores == pytest.approx(expected, abs=1e-4)
