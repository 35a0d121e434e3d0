"""`smartstart train`: its argument checks, corpus formats and tokenizers."""

import re

import pytest
from fairseq.models.transformer import TransformerModel
from support.application import (
    narrow_small_preset,
    read_files,
    read_manifest_json,
    write_prefix,
    write_table,
)

from smartstart_fairseq import SmartStartError, Translator
from smartstart_fairseq.cli.main import main
from smartstart_fairseq.text.synthetic_corpus import generate_pairs, write_synthetic_corpus

TRAIN = "train --source de --target en --train train --valid valid"
SETTINGS = "layers=1 batch_tokens=260 beam=1"


@pytest.fixture(autouse=True)
def _write_corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    narrow_small_preset(monkeypatch)
    write_synthetic_corpus(tmp_path, {"train": 300, "valid": 8})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("max_update=5", "unknown setting 'max_update'; did you mean max_updates?"),
        ("max_updates=many", "max_updates=many: Input should be a valid integer"),
        ("dropout=nan", "dropout=nan"),
        ("start_weighting=firm", "'soft', 'hard', 'uniform' or 'anchored'"),
        ("length_penalty=11", "length_penalty=11: Input should be less"),
        ("start_weighting=soft agreement=1", "needs anchored weights"),
        ("fast", "key=value"),
        ("batch_tokens=100", "cannot hold a sentence"),
        ("device=cpu precision=fp16", "needs a GPU"),
        ("--valid missing", "no such file: missing.de"),
        ("--valid short", "unequal line counts: short.de has 2 and short.en has 1"),
        ("--train latin", "latin.de, line 1: not UTF-8"),
        ("--target de", "both de"),
        ("--target ../en", "not a language code"),
        ("--out .", "is not empty"),
        ("--out train.de", "is a file"),
    ],
)
def test_invalid_arguments_give_one_error_line_and_change_no_file(
    arguments, message, tmp_path, capsys
):
    files = {"short.de": b"a\nb\n", "short.en": b"a\n", "latin.de": b"B\xe4r", "latin.en": b"bear"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    expected_files = read_files(tmp_path)

    assert main(f"{TRAIN} --out model {arguments}".split()) == 1

    assert read_files(tmp_path) == expected_files
    (error_line,) = capsys.readouterr().err.splitlines()
    assert message in error_line


@pytest.mark.usefixtures("forked_trainer")
def test_failure_before_training_does_not_block_other_settings(capsys):
    assert main(f"{TRAIN} --out model merges=1 max_length=8".split()) == 1
    assert "longer than max_length=8" in capsys.readouterr().err
    assert main(f"{TRAIN} --out model batch_tokens=260 beam=1 max_updates=1".split()) == 0
    assert len(Translator.load("model").translate(["Hund", ""])) == 2


@pytest.mark.usefixtures("forked_trainer")
def test_csv_corpus_trains_with_a_held_out_split(capsys):
    write_table("c.csv", generate_pairs(100), ("German", "English"))
    command = f"train --source de --target en --train c.csv --out model {SETTINGS} max_updates=1"
    assert main(command.split()) == 0
    assert "Binarising 90 pairs" in capsys.readouterr().out
    assert len(Translator.load("model").translate(["Hund"])) == 1
    assert main(command.split()) == 0
    assert "already holds this model" in capsys.readouterr().out


@pytest.mark.usefixtures("forked_trainer")
def test_only_in_domain_corpora_are_oversampled_within_a_direction(capsys):
    write_prefix("extra", generate_pairs(7, seed=2))
    command = f"{TRAIN} {SETTINGS} max_updates=1 keep=best"
    assert main(f"{command} --train extra --out model".split()) == 0
    assert "oversampling" not in capsys.readouterr().out
    assert main(f"{command} --in-domain extra --out mixed".split()) == 0
    assert "the 7 in_domain pairs (de-en) 42.9 times" in capsys.readouterr().out


@pytest.mark.usefixtures("forked_trainer")
def test_moses_and_subword_nmt_model_outputs_detokenized_text(tmp_path):
    text_settings = "subwords=subword-nmt lowercase=true decoding_order=r2l"
    training = "max_updates=200 checkpoint_interval=200 learning_rate=0.01 dropout=0"
    command = f"{TRAIN} {SETTINGS} {text_settings} {training}"
    assert main([*command.split(), "--out", "a: b"]) == 0  # fairseq splits paths at colons
    (translation,) = Translator.load("a: b").translate(["Der Hund sieht die Katze."])
    assert re.fullmatch(r"the [a-z ]+[a-z]\.", translation)
    (tmp_path / "a: b").rename("model")
    with pytest.raises(SmartStartError, match="only writes right to left"):
        Translator.load("model").translate([], ending="dog")
    (translation,) = Translator.load("model").translate(["Der Hund."], start_with="Old King")
    assert re.search(r"\bOld King\b", translation)
    hub = TransformerModel.from_pretrained("model")
    assert re.fullmatch(r"the [a-z ]+[a-z]\.", hub.translate("der hund sieht die katze."))


@pytest.mark.usefixtures("forked_trainer")
def test_constraints_are_verbatim_under_moses_and_lowercasing():
    settings = "subwords=subword-nmt lowercase=true max_updates=2 keep=best"
    assert main(f"{TRAIN} --out model {SETTINGS} {settings}".split()) == 0
    translator = Translator.load("model")
    phrases = ["The Dog", 'Mr. Ü, "Koch"', "isn't", "a ( b )"]
    sources = ["Der Hund sieht die Katze."] * len(phrases)
    translations = translator.translate(sources, start_with=phrases)
    for phrase, translation in zip(phrases, translations, strict=True):
        assert re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", translation)
    translations = translator.translate(sources, beginning=phrases, ending=phrases[::-1])
    assert all(map(str.startswith, translations, phrases))
    assert all(map(str.endswith, translations, phrases[::-1]))


def test_unspaced_text_is_validated_on_subwords_and_stops_early(tmp_path, capsys):
    """It starts a real worker, since only that one's validations are printed."""
    for split in ("train", "valid"):
        path = tmp_path / f"{split}.en"
        unspaced = path.read_text().replace(" ", "")
        path.write_text(re.sub(".", lambda match: chr(0x4E00 + ord(match[0])), unspaced))
    settings = "merges=20 max_updates=1000 patience=1 checkpoint_interval=2 learning_rate=1e-12"
    assert main(f"{TRAIN} --out model {SETTINGS} {settings}".split()) == 0
    output = capsys.readouterr().out
    assert len(re.findall(r"update +\d+/1000  validation subword BLEU", output)) == 2
    assert read_manifest_json("model")["format"] == 2
