"""Distillation and back-translation, with the recipe that the manual shows."""

import json
import re
from pathlib import Path

import pytest
from support.application import narrow_small_preset
from support.commands import ROOT

from smartstart_fairseq import Translator
from smartstart_fairseq.cli.main import main
from smartstart_fairseq.recipes import teacher_corpora
from smartstart_fairseq.text.synthetic_corpus import write_synthetic_corpus

(RECIPE,) = re.findall(r"(title: Teachers.*?)```", (ROOT / "docs/recipes.md").read_text(), re.S)
RUN = "run recipe.yaml --out out layers=1 batch_tokens=260 beam=1 max_updates=2 keep=average"

pytestmark = pytest.mark.usefixtures("forked_trainer")


@pytest.fixture(autouse=True)
def _write_corpora(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    narrow_small_preset(monkeypatch)
    write_synthetic_corpus(tmp_path, {"train": 30, "valid": 2, "test": 2, "news": 7})
    Path("news.de").unlink()
    Path("recipe.yaml").write_text(RECIPE)


def read_lines(path):
    return Path(path).read_text().splitlines()


def read_decoded_corpus(name):
    (directory,) = (
        path
        for path in Path("out/corpora").glob(f"{name}.de-en-*")
        if read_lines(path / "reference1.txt") != read_lines("train.en")
    )
    return read_lines(directory / "source.txt"), read_lines(directory / "reference1.txt")


def translate_file(system, path):
    return Translator.load(f"out/models/{system}").translate(read_lines(path), split=False)


def test_students_train_on_the_output_of_their_teachers(forked_trainer, capsys):
    clean_lines = read_lines("news.en")
    Path("news.en").write_text("\ufeff" + "\r\n\r\n".join(clean_lines))
    assert main(f"{RUN} --systems student,augmented".split()) == 0

    expected_targets = translate_file("forward", "train.de")
    assert read_decoded_corpus("distilled") == (read_lines("train.de"), expected_targets)
    outputs = Translator.load("out/models/reverse").translate(clean_lines, split=False)
    assert read_decoded_corpus("news") == ([f"<BT> {line}" for line in outputs], clean_lines)
    rows = json.loads(Path("out/report.json").read_text())["results"]
    assert {row["system"] for row in rows} == {"forward", "reverse", "student", "augmented"}
    assert "Binarising 37 pairs" in capsys.readouterr().out

    assert main(RUN.split()) == 0
    assert "Translating" not in capsys.readouterr().out
    assert len(forked_trainer) == 4


def test_interrupted_translation_resumes_at_its_last_chunk(monkeypatch):
    monkeypatch.setattr(teacher_corpora, "_CHUNK_LINES", 3)
    original, chunks = teacher_corpora.TeacherCorpus._translate_chunk, []

    def translate_chunk(self, translator, lines, directory):
        chunks.append(lines)
        if len(chunks) == 2:
            raise KeyboardInterrupt
        return original(self, translator, lines, directory)

    monkeypatch.setattr(teacher_corpora.TeacherCorpus, "_translate_chunk", translate_chunk)

    assert main(f"{RUN} --systems augmented".split()) == 130
    assert main(f"{RUN} --systems augmented --prepare".split()) == 0

    lines = read_lines("news.en")
    assert chunks == [lines[:3], lines[3:6], lines[3:6], lines[6:]]
    assert read_decoded_corpus("news")[1] == lines


def test_commands_can_be_printed_but_not_prepared_before_the_teacher_is_trained(capsys):
    assert main(f"{RUN} --dry-run".split()) == 0
    assert capsys.readouterr().out.count("fairseq-train") == 4
    assert main(f"{RUN} --systems student --prepare".split()) == 1
    assert "start with --systems forward" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("distilled_by: forward", "distilled_by: student", "not a system above this one"),
        ("back_translated_by: reverse", "back_translated_by: forward", "not trained on en-de"),
        ("train: distilled", "test: distilled", "cannot validate or test"),
        ("distilled_by: forward", "distilled_by: forward, tag: x", "needs `back_translated_by`"),
        ("news.{lang}", "absent.{lang}", "absent.en"),
    ],
)
def test_invalid_recipe_fails_before_any_training(old, new, message, forked_trainer, capsys):
    Path("recipe.yaml").write_text(RECIPE.replace(old, new))
    assert main(RUN.split()) == 1
    assert message in capsys.readouterr().err
    assert not forked_trainer
