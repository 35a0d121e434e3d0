"""SB-NMT's loss, data and search, against its equation on fairseq's own layers."""

from argparse import Namespace

import pytest
import torch
from fairseq.criterions.label_smoothed_cross_entropy import label_smoothed_nll_loss
from fairseq.data import LanguagePairDataset, ListDataset
from support.graphs import trace_graphs_on_cpu
from support.models import (
    EOS,
    PAD,
    VARIANTS,
    add_logit_bias,
    collate_batch,
    compute_gradients,
    make_criterion,
    make_model,
    make_sample,
    make_sentences,
    make_task,
    move_sample,
    to_stock_model,
)

from smartstart_fairseq import SmartStartError
from smartstart_fairseq.data.pair_dataset import PairDataset
from smartstart_fairseq.data.stream_pairs import pair_with_teachers
from smartstart_fairseq.generation.constraints import TargetConstraint
from smartstart_fairseq.method.batch import pad_to_bucket
from smartstart_fairseq.models import packed_transformer

BOS = 0


def make_pairs(task, sources, targets):
    sides = [
        ListDataset(side, torch.tensor([*map(len, side)]).numpy()) for side in (sources, targets)
    ]
    return LanguagePairDataset(
        sides[0], sides[0].sizes, task.src_dict, sides[1], sides[1].sizes, task.tgt_dict
    )


def compute_stream_log_probs(model, source, inputs, future_weight):
    """Two streams of any lengths, with every self-attention replaced by the paper's equation."""
    lengths, length = list(map(len, inputs)), max(map(len, inputs))

    def attend_to_both(module, _args, kwargs, _output):
        x = kwargs["query"]  # [T, 2, D]
        query, key, value = (
            projection(x).unflatten(2, (module.num_heads, -1)).permute(1, 2, 0, 3)
            for projection in (module.q_proj, module.k_proj, module.v_proj)
        )
        index = torch.arange(length, device=x.device)

        def attend_to_stream(own, other):
            scores = query[own] @ key[other].mT * module.scaling
            is_hidden = (index > index[:, None]) | (index >= lengths[other])
            return scores.masked_fill(is_hidden, -torch.inf).softmax(2) @ value[other]

        heads = [
            attend_to_stream(own, own) + future_weight * attend_to_stream(own, 1 - own).tanh()
            for own in (0, 1)
        ]
        return module.out_proj(torch.stack(heads).permute(2, 0, 1, 3).flatten(2)), None

    hooks = [
        layer.self_attn.register_forward_hook(attend_to_both, with_kwargs=True)
        for layer in model.decoder.layers
    ]
    tokens = source.new_tensor([row + [EOS] * (length - len(row)) for row in inputs])
    logits = to_stock_model(model)(source[source != PAD].expand(2, -1), None, tokens)[0]
    for hook in hooks:
        hook.remove()
    return logits.log_softmax(2)


def test_each_pair_gives_one_example_with_gold_text_in_each_stream():
    task, sources = make_task("bidirectional"), make_sentences((3, 4, 5))
    gold, l2r, r2l = (make_sentences((2, 6, 1), seed) for seed in (1, 2, 3))
    dataset = pair_with_teachers(
        make_pairs(task, sources, gold),
        make_pairs(task, sources[::-1], l2r[::-1]),
        make_pairs(task, sources[1:], r2l[1:]),  # a filter has dropped a line
    )
    expected = [(sources[i], torch.cat([gold[i], r2l[i]])) for i in (1, 2)]
    expected += [(sources[i], torch.cat([l2r[i], gold[i]])) for i in (0, 1, 2)]
    examples = map(dataset.__getitem__, range(len(dataset)))
    torch.testing.assert_close([(e["source"], e["target"]) for e in examples], expected)
    with pytest.raises(SmartStartError, match="shares no source with --train-subset"):
        pair_with_teachers(*(make_pairs(task, side, gold) for side in (sources, l2r, sources)))


@pytest.mark.parametrize("is_bucketed", [False, True])
@pytest.mark.parametrize("future_weight", [0.0, 0.7])
def test_loss_and_gradient_match_the_equation(future_weight, is_bucketed, device, monkeypatch):
    monkeypatch.setattr(packed_transformer, "FUTURE_DROPOUT", 0)
    task = make_task("bidirectional", future_weight=future_weight)
    model, criterion = make_model(task).to(device), make_criterion(task, label_smoothing=0.1)
    sources = make_sentences((3, 4, 5, 2, 1, 3, 3, 3, 6))
    forward = make_sentences((2, 6, 1, 0, 4, 4, 4, 1, 2), seed=1)
    backward = make_sentences((5, 1, 1, 3, 0, 7, 2, 1, 2), seed=2)
    targets = list(map(torch.cat, zip(forward, backward, strict=True)))
    sample = move_sample(collate_batch(PairDataset(make_pairs(task, sources, targets))), device)

    if is_bucketed:
        batch = criterion._prepare_batch(criterion._build_batch(sample, True), sample, True)
        loss = criterion._compute_loss(model, pad_to_bucket(batch, task.layout))[0]
    else:
        loss = criterion(model, sample)[0]

    expected = 0
    for source, first, second in zip(sources, forward, backward, strict=True):
        written = [first[:-1].tolist(), second[:-1].tolist()[::-1]]
        inputs = [[EOS, *written[0]], [BOS, *written[1]]]
        log_probs = compute_stream_log_probs(model, source.to(device), inputs, future_weight)
        for row_log_probs, row in zip(log_probs, written, strict=True):
            target_ids = torch.tensor([*row, EOS], device=device)
            expected += label_smoothed_nll_loss(row_log_probs[: len(row) + 1], target_ids, 0.1)[0]
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(
        compute_gradients(model, loss), compute_gradients(model, expected), atol=2e-4, rtol=1e-3
    )


