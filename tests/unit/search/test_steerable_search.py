"""A steerable model writes left to right, and rotates only for an ending."""

from argparse import Namespace

import pytest
import torch
from fairseq import utils
from support.decoding import score_written_tokens
from support.models import (
    EOS,
    PAD,
    VARIANTS,
    add_logit_bias,
    make_model,
    make_sample,
    make_task,
    to_stock_model,
)

from smartstart_fairseq.generation.constraints import TargetConstraint

BOS = 0


@pytest.fixture
def search_setup():
    task = make_task("steerable")
    model = make_model(task, **VARIANTS["rotary"]).eval()
    generator = task.build_generator([model], Namespace(max_len_b=9))
    return task, model, generator, make_sample(task)["net_input"]["src_tokens"]


def test_free_search_never_writes_the_marker():
    task = make_task("steerable")
    model, middle_id = make_model(task).eval(), task.layout.steering.middle_id
    add_logit_bias(model, middle_id, 20)
    generator = task.build_generator([model], Namespace(max_len_b=9))
    nbest_lists = generator.generate_hypotheses(make_sample(task)["net_input"]["src_tokens"])
    assert all(middle_id not in entry.written for nbest in nbest_lists for entry in nbest)


@torch.no_grad()
def test_ending_is_written_first_after_the_steering_input(search_setup):
    task, model, generator, source = search_setup
    constraints = [TargetConstraint(ending=(7, 5))] * len(source)
    for row, (best, *_) in zip(
        source, generator.generate_hypotheses(source, constraints), strict=True
    ):
        assert best.written[:2] == [7, 5]
        assert best.written.count(task.layout.steering.middle_id) == 1
        inputs = row.new_tensor([[BOS, *best.written]])
        logits = to_stock_model(model)(utils.strip_pad(row, PAD)[None], None, inputs)[0][0]
        rotated = logits.log_softmax(1)[range(len(logits)), [*best.written, EOS]].sum()
        natural = score_written_tokens(model, row, best.tokens).sum()
        expected_score = (rotated + natural) / 2 / (best.token_count + 1)
        assert best.score == pytest.approx(expected_score.item(), abs=1e-4)


def test_mixed_constraints_give_what_each_gives_alone(search_setup):
    _, _, generator, source = search_setup
    constraints = [
        TargetConstraint(),
        TargetConstraint(phrase=(6,)),
        TargetConstraint(beginning=(8, 9)),
        TargetConstraint(beginning=(4,), ending=(10, 11)),
        TargetConstraint.from_phrases([(5,), (12, 13)]),
    ]
    results = [nbest[0] for nbest in generator.generate_hypotheses(source[:5], constraints)]
    assert [entry.layout.order for entry in results] == ["l2r", "l2r", "l2r", "smart", "l2r"]
    assert results[2].tokens[:2] == (8, 9)
    assert (results[3].tokens[0], results[3].tokens[-2:]) == (4, (10, 11))
    for row, constraint, result in zip(source, constraints, results, strict=False):
        assert (
            generator.generate_hypotheses(row[None], [constraint])[0][0].written == result.written
        )


def test_required_phrases_are_appended_to_the_source_as_hints(search_setup):
    task, model, generator, source = search_setup
    row, hint_id = utils.strip_pad(source[0], PAD), task.layout.hint_id
    constraint = TargetConstraint.from_phrases([(5,), (12, 13)])
    ((best, *_),) = generator.generate_hypotheses(source[:1], [constraint])
    hinted = torch.cat([row, row.new_tensor([5, hint_id, 12, 13, hint_id])])
    expected = score_written_tokens(model, hinted, best.written).tolist()
    assert best.written_log_probs == pytest.approx(expected, abs=1e-4)
