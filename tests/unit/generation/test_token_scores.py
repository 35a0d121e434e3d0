from argparse import Namespace

import pytest
from support.models import make_model, make_task


@pytest.mark.parametrize("order", ["smart", "r2l"])
def test_batched_token_scores_equal_those_of_single_pairs(order):
    task = make_task(order)
    generator = task.build_generator([make_model(task).eval()], Namespace())
    pairs = [((4, 5, 6), (7, 8)), ((5,), (9, 4, 6, 5)), ((6, 4), ())]

    def score_pairs(batch):
        return generator.score_tokens(*map(generator.pad_batch, zip(*batch, strict=True)))

    for pair, scores in zip(pairs, score_pairs(pairs), strict=True):
        assert len(scores) == len(pair[1])
        assert scores == pytest.approx(score_pairs([pair])[0], abs=1e-4)
