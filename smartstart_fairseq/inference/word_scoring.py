"""Batching the calls of a `WordScorer`, which tag placement makes one sentence at a time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from .tag_placement import WordScorer

ResultT = TypeVar("ResultT")


class WordQuery(NamedTuple):
    sources: tuple[str, ...]
    words: tuple[str, ...]


def run_with_batched_scores(
    compute_fns: Sequence[Callable[[WordScorer], ResultT]],
    score_queries: Callable[[list[WordQuery]], list[list[list[float]]]],
) -> list[ResultT]:
    """Run each function to record its queries and, if it made any, again with their scores.

    The functions must have no side effects, and their queries must not depend on earlier scores.
    """
    queries: list[WordQuery] = []

    def record_query(sources: list[str], words: list[str]) -> list[list[float]]:
        queries.append(WordQuery(tuple(sources), tuple(words)))
        return [[0.0] * len(words)] * len(sources)

    def get_scores(sources: list[str], words: list[str]) -> list[list[float]]:
        return scores[WordQuery(tuple(sources), tuple(words))]

    results, pending_indices = [], []
    for index, compute_fn in enumerate(compute_fns):
        query_count = len(queries)
        results.append(compute_fn(record_query))
        if len(queries) > query_count:
            pending_indices.append(index)
    scores = dict(zip(queries, score_queries(queries), strict=True)) if queries else {}
    for index in pending_indices:
        results[index] = compute_fns[index](get_scores)
    return results
