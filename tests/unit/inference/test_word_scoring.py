from unittest.mock import Mock

from smartstart_fairseq.inference.word_scoring import run_with_batched_scores


def score_by_length(sources, words):
    return [[float(len(source) * len(word)) for word in words] for source in sources]


def test_batched_scores_equal_direct_scores_and_only_querying_functions_run_twice():
    compute_fns = [
        Mock(side_effect=lambda score: score(["ab", "c"], ["xyz"])),
        Mock(side_effect=lambda score: "no tags"),
        Mock(side_effect=lambda score: score(["d"], ["x", "yz"]) + score(["ab"], ["x"])),
    ]
    score_queries = Mock(side_effect=lambda queries: [score_by_length(*q) for q in queries])

    results = run_with_batched_scores(compute_fns, score_queries)

    assert [compute_fn.call_count for compute_fn in compute_fns] == [2, 1, 2]
    assert score_queries.call_count == 1
    assert results == [compute_fn(score_by_length) for compute_fn in compute_fns]
