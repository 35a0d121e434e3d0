"""Ensembles, the length penalty and sampling in `smartstart translate` and `Translator`."""

import pickle
import shutil

import pytest
import torch
from support.application import STORED_MODEL, update_manifest_json
from support.graphs import trace_graphs_on_cpu

from smartstart_fairseq import SmartStartError, Translator
from smartstart_fairseq.checkpoint_io import load_checkpoint
from smartstart_fairseq.cli.main import main
from smartstart_fairseq.modules.cuda_graphs import GraphCache
from smartstart_fairseq.text.synthetic_corpus import generate_pairs

SOURCES = [pair[0] for pair in generate_pairs(6)]


@pytest.fixture
def other_model(tmp_path):
    """The stored model with noise in its weights."""
    directory = shutil.copytree(STORED_MODEL, tmp_path / "other")
    checkpoint = load_checkpoint(directory / "model.pt")
    for name, weight in checkpoint["model"].items():
        if name.endswith("fc2.weight"):
            weight += torch.randn_like(weight)
    torch.save(checkpoint, directory / "model.pt")
    return directory


@pytest.fixture
def run_translate(tmp_path, capfd):
    def run_command(arguments, lines=SOURCES):
        (tmp_path / "input").write_text("".join(f"{line}\n" for line in lines))
        assert main(f"translate {arguments} --input {tmp_path / 'input'}".split()) == 0
        return capfd.readouterr().out.splitlines()

    return run_command


def compute_scores(translator):
    return [entry.score for entry in translator.translate_in_detail(SOURCES)]


def test_ensemble_of_copies_equals_the_model():
    expected = compute_scores(Translator.load(STORED_MODEL))
    actual = compute_scores(Translator.load(STORED_MODEL, STORED_MODEL))
    assert actual == pytest.approx(expected, abs=1e-4)


def test_ensemble_uses_every_member_in_any_order(other_model, run_translate):
    ensemble = Translator.load(STORED_MODEL, other_model)
    scores = compute_scores(ensemble)

    assert compute_scores(Translator.load(other_model, STORED_MODEL)) == pytest.approx(scores)
    assert compute_scores(pickle.loads(pickle.dumps(ensemble))) == scores
    assert run_translate(f"{STORED_MODEL} {other_model}") == ensemble.translate(SOURCES)
    for member in (STORED_MODEL, other_model):
        assert compute_scores(Translator.load(member)) != pytest.approx(scores, abs=1e-3)


def test_members_with_different_orders_or_vocabularies_are_refused(other_model):
    for path in other_model.glob("dict.*"):
        first, second, *rest = path.read_text().splitlines(keepends=True)
        path.write_text("".join([second, first, *rest]))
    with pytest.raises(SmartStartError, match="different vocabularies"):
        Translator.load(STORED_MODEL, other_model)
    update_manifest_json(other_model, order="r2l")
    with pytest.raises(SmartStartError, match="different decoding orders"):
        Translator.load(STORED_MODEL, other_model)


def test_length_penalty_equals_the_stored_one(tmp_path):
    directory = shutil.copytree(STORED_MODEL, tmp_path / "copy")
    update_manifest_json(directory, length_penalty=0.3)

    actual = compute_scores(Translator.load(STORED_MODEL, length_penalty=0.3))

    assert actual == compute_scores(Translator.load(directory))
    assert actual != compute_scores(Translator.load(STORED_MODEL))


def test_samples_depend_on_the_seed(run_translate):
    first, repeated, second = (
        run_translate(f"{STORED_MODEL} --sampling --temperature 2 --seed {seed}")
        for seed in (1, 1, 2)
    )
    assert first == repeated != second


def test_sampling_from_the_likeliest_token_is_greedy_search(run_translate):
    actual = run_translate(f"{STORED_MODEL} --sampling --top-p 1e-6")
    assert actual == run_translate(f"{STORED_MODEL} --beam 1")


def test_sampling_keeps_protected_spans_and_survives_pickling():
    translator = Translator.load(STORED_MODEL, sampling=True, temperature=5, top_p=0.9)
    lines = [f"{SOURCES[0]} https://example.org/a", SOURCES[1]]
    torch.manual_seed(1)
    expected = translator.translate(lines)
    restored = pickle.loads(pickle.dumps(translator))
    torch.manual_seed(1)

    assert restored.translate(lines) == expected
    assert "https://example.org/a" in expected[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"temperature": 2}, "need sampling"),
        ({"sampling": True, "top_p": 0}, "top_p must be above 0"),
        ({"length_penalty": float("nan")}, "length_penalty must be"),
    ],
)
def test_invalid_options_give_an_error(options, message):
    with pytest.raises(SmartStartError, match=message):
        Translator.load(STORED_MODEL, **options)


def test_cuda_graphs_give_the_same_translations(device, run_translate, monkeypatch):
    trace_graphs_on_cpu(monkeypatch, device)
    keys, bind_step = [], GraphCache.bind_step
    monkeypatch.setattr(
        GraphCache,
        "bind_step",
        lambda *arguments: keys.append(arguments[1]) or bind_step(*arguments),
    )
    arguments = f"{STORED_MODEL} --device {device} --precision fp32"
    expected = run_translate(arguments, SOURCES[:2])
    assert not keys
    assert run_translate(f"{arguments} --cuda-graphs", SOURCES[:2]) == expected
    assert keys


def test_sampling_searches_a_line_with_a_protected_span_with_the_whole_beam():
    lines = [source.replace(" ", " 25 ", 1) for source in SOURCES]
    expected = Translator.load(STORED_MODEL).translate(lines)
    assert Translator.load(STORED_MODEL, beam=1).translate(lines) != expected
    assert Translator.load(STORED_MODEL, sampling=True).translate(lines) == expected
