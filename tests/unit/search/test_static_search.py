"""The search with bucketed shapes and replayed steps, against the one that runs each step anew."""

from argparse import Namespace

import pytest
from support.graphs import trace_graphs_on_cpu
from support.models import EOS, VARIANTS, add_logit_bias, make_model, make_sample, make_task

from smartstart_fairseq.modules import cuda_graphs
from smartstart_fairseq.search import beam_search


@pytest.fixture(autouse=True)
def _trace_graphs(monkeypatch, device):
    trace_graphs_on_cpu(monkeypatch, device)


def build_generators(order, variant, device, beam_threshold=float("inf")):
    """The task, a generator without graphs, and one with."""
    tasks = [make_task(order, beam_threshold=beam_threshold, cuda_graphs=f) for f in (False, True)]
    model = make_model(tasks[0], **VARIANTS[variant]).eval()
    add_logit_bias(model, EOS, 1)
    options = Namespace(beam=3, max_len_a=1, max_len_b=6)
    return tasks[0], *(task.build_generator([model.to(device)], options) for task in tasks)


@pytest.mark.parametrize(
    ("order", "variant", "beam_threshold"),
    [("smart", "post-norm", float("inf")), ("steerable", "recurrent rotary", 1.0)],
)
def test_replayed_steps_give_the_same_hypotheses(
    order, variant, beam_threshold, device, monkeypatch
):
    monkeypatch.setattr(beam_search, "_MIN_BUCKET_LENGTH", 8)
    task, reference, generator = build_generators(order, variant, device, beam_threshold)
    for seed in range(2):  # the second batch reuses the graphs of the first
        source = make_sample(task, (7, 1, 12), seed)["net_input"]["src_tokens"].to(device)
        results, expected = (g.generate_hypotheses(source) for g in (generator, reference))
        for nbest, expected_nbest in zip(results, expected, strict=True):
            assert [entry.written for entry in nbest] == [entry.written for entry in expected_nbest]
            assert [e.score for e in nbest] == pytest.approx(
                [e.score for e in expected_nbest], abs=1e-4
            )
    assert generator._graphs[1]._graphs


def test_cache_evicts_graphs_beyond_its_memory_bound(device, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "_MAX_STATE_BYTES", 1)
    task, _, generator = build_generators("l2r", "rotary", device)
    for lengths in ((3,), (3, 4)):
        generator.generate_hypotheses(
            make_sample(task, lengths)["net_input"]["src_tokens"].to(device)
        )
    assert len(generator._graphs[1]._graphs) == 1
