"""Further fairseq flags, TensorBoard, token accuracy, and continuing a finished run."""

from pathlib import Path

import pytest
import torch
from support.application import narrow_small_preset, read_manifest_json
from support.commands import load_weights, parse_json_logs
from support.copy_task import TRAIN_COMMAND, TRAINING_ARGS, USER_DIR_ARGS
from support.forks import run_forked

from smartstart_fairseq import SmartStartError, Translator
from smartstart_fairseq.checkpoint_io import load_checkpoint
from smartstart_fairseq.cli.main import main
from smartstart_fairseq.config import devices
from smartstart_fairseq.text.synthetic_corpus import write_synthetic_corpus

TRAIN = (
    "train --source de --target en --train train --valid valid --out model "
    "layers=1 batch_tokens=260 beam=1 max_updates=2"
)
RECIPE = """
title: Options
corpora:
  train: {files: "train.{lang}"}
  valid: {files: "valid.{lang}"}
  test: {files: "valid.{lang}"}
settings: {directions: de-en, layers: 1, batch_tokens: 260, beam: 1, warmup_updates: 2}
systems:
  only: {checkpoint_interval: 2}
"""

pytestmark = pytest.mark.usefixtures("forked_trainer")


@pytest.fixture(autouse=True)
def _write_corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    narrow_small_preset(monkeypatch)
    write_synthetic_corpus(tmp_path, {"train": 100, "valid": 2})
    Path("recipe.yaml").write_text(RECIPE)


def run_recipe(arguments):
    assert main(f"run recipe.yaml --data-dir . {arguments}".split()) == 0


def test_further_flags_reach_fairseq_and_tensorboard_gets_the_metrics():
    accumulator = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")

    assert main([*TRAIN.split(), "fairseq_flags=--report-accuracy", "tensorboard=events"]) == 0

    (directory,) = Path("events").glob("*/valid")
    tags = accumulator.EventAccumulator(str(directory)).Reload().Tags()["scalars"]
    assert {"accuracy", "bleu", "loss"} <= set(tags)
    assert str(Path.cwd()) not in str(load_checkpoint(Path("model/model.pt"))["cfg"])


@pytest.mark.parametrize("flag", ["--activation-fn gelu", "--layernorm-embedding"])
def test_export_refuses_a_model_that_further_flags_changed(flag, capsys):
    pytest.importorskip("ctranslate2")
    assert main([*TRAIN.split(), f"fairseq_flags={flag}"]) == 0

    assert main(["export", "model", "--out", "exported"]) == 1

    assert f"trained with {flag} cannot be exported" in capsys.readouterr().err
    assert not Path("exported").exists()


def test_default_precision_is_not_int8_without_the_fast_path(monkeypatch):
    assert main([*TRAIN.split(), "fairseq_flags=--encoder-layerdrop 0.1"]) == 0
    monkeypatch.setattr(devices, "_MIN_INT8_WIDTH", 1)
    monkeypatch.setattr(devices, "_is_int8_worthwhile", lambda is_exported: True)

    assert len(Translator.load("model", device="cpu").translate(["der Hund"])) == 1
    with pytest.raises(SmartStartError, match="precision int8 needs"):
        Translator.load("model", device="cpu", precision="int8")


def test_sweep_cannot_have_seeds(capsys):
    Path("recipe.yaml").write_text(
        RECIPE.replace("checkpoint_interval: 2", "for_each: {seed: [1, 2]}")
    )
    assert main(["run", "recipe.yaml", "--dry-run"]) == 1
    assert "no seed of its own" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--max-update 9", "cannot have --max-update"),
        ("--lr '1", "No closing quotation"),
        ("--no-such-flag", "unrecognized arguments: --no-such-flag"),
    ],
)
def test_invalid_further_flags_give_an_error(flags, message, capsys):
    assert main([*TRAIN.split(), f"fairseq_flags={flags}"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("entry", ["fairseq_flags: --amp", "for_each: {fairseq_flags: [--amp]}"])
def test_recipe_file_cannot_have_further_flags(entry, capsys):
    Path("recipe.yaml").write_text(RECIPE.replace("checkpoint_interval: 2", entry))
    assert main(["run", "recipe.yaml", "--dry-run"]) == 1
    assert "only be given on the command line" in capsys.readouterr().err


def test_continued_run_equals_an_uninterrupted_one(capsys):
    run_recipe("--out continued schedule=inverse_sqrt max_updates=4")
    run_recipe("--out continued schedule=inverse_sqrt max_updates=8")
    assert "Continuing the run of 4 updates" in capsys.readouterr().out
    run_recipe("--out whole schedule=inverse_sqrt max_updates=8")

    (expected_path,) = Path("whole").rglob("checkpoint_last.pt")
    actual_path = "continued" / expected_path.relative_to("whole")
    torch.testing.assert_close(
        load_weights(actual_path), load_weights(expected_path), rtol=0, atol=0
    )
    assert len(list(Path("continued").rglob("checkpoint_last.pt"))) == 2


def test_linear_schedule_is_not_continued(capsys):
    run_recipe("max_updates=3")
    run_recipe("max_updates=4")
    output = capsys.readouterr().out
    assert "Continuing" not in output
    assert "give init=MODEL_DIR" in output


def test_longer_run_into_a_finished_model_names_init(capsys):
    assert main(TRAIN.split()) == 0
    assert main(TRAIN.replace("max_updates=2", "max_updates=4").split()) == 1
    assert "init=model" in capsys.readouterr().err


def test_l2r_accuracy_equals_that_of_stock_fairseq(training_directory):
    flags = "--max-update 8 --report-accuracy --no-save"
    stock_command = (
        f"fairseq-train bin {USER_DIR_ARGS} {TRAINING_ARGS} "
        "--criterion label_smoothed_cross_entropy"
    )
    actual, expected = (
        parse_json_logs(run_forked(f"{command} {flags}", training_directory), "valid")[-1]
        for command in (f"{TRAIN_COMMAND} --decoding-order l2r", stock_command)
    )
    for name in ("valid_accuracy", "valid_n_correct", "valid_total"):
        assert actual[name] == expected[name]


def test_reporting_accuracy_does_not_change_training(training_directory):
    command = f"{TRAIN_COMMAND} --dropout 0.2 --max-update 3 --update-freq 2 --disable-validation"
    for name, flag in {"plain": "", "reported": "--report-accuracy"}.items():
        run_forked(f"{command} {flag} --save-dir {name}", training_directory)
    weights = (load_weights(Path(name, "checkpoint_last.pt")) for name in ("plain", "reported"))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize("separator", [" ", "="])
def test_relative_path_in_further_flags_is_in_the_working_directory(separator):
    assert main([*TRAIN.split(), f"fairseq_flags=--log-file{separator}fairseq.log"]) == 0
    assert Path("fairseq.log").exists()


def test_start_setting_with_its_default_value_selects_the_smart_order():
    assert main([*TRAIN.split(), "start_weighting=anchored"]) == 0
    assert read_manifest_json("model")["order"] == "smart"
    assert main(TRAIN.split()) == 1  # the steerable model is another one
    assert main(TRAIN.replace("--out model", "--out steerable").split()) == 0
    assert read_manifest_json("steerable")["order"] == "steerable"
