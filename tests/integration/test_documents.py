"""Documents and terms through `Translator` and the commands, on the stored models of format 1."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
from support.application import STORED_DIRECTORY, STORED_MODEL
from support.commands import parse_output_lines
from support.copy_task import TASK_ARGS
from support.forks import run_expecting_error, run_forked

from smartstart_fairseq import Translator

SOURCES = (STORED_DIRECTORY / "test.de").read_text(encoding="utf-8").splitlines()
SPANS = ["https://a.example/p?q=1", "jo@b.example", "{count}", "%s", "90417", "Győr", "₽", "12:05"]


@pytest.fixture(scope="module", params=["tagged", "relative", "export"])
def translator(request):
    return Translator.load(STORED_DIRECTORY / request.param, device="cpu", precision="fp32")


def test_sentences_of_a_line_translate_as_separate_lines(translator):
    first, second, third = translator.translate(SOURCES[:3], "en", split=False)
    line = f"\t - {SOURCES[0]}  {SOURCES[1]} 🎉 {SOURCES[2]} "
    assert translator.translate([line], "en") == [f"\t - {first}  {second} 🎉 {third} "]


def test_lines_without_words_are_copied(translator):
    lines = ["====", "  * * *", "3,5", "§ 4", "🌻", "<hr/>", "https://a.example", ""]
    assert translator.translate(lines, "en") == lines


def test_invisible_characters_and_capitals_do_not_change_the_translation(translator):
    source = "Die kluge Frau ruft den Hund."
    variants = [source.replace("klu", "klu\xad") + "\u200e", source.title(), source.upper()]
    (expected,) = translator.translate([source], "en")
    assert translator.translate(variants, "en") == [expected, expected, expected.upper()]


def test_every_span_appears_once_and_tags_stay_in_order(translator):
    rng, lines, span_lists = random.Random(0), [], []
    for source in SOURCES * 3:
        words, spans = source.split(), rng.sample(SPANS, rng.randint(1, 4))
        index = rng.randrange(1, len(words) - 1)
        words[index] = f"<em>{words[index]}</em>"
        for span in spans:
            words.insert(rng.randrange(len(words)), span)
        lines.append(" ".join(words))
        span_lists.append([*spans, "<em>", "</em>"])
    for spans, result in zip(span_lists, translator.translate_in_detail(lines, "en"), strict=True):
        assert [result.text.count(span) for span in spans] == [1] * len(spans), result.text
        assert re.search(r"<em>.+</em>", result.text)
        # Only an export's search cannot guarantee them.
        assert "appended_span" not in result.flags or translator._pipeline.manifest.is_exported


def test_glossary_terms_appear_in_the_sentences_that_have_their_source(translator):
    glossary = {"Hund": "old horse", "kluge Frau": "Dr. Őri", "Maus": "Maus"}
    lines = ["Die kluge Frau ruft den Hund.", "Der Koch sieht die Maus.", "Der Koch malt das Kind."]
    first, second, third = translator.translate(lines, "en", glossary=glossary)
    assert re.search(r"\bold horse\b", first)
    assert "Dr. Őri" in first
    assert re.search(r"\bMaus\b", second)
    assert [third] == translator.translate(lines[2:], "en")


def test_several_phrases_are_all_present_as_given():
    phrases = [["the girl", "Ünal"], [], ["king", "today", "sought"]]
    translator = Translator.load(STORED_MODEL, precision="fp32")
    results = translator.translate_in_detail(SOURCES[:3], start_with=phrases)
    for result, expected in zip(results, phrases, strict=True):
        assert all(re.search(rf"\b{phrase}\b", result.text) for phrase in expected)
        assert "appended_span" not in result.flags
    assert results[1].text == translator.translate(SOURCES[1:2])[0]


def test_truncation_is_flagged_and_logged(caplog):
    translator = Translator.load(STORED_MODEL, precision="fp32")
    generator = translator._pipeline._engine._generator
    generator._config = replace(generator._config, max_len_a=0, max_len_b=2)
    assert {"truncated", "length_ratio"} <= set(
        translator.translate_in_detail(SOURCES[:1])[0].flags
    )
    translator.translate(["", SOURCES[0]])
    assert "line 2: the translation was cut off" in caplog.text


def test_command_reads_and_writes_files_with_a_glossary_as_jsonl(tmp_path):
    (tmp_path / "in.txt").write_bytes("\ufeff  Die Frau ruft den Hund.\r\n---\r\n".encode())
    (tmp_path / "terms.csv").write_text("en;de\nclever bird;Hund\n")
    command = (
        f"smartstart translate {STORED_MODEL} --input in.txt --output out.jsonl --format jsonl"
    )
    run_forked(f"{command} --glossary terms.csv --start-with king --start-with today", tmp_path)
    first, second = map(json.loads, Path(tmp_path, "out.jsonl").read_text().splitlines())
    assert first["text"].startswith("  ")
    assert all(term in first["text"] for term in ("clever bird", "king", "today"))
    assert (first["line"], second["line"], second["text"], second["start"]) == (1, 2, "---", None)
    assert "out.jsonl already exists" in run_expecting_error(command, tmp_path)


def test_failed_command_leaves_no_output_file(tmp_path):
    (tmp_path / "in.txt").write_bytes(b"Der Hund.\n\xff\n")
    command = f"smartstart translate {STORED_MODEL} --input in.txt --output out.txt"
    assert "in.txt, line 2: not UTF-8" in run_expecting_error(command, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["in.txt"]


@pytest.mark.parametrize("flags", ["--constraints ordered", "--given phrase"])
def test_fairseq_interactive_meets_several_phrases(flags, tmp_path):
    output = run_forked(
        f"fairseq-interactive {STORED_MODEL} -s de -t en --path {STORED_MODEL}/model.pt "
        f"--bpe sentencepiece --sentencepiece-model {STORED_MODEL}/sentencepiece.bpe.model "
        f"--buffer-size 2 --batch-size 2 {TASK_ARGS} {flags}",
        tmp_path,
        stdin=f"{SOURCES[0]}\n{SOURCES[1]}\tthe king\ttoday\tgirl\n",
    )
    ((_, text),) = parse_output_lines(output, "D")[1]
    assert all(re.search(rf"\b{phrase}\b", text) for phrase in ("the king", "today", "girl"))
    assert "ordered" not in flags or re.search("the king.*today.*girl", text)


def test_given_ends_stay_exact_and_do_not_repeat_copied_text():
    translator = Translator.load(STORED_MODEL, precision="fp32")
    line = "  1. DIE FRAU RUFT DEN HUND. 🎉"
    (text,) = translator.translate([line], beginning="1. The woman", ending="dog. 🎉")
    assert re.fullmatch(r"  1\. The woman [^1🎉]*dog\. 🎉", text)
