"""Input validation, on a stored model. tests/system/test_demo.py checks the translations."""

import math
import os
import shutil

import pytest
import torch
from support.application import STORED_MODEL, update_manifest_json
from support.pickles import CodeExecutingPickle

from smartstart_fairseq import SmartStartError, Translator
from smartstart_fairseq.text.subwords import SUBWORD_MODELS

SOURCES = ["Heute hat der Koch die Maus gesehen.", "Die kluge Frau ruft den Hund."]
SUBWORD_FILE = "sentencepiece.bpe.model"


@pytest.fixture(scope="module")
def translator():
    return Translator.load(STORED_MODEL, precision="fp32")


def test_lines_must_be_a_list(translator):
    assert translator.translate([]) == []
    with pytest.raises(TypeError, match="list"):
        translator.translate(SOURCES[0])


@pytest.mark.parametrize(
    ("lines", "constraints", "message"),
    [
        (SOURCES, {"start_with": ["dog"]}, "1 entries for 2"),
        (["", ""], {"ending": [None, "dog."]}, "line 2: .* nothing to translate"),
        (SOURCES, {"start_with": "dog", "ending": "dog."}, "not both"),
        (SOURCES, {"start_with": "caf\udce9"}, "not UTF-8"),
        ([SOURCES[0] * 99], {"start_with": "dog"}, "line 1: the source has .* max_length is 250"),
        (SOURCES, {"beginning": "dog " * 300}, "the given text has"),
    ],
)
def test_invalid_constraint_raises_with_its_cause(translator, lines, constraints, message):
    with pytest.raises(SmartStartError, match=message):
        translator.translate(lines, **constraints)


@pytest.mark.parametrize("constraint", [{"Hund": "dog"}, [math.nan], b"x", 5])
def test_constraint_of_another_type_raises_type_error(translator, constraint):
    with pytest.raises(TypeError, match="`start_with` must be a list of strings"):
        translator.translate(SOURCES[1:], start_with=constraint)


def test_tabs_and_line_breaks_in_a_constraint_become_spaces(translator):
    assert "the old dog" in translator.translate(SOURCES[1:], start_with="the\told\r\ndog")[0]


def test_score_is_nan_if_either_side_is_blank(translator):
    assert all(map(math.isnan, translator.score([SOURCES[0], ""], ["", "The dog."])))


def write_other_subword_model(path):
    SUBWORD_MODELS["sentencepiece"].learn(["other text"], 3, path)


@pytest.mark.parametrize(
    ("file_name", "corrupt_file", "message"),
    [
        ("model.json", os.unlink, "has no model.json"),
        ("model.json", lambda path: path.write_text("{"), "model.json is damaged"),
        ("model.json", lambda path: update_manifest_json(path.parent, format=99), "newer"),
        ("dict.de.txt", os.unlink, "lacks dict.de.txt"),
        ("dict.de.txt", lambda path: path.write_text("a 1\n"), "other dictionaries"),
        ("dict.de.txt", lambda path: path.write_text("a\n"), "dict.de.txt is damaged"),
        (SUBWORD_FILE, lambda path: path.write_text("?"), "model is damaged"),
        (SUBWORD_FILE, lambda path: path.write_text(""), "model is damaged"),
        (SUBWORD_FILE, write_other_subword_model, "other dictionaries"),
        ("model.pt", lambda path: os.truncate(path, 5000), "model.pt is damaged"),
        (
            "model.pt",
            lambda path: torch.save(CodeExecutingPickle(), path),
            "unpickling it would call",
        ),
    ],
)
def test_corrupt_model_directory_raises_with_its_cause(
    file_name, corrupt_file, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    corrupt_file(shutil.copytree(STORED_MODEL, tmp_path / "model") / file_name)
    with pytest.raises(SmartStartError, match=message):
        Translator.load("model")
    assert not (tmp_path / "ran").exists()