def build_generator(task, model, beam):
    return task.build_generator([model], Namespace(beam=beam, max_len_a=0, max_len_b=7))


def search_with_beam_of_two(model, source, future_weight):
    """Greedy in each direction, with a teacher-forced pass for every step."""
    rows, totals, finished = [[EOS], [BOS]], [0.0, 0.0], []
    for step in range(8):
        log_probs = compute_stream_log_probs(model, source, rows, future_weight)[:, -1]
        log_probs[:, [BOS, PAD, *[EOS] * (step == 0)]] = -torch.inf
        ending = []
        for stream, row in enumerate(rows):
            if step == 7 or log_probs[stream].argmax() == EOS:
                score = (totals[stream] + log_probs[stream, EOS].item()) / (step + 1)
                ending.append((score, tuple(row[1:][:: 1 - 2 * stream])))
            log_probs[stream, EOS] = -torch.inf
            totals[stream] += log_probs[stream].max().item()
            row.append(int(log_probs[stream].argmax()))
        finished += sorted(ending, reverse=True)
        if len(finished) >= 2:
            break
    return sorted(finished[:2], reverse=True)


@pytest.mark.usefixtures("_vary_cache_layout")
@torch.no_grad()
def test_beam_of_two_equals_teacher_forcing(device):
    task, orders = make_task("bidirectional", future_weight=0.7), set()
    sources = make_sample(task)["net_input"]["src_tokens"].to(device)
    for eos_bias in (0, 1, 2, 3):
        model = make_model(task).eval()
        add_logit_bias(model, EOS, eos_bias)
        results = build_generator(task, model.to(device), beam=2).generate_hypotheses(sources)
        for source, nbest in zip(sources, results, strict=True):
            expected = {}
            for score, tokens in search_with_beam_of_two(model, source, 0.7):
                expected.setdefault(tokens, score)
            scores = {entry.tokens: entry.score for entry in nbest}
            assert scores == pytest.approx(expected, abs=1e-4)
            orders |= {entry.layout.order for entry in nbest}
    assert orders == {"l2r", "r2l"}


@pytest.mark.parametrize("variant", ["post-norm", "recurrent rotary"])
@torch.no_grad()
def test_without_the_future_term_each_stream_is_an_ordinary_decoder(variant):
    task = make_task("bidirectional", future_weight=0)
    model = make_model(task, **VARIANTS[variant]).eval()
    add_logit_bias(model, EOS, 1)
    sources = make_sample(task)["net_input"]["src_tokens"]
    results = build_generator(task, model, beam=6).generate_hypotheses(sources)
    for source, nbest in zip(sources, results, strict=True):
        for entry in nbest:
            inputs = torch.tensor([[EOS if entry.layout.order == "l2r" else BOS, *entry.written]])
            logits = to_stock_model(model)(source[source != PAD][None], None, inputs)[0][0]
            expected = logits.log_softmax(1)[range(len(logits)), [*entry.written, EOS]]
            assert entry.written_log_probs == pytest.approx(expected.tolist(), abs=1e-4)


def test_replayed_steps_give_the_same_hypotheses(device, monkeypatch):
    trace_graphs_on_cpu(monkeypatch, device)
    tasks = [make_task("bidirectional", cuda_graphs=flag) for flag in (True, False)]
    model = make_model(tasks[0]).eval()
    add_logit_bias(model, EOS, 1)
    sources = make_sample(tasks[0], (7, 1, 12))["net_input"]["src_tokens"].to(device)
    actual, expected = (
        [[entry.tokens for entry in nbest] for nbest in generator.generate_hypotheses(sources)]
        for generator in (build_generator(task, model.to(device), beam=5) for task in tasks)
    )
    assert actual == expected
    assert max(map(len, actual)) == 4


def test_required_phrases_are_written_left_to_right():
    task = make_task("bidirectional")
    generator = build_generator(task, make_model(task).eval(), beam=4)
    source = make_sample(task, (3,))["net_input"]["src_tokens"]
    (nbest,) = generator.generate_hypotheses(source, [TargetConstraint.from_phrases([(9,)])])
    assert all(9 in entry.tokens and entry.layout.order == "l2r" for entry in nbest)


def test_checkpoint_keeps_its_future_weight_and_needs_the_fast_path():
    saved = make_model(make_task("bidirectional", future_weight=0.5)).state_dict()
    model = make_model(make_task("bidirectional"))
    model.load_state_dict(saved)
    assert model.future_weight == 0.5
    with pytest.raises(SmartStartError, match="needs a plain Transformer"):
        make_model(make_task("bidirectional"), **VARIANTS["lightconv"])
