"""`smartstart train` and `translate` with several languages, and mixed fine-tuning."""

import re

import pytest
from support.application import narrow_small_preset, write_splits
from support.commands import load_weights
from support.forks import run_expecting_error, run_forked
from support.synthetic_corpora import get_lines, write_lines

from smartstart_fairseq import SmartStartError, Translator
from smartstart_fairseq.cli.main import main

SETTINGS = "layers=1 batch_tokens=300 beam=1 keep=best start_samples=2 checkpoint_interval=999"


@pytest.fixture(autouse=True)
def _write_corpus(tmp_path, monkeypatch, forked_trainer):
    monkeypatch.chdir(tmp_path)
    write_splits(tmp_path, ("en", "de", "hi", "bn"))


def run_train(arguments):
    return main(f"train --train train --valid dev {SETTINGS} {arguments}".split())


def test_to_selects_the_language_of_a_recurrent_model_and_its_export(tmp_path):
    settings = "recurrences=2 max_updates=120 dropout=0 shared_vocabulary=false"
    assert run_train(f"--source de --target en,hi --out model {settings}") == 0
    assert main(["export", "model", "--out", "exported"]) == 0
    sources = get_lines("de", "test")
    patterns = {"en": r"[A-Za-z][A-Za-z ,.]+", "hi": r"[\u0900-\u097f][\u0900-\u097f ,.]+"}
    for name in ("model", "exported"):
        translator = Translator.load(name)
        for language, pattern in patterns.items():
            for translation in translator.translate(sources, to=language):
                assert re.fullmatch(pattern, translation)
    output = run_forked("smartstart translate model --to en", tmp_path, stdin=sources[0])
    assert output == Translator.load("model").translate(sources[:1], "en")[0] + "\n"
    error = run_expecting_error("smartstart translate model", tmp_path)
    assert "name a target language: --to takes en, hi" in error
    with pytest.raises(SmartStartError, match="cannot write 'fr': `to` takes en, hi"):
        translator.translate(sources, "fr")


def test_script_mapping_is_stored_and_applies_in_translation(tmp_path, monkeypatch):
    narrow_small_preset(monkeypatch)
    assert run_train("--source hi,bn --target en --out model devanagari=true max_updates=3") == 0
    assert not re.search(r"[\u0980-\u09ff]", (tmp_path / "model/dict.bn.txt").read_text())
    translator = Translator.load("model", precision="fp32")
    hindi = translator.translate_in_detail(get_lines("hi", "test"))
    bengali = translator.translate_in_detail(get_lines("bn", "test"))
    assert hindi == bengali  # the sources are transliterations of one text
    assert len({translation.score for translation in hindi}) > 1


def test_mixed_fine_tuning_starts_from_a_model_directory(tmp_path, monkeypatch, capsys):
    narrow_small_preset(monkeypatch)
    assert run_train("--source de --target en --out first decoding_order=r2l max_updates=2") == 0
    write_lines(tmp_path / "new.de", ["Der Hund", "Der Hund ☃", "Der Hund", "Der Hund"])
    write_lines(tmp_path / "new.en", ["The dog"] * 4)
    fine_tuning = "--source de --target en --in-domain new --out second init=first max_updates=1"
    assert run_train(f"{fine_tuning} size=base") == 1
    assert "size=base cannot apply: first has size=small" in capsys.readouterr().err

    assert run_train(f"{fine_tuning} learning_rate=1e-9") == 0

    assert "new (de-en): 1 character(s) outside the vocabulary" in capsys.readouterr().out
    first, second = (load_weights(f"{name}/model.pt") for name in ("first", "second"))
    assert all(first[name].allclose(second[name], atol=1e-6) for name in first)
    assert str(tmp_path).encode() not in (tmp_path / "second/model.pt").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--source de --target en,fr", "train.fr"),
        ("--source de,en --target en,de shared_vocabulary=false", "needs shared_vocabulary"),
        (
            "--source de --target en recurrences=2 architecture=lightconv",
            "recurrences=2 needs architecture=transformer",
        ),
        ("--source de --target en init=missing", "no such model directory"),
    ],
)
def test_invalid_arguments_write_no_output(arguments, message, tmp_path, capsys):
    assert run_train(f"--out model {arguments}") == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "model").exists()
