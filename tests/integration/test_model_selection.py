"""The weights and length penalty that `smartstart train` selects, and its messages about them."""

import shutil

import pytest
import sacrebleu
import torch
from support.application import STORED_MODEL, narrow_small_preset, read_manifest_json, write_splits
from support.commands import load_weights
from support.synthetic_corpora import get_lines, write_lines

from smartstart_fairseq import Translator
from smartstart_fairseq.cli.main import main
from smartstart_fairseq.text.synthetic_corpus import write_synthetic_corpus

TRAIN = "train --source de --target en --train train --out model layers=1 batch_tokens=300"


@pytest.fixture(autouse=True)
def _write_corpus(tmp_path, monkeypatch, forked_trainer):
    monkeypatch.chdir(tmp_path)
    narrow_small_preset(monkeypatch)
    write_splits(tmp_path)


def test_fine_tuning_keeps_the_initial_model_if_it_validates_higher(capsys):
    shutil.copytree(STORED_MODEL, "initial")

    assert main(f"{TRAIN} --valid dev init=initial max_updates=3 learning_rate=0.5".split()) == 0

    assert "Kept the initial model" in capsys.readouterr().out
    torch.testing.assert_close(load_weights("model/model.pt"), load_weights("initial/model.pt"))
    assert read_manifest_json("model")["validation_bleu"] > 5


def test_tuned_length_penalty_maximizes_validation_bleu(tmp_path):
    """It starts from a stored model, because the penalty matters only for a partly trained one."""
    shutil.copytree(STORED_MODEL, "initial")
    splits = write_synthetic_corpus(tmp_path, {"train": 20, "valid": 200})
    assert main(f"{TRAIN} --valid valid init=initial max_updates=1 keep=average".split()) == 0
    sources, references = zip(*splits["valid"], strict=True)
    translator = Translator.load("model", precision="fp32")
    tuned_bleu, *other_bleus = (
        sacrebleu.corpus_bleu(translations, [references]).score
        for translations in [
            translator.translate(sources),
            *translator.under_length_penalties(sources, [0.6, 1, 2]),
        ]
    )
    assert tuned_bleu == pytest.approx(read_manifest_json("model")["validation_bleu"], abs=0.01)
    assert tuned_bleu >= max(other_bleus) > min(other_bleus)


@pytest.mark.parametrize(
    ("valid", "is_misaligned", "expected"),
    [
        ("dev", False, "Most likely 100 pairs are too few"),
        ("dev", True, "the lines of train (de-en) are not aligned"),
        ("train", False, "100 of the 100 validation sources in train (de-en) are also training"),
    ],
)
def test_low_or_inflated_bleu_gives_a_warning(valid, is_misaligned, expected, tmp_path, capsys):
    if is_misaligned:
        write_lines(tmp_path / "train.en", get_lines("en", "train")[::-1])
    assert main(f"{TRAIN} --valid {valid} max_updates=1 beam=1 keep=best".split()) == 0
    assert expected in capsys.readouterr().out.partition("Saved the model")[2]


def test_checkpoints_at_epoch_ends_are_averaged(capsys):
    one_batch_per_epoch = "batch_tokens=9999 device_tokens=9999"
    settings = "max_updates=3 checkpoint_interval=1 average=3 keep=average beam=1"
    assert main(f"{TRAIN} --valid dev {one_batch_per_epoch} {settings}".split()) == 0
    assert "Kept the average of the last 3 checkpoints" in capsys.readouterr().out


def test_validation_bleu_of_spaced_japanese_equals_the_score_command(
    tmp_path, forked_trainer, capsys
):
    for split in ("train", "dev"):
        lines = [f"{line[:3]} {line[3:5]} {line[5:8]}" for line in get_lines("ja", split)]
        write_lines(tmp_path / f"{split}.ja", lines)
    settings = "max_updates=40 learning_rate=0.02 beam=1 keep=best dropout=0"
    assert main(f"{TRAIN} --valid dev --target ja {settings}".split()) == 0
    assert "--eval-tokenized-bleu" in forked_trainer[0]
    translator = Translator.load("model", precision="fp32")
    write_lines(tmp_path / "output.ja", translator.translate(get_lines("de", "dev")))
    capsys.readouterr()

    assert main(["score", "output.ja", "--ref", "dev.ja", "--lang", "ja"]) == 0

    bleu = read_manifest_json("model")["validation_bleu"]
    assert bleu > 0
    assert f"BLEU = {bleu:.2f} " in capsys.readouterr().out
