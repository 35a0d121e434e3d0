"""New models encode every character, and fine-tuning teaches them new ones."""

from itertools import product

import pytest
from support.application import (
    build_text_config,
    narrow_small_preset,
    read_manifest_json,
    write_binarized_data,
    write_prefix,
)
from support.shared_data import SHARED_DATA

from smartstart_fairseq import Translator
from smartstart_fairseq.cli.main import main
from smartstart_fairseq.data.language_pairs import LanguagePair
from smartstart_fairseq.text.line_reader import read_lines, read_raw_lines
from smartstart_fairseq.training.binarization import binarize_corpora
from smartstart_fairseq.training.corpus_discovery import find_training_corpora

DIRECTIONS = [LanguagePair("de", "en")]
LINES = [
    "Prix\xa0: 1\u202f250,75\xa0€ à Łódź 🌻",
    "Open https://a.example/p?q=1 at 12:30, {name} & <b>co</b>.",
    "<0x41> and <unk> are text, like 字 and می\u200cشود.",
]


def round_trip_lines(directory, training_lines, lines):
    prefix = write_prefix(directory / "train", [(line, line) for line in training_lines])
    write_binarized_data(
        find_training_corpora(["de"], ["en"], [prefix], [prefix]), directory / "bin"
    )
    text = build_text_config(DIRECTIONS)
    tokenizer, (_, subwords) = (
        text.build_target_tokenizer("en"),
        text.load_subword_models(directory / "bin"),
    )
    encoded = subwords.encode(list(map(tokenizer.tokenize, lines)))
    return [tokenizer.detokenize(subwords.decode(ids)) for ids in encoded]


@pytest.mark.parametrize("training_lines", [LINES, ["plain text"]], ids=["seen", "unseen"])
def test_default_tokenization_reproduces_every_character(training_lines, tmp_path):
    assert round_trip_lines(tmp_path, training_lines, LINES) == LINES


def test_default_tokenization_reproduces_the_shared_target_lines(tmp_path):
    if not (paths := sorted((SHARED_DATA.parent / "faults" / "targets").glob("*"))):
        pytest.skip("the shared files are absent")
    lines = [line for path in paths for line in read_lines(path)]
    expected = [line for path in paths for line in read_raw_lines(path)]
    assert round_trip_lines(tmp_path, lines, lines) == expected


@pytest.mark.parametrize(
    ("lossless", "expected"),
    [
        (True, "Open https://a.example/p?q=1 at 12:30 , {name} & <b> co </b> ."),
        (
            False,
            "Open https : / / a.example / p ? q = 1 at 12 : 30 , { name } & < b > co < / b > .",
        ),
    ],
)
def test_moses_protects_spans_unless_it_has_to_match_the_papers(lossless, expected):
    text = build_text_config(DIRECTIONS, tokenizer="moses", lossless=lossless)
    assert text.build_target_tokenizer("en").tokenize(LINES[1]) == expected


def test_frequent_new_characters_are_recorded_as_learned(tmp_path):
    prefix = write_prefix(tmp_path / "old", [("ein zloty", "a zloty")])
    write_binarized_data(
        find_training_corpora(["de"], ["en"], [prefix], [prefix]), tmp_path / "bin"
    )
    prefix = write_prefix(tmp_path / "new", [("ein zloty", "a złoty")] * 5 + [("ein €", "a €")])
    corpora = find_training_corpora(["de"], ["en"], [prefix], [prefix])
    record = binarize_corpora(corpora, build_text_config(DIRECTIONS), None, tmp_path / "bin")
    assert record.list_frequent_byte_characters() == ["ł"]
    assert record.train[0].unknown_subword_count == 0


@pytest.mark.usefixtures("forked_trainer")
def test_fine_tuning_teaches_a_character_that_was_copied_before(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    narrow_small_preset(monkeypatch)
    old_words = [("hund", "dog"), ("katze", "cat"), ("maus", "mouse")]
    new_words = [*old_words, ("möwe", "gęś")]
    for name, words, init in (("old", old_words, ""), ("new", new_words, "init=old_model")):
        rows = [(f"{a} und {b}", f"{x} and {y}") for (a, x), (b, y) in product(words, repeat=2)]
        write_prefix(name, rows * 2)
        command = (
            f"train --source de --target en --train {name} --valid {name} --out {name}_model "
            f"layers=1 dropout=0 word_dropout=0 learning_rate=0.02 max_updates=100 keep=average "
            f"average=1 checkpoint_interval=100 {init}"
        )
        assert main(command.split()) == 0
    (copied,) = Translator.load("old_model").translate(["möwe und hund"])
    assert "möwe" in copied
    assert read_manifest_json("new_model")["learned_characters"] == "wöęś"
    assert Translator.load("new_model").translate(["möwe und hund"]) == ["gęś and dog"]
