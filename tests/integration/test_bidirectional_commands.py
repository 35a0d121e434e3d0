"""SB-NMT through fairseq's commands, and the errors of `smartstart`."""

import shutil

import pytest
from support.copy_task import TRAIN_COMMAND, count_correct_translations
from support.forks import run_expecting_error, run_forked

from smartstart_fairseq.cli.main import main
from smartstart_fairseq.text.synthetic_corpus import write_synthetic_corpus

COMMAND = f"{TRAIN_COMMAND} --decoding-order bidirectional"


def test_bidirectional_model_learns_the_copy_task(copy_task_data, tmp_path):
    shutil.copytree(copy_task_data / "bin", tmp_path / "bin")
    # The task has one correct translation, which is therefore a perfect teacher's too.
    options = "--teacher-subsets train,train --max-update 400 --disable-validation"
    run_forked(f"{COMMAND} {options}", tmp_path)
    assert count_correct_translations("checkpoints/checkpoint_last.pt", tmp_path) >= 36


@pytest.mark.parametrize("options", ["", "--teacher-subsets train"])
def test_training_needs_two_teachers(options, training_directory):
    message = run_expecting_error(f"{COMMAND} {options}", training_directory)
    assert "needs 2 splits in --teacher-subsets" in message


def test_train_command_names_the_recipe_that_has_teachers(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_synthetic_corpus(tmp_path, {"train": 30, "valid": 2})
    command = "train --source de --target en --train train --valid valid --out model"
    assert main(f"{command} decoding_order=bidirectional".split()) == 1
    assert "small/sb-nmt" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("word_dropout=0.1", "word_dropout needs"),
        ("agreement=2", "agreement=0"),
        ("architecture=relative", "architecture=transformer"),
        ("decoding_order=l2r", "needs `decoding_order: bidirectional`"),
        ("teacher_outputs=r2l-output,l2r-output", "which is not l2r"),
    ],
)
def test_invalid_student_fails_before_its_teachers_train(
    override, message, forked_trainer, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    write_synthetic_corpus(tmp_path, {"train": 30, "val": 2, "test_2016_flickr": 2})
    assert main(f"run small/sb-nmt --data-dir . --systems sb-nmt sb-nmt.{override}".split()) == 1
    assert message in capsys.readouterr().err
    assert not forked_trainer
