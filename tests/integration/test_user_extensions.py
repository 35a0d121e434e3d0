"""A user's --user-dir adds a start weighting or a criterion."""

import importlib
import re
import sys
from unittest import mock

import pytest
import torch
from support.commands import ROOT, load_weights, run_command
from support.copy_task import TASK_ARGS, TRAIN_COMMAND, TRAINING_ARGS
from support.forks import run_forked

from smartstart_fairseq import Translator
from smartstart_fairseq.cli.main import main
from smartstart_fairseq.config.settings import Settings
from smartstart_fairseq.method.weighting_registry import USER_WEIGHTINGS
from smartstart_fairseq.text.synthetic_corpus import write_synthetic_corpus

EXAMPLE_DIRECTORY = ROOT / "examples" / "likelihood_weighting"
WEIGHTING_SOURCE = """
from smartstart_fairseq import register_start_weighting

@register_start_weighting("mine")
def score_rotations(rotations):
    return {}
"""
SHORT_RUN = "--max-update 3 --disable-validation"


def write_user_directory(directory, source):
    (directory / "extension").mkdir(exist_ok=True)
    (directory / "extension" / "__init__.py").write_text(source)


def build_user_command(arguments):
    return f"fairseq-train bin --user-dir extension --task smartstart {TRAINING_ARGS} {arguments}"


def assert_equal_weights(directory, name, expected_name):
    actual, expected = (
        load_weights(directory / n / "checkpoint_last.pt") for n in (name, expected_name)
    )
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("gradient", ["exact", "sampled"])
def test_weighting_that_returns_bleu_trains_exactly_as_soft(gradient, training_directory):
    write_user_directory(training_directory, WEIGHTING_SOURCE.format("rotations.bleu"))
    flags = f"{SHORT_RUN} --start-gradient {gradient} --start-temperature 3"

    run_forked(f"{TRAIN_COMMAND} {flags} --save-dir soft", training_directory)
    command = build_user_command(f"{flags} --criterion smartstart --start-weighting mine")
    run_forked(f"{command} --save-dir mine", training_directory)

    assert_equal_weights(training_directory, "mine", "soft")


def test_scores_of_minus_infinity_drop_rotations(training_directory):
    scores = "(rotations.starts == rotations.lengths).float().log()"
    write_user_directory(training_directory, WEIGHTING_SOURCE.format(scores))

    # S = 8 covers every start of the copy task's sentences.
    command = build_user_command(f"{SHORT_RUN} --criterion smartstart --start-weighting mine")
    output = run_command(command, training_directory).stdout

    assert '"train_start_first": "1"' in output


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ("rotations.lengths", "must return a tensor of shape"),
        ("rotations.bleu - float('inf')", "scored every rotation of a sentence as -inf"),
    ],
)
def test_invalid_scores_give_an_error(scores, message, training_directory):
    write_user_directory(training_directory, WEIGHTING_SOURCE.format(scores))

    command = build_user_command(f"{SHORT_RUN} --criterion smartstart --start-weighting mine")
    result = run_command(command, training_directory, succeeds=False)

    assert f"the start weighting mine {message}" in result.stderr


def test_documented_criterion_trains_and_its_model_decodes_without_it(training_directory):
    source = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)[1]
    write_user_directory(training_directory, source)

    run_forked(build_user_command(f"{SHORT_RUN} --criterion scaled"), training_directory)
    command = f"fairseq-generate bin {TASK_ARGS} --path checkpoints/checkpoint_last.pt --beam 1"
    output = run_forked(f"{command} --max-len-b 8", training_directory)

    assert output.count("\nH-") == 40


def test_smartstart_train_uses_the_example_weighting(tmp_path):
    write_synthetic_corpus(tmp_path, {"train": 100, "valid": 2})

    run_command(
        "smartstart train --source de --target en --train train --valid valid --out model "
        f"--user-dir {EXAMPLE_DIRECTORY} start_weighting=likelihood "
        "layers=1 batch_tokens=260 beam=1 max_updates=2 length_penalty=1",
        tmp_path,
    )

    assert "'start_weighting': 'likelihood'" in (tmp_path / "model" / "train.log").read_text()
    assert len(Translator.load(tmp_path / "model").translate(["der Hund"])) == 1


def test_editing_a_weighting_changes_the_training_key(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    key_values = []
    for scores in ("rotations.bleu", "2 * rotations.bleu"):
        write_user_directory(tmp_path, WEIGHTING_SOURCE.format(scores))
        with mock.patch.dict(USER_WEIGHTINGS), mock.patch.dict(sys.modules):
            importlib.import_module("extension")
            key_values.append(Settings(start_weighting="mine").get_training_key_values())

    assert key_values[0] != key_values[1]


def test_user_directory_that_is_no_package_gives_an_error(tmp_path, capsys):
    assert main(["run", "multi30k", "--dry-run", "--user-dir", str(tmp_path)]) == 1
    assert "--user-dir must be a directory with __init__.py" in capsys.readouterr().err
