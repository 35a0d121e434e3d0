"""Files that users stored in format 1 must stay loadable, and must not cause retraining."""

import json
import os
import shlex
import shutil
import sys

import pytest
from support.application import STORED_DIRECTORY, STORED_MODEL, narrow_small_preset
from support.commands import parse_output_lines, run_command
from support.copy_task import TASK_ARGS
from support.forks import run_forked

from smartstart_fairseq import Translator
from smartstart_fairseq.cli.main import main


def read_stored_lines(name):
    return (STORED_DIRECTORY / name).read_text(encoding="utf-8").splitlines()


SOURCES, TRANSLATIONS = read_stored_lines("test.de"), read_stored_lines("translations.en")


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """A copy of the stored files, as the working directory."""
    directory = shutil.copytree(STORED_DIRECTORY, tmp_path / "stored")
    monkeypatch.chdir(directory)
    return directory


def test_model_of_a_stored_run_gives_its_stored_translations():
    translator = Translator.load(STORED_MODEL, device="cpu", precision="fp32")
    assert translator.translate(SOURCES) == TRANSLATIONS


@pytest.mark.parametrize(
    ("name", "language"),
    [("relative", "en"), ("tagged", "en"), ("tagged", "up"), ("export", "en"), ("export", "up")],
)
def test_stored_model_gives_its_stored_translations(name, language):
    expected = read_stored_lines(f"expected/{name}.{language}")
    translator = Translator.load(STORED_DIRECTORY / name, device="cpu", precision="fp32")
    assert translator.translate(SOURCES, language) == expected


def test_stored_checkpoint_decodes_and_resumes_with_fairseq_commands(directory):
    (data,) = directory.glob("out/data/*")
    (checkpoint,) = directory.glob("out/**/checkpoint_last.pt")
    options = "--gen-subset valid --remove-bpe sentencepiece --max-len-a 3 --max-len-b 20"
    command = f"fairseq-generate {data} {TASK_ARGS} --path {checkpoint} {options}"
    hypotheses = parse_output_lines(run_forked(command, directory), "H")
    assert [hypotheses[index][0][1] for index in sorted(hypotheses)] == TRANSLATIONS

    stack_options = " ".join(
        f"--{stack}-{option}"
        for stack in ("encoder", "decoder")
        for option in (
            "layers 1",
            "embed-dim 32",
            "ffn-embed-dim 32",
            "attention-heads 4",
            "normalize-before",
        )
    )
    model = f"--arch transformer {stack_options} --share-all-embeddings"
    training = f"--optimizer adam --max-tokens 300 --max-update 301 --save-dir {checkpoint.parent}"
    command = f"fairseq-train {data} {TASK_ARGS} --criterion smartstart {model} {training} --cpu"
    log = run_forked(command, directory)
    assert "@ 300 updates" in log
    assert "@ 301 updates" in log


@pytest.mark.parametrize(
    "settings", [[], ["optimizer=adam", "positions=sinusoidal", "lossless=false"]]
)
def test_finished_run_is_reported_without_repeating_a_step(settings, directory, capsys):
    def list_steps():
        return sorted(directory.glob("out/**/done.json"))

    expected_steps = list_steps()
    assert main(["run", "recipe.yaml", "--data-dir", ".", "--out", "out", *settings]) == 0
    assert capsys.readouterr().out.startswith("soft, seed 1: done already\n")
    assert list_steps() == expected_steps
    (output_path,) = directory.glob("out/translations/*")
    assert output_path.read_text(encoding="utf-8").splitlines() == TRANSLATIONS


@pytest.mark.usefixtures("forked_trainer")
def test_unfinished_run_of_two_ranks_resumes_on_one(directory, monkeypatch, capsys):
    narrow_small_preset(monkeypatch)
    assert main(["run", "two-ranks.yaml", "--out", "two-ranks", "device=cpu"]) == 0
    output = capsys.readouterr().out
    assert "Resuming" in output
    assert "Binari" not in output
    report = json.loads((directory / "two-ranks/report.json").read_text())
    assert report["systems"]["soft"]["runs"][0]["updates"] == 24
    (log_path,) = directory.glob("two-ranks/**/train.log")
    assert "@ 20 updates" in log_path.read_text()


_PROCESS_POOL_SCRIPT = """
import copy, multiprocessing, sys, torch
from smartstart_fairseq import Translator

def translate_inherited(lines):
    return translator.translate(lines, "en"), torch.ones(999, 999).exp()

lines = ["Der Hund sieht die Katze."]
torch.ones(999, 999).exp()  # starts OpenMP's threads, as a larger model would
for model_directory in sys.argv[1:]:
    translator = Translator.load(model_directory, device="cpu")
    expected = translator.translate(lines, "en")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(translate_inherited, [lines]).get(60)[0] == expected
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(translator.translate, [lines, "en"]).get(60) == expected
    assert copy.deepcopy(translator).translate(lines, "en") == expected
    print(torch.get_num_threads())
"""


def test_model_and_export_translate_in_a_process_pool():
    """It needs a new interpreter, because this one has a single OpenMP thread."""
    command = shlex.join([sys.executable, "-c", _PROCESS_POOL_SCRIPT, "tagged", "export"])
    output = run_command(command, STORED_DIRECTORY, OMP_NUM_THREADS="2").stdout
    assert list(map(int, output.split())) == [min(os.cpu_count(), 2)] * 2
