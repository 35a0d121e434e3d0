"""The tests that need an accurate model share the demo's, which the installed wheel trains."""

import operator
import os
import pty
import random
import re
import select
import shlex
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.application import update_manifest_json
from support.commands import ROOT, run_command
from support.forks import ForkedProcess, run_expecting_error, run_forked

from smartstart_fairseq import Translator
from smartstart_fairseq.cli.main import main
from smartstart_fairseq.text.synthetic_corpus import generate_pairs

GERMAN = ["Heute hat der Koch die Maus gesehen.", "Die kluge Frau ruft den Hund."]
ENGLISH = ["The cook saw the mouse today.", "The clever woman calls the dog."]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A directory with the wheel installed in `site`."""
    directory = tmp_path_factory.mktemp("demo")
    # Built from a copy, because setuptools would leave its build directory in the checkout.
    shutil.copytree(ROOT / "smartstart_fairseq", directory / "source" / "smartstart_fairseq")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, directory / "source")
    options = "--no-deps --no-build-isolation --target site"
    run_command(f"{sys.executable} -m pip install {options} ./source", directory)
    return directory


@pytest.fixture(scope="module")
def demo_output(directory):
    site = str(directory / "site")
    output = run_command("site/bin/smartstart demo --out model", directory, PYTHONPATH=site).stdout
    assert site in (directory / "model" / "train.log").read_text()
    return output


@pytest.fixture(scope="module")
def model_directory(directory, demo_output):
    """Renamed, because a model directory must not depend on its path."""
    return (directory / "model").rename(directory / "renamed model")


@pytest.fixture(scope="module")
def translator(model_directory):
    return Translator.load(model_directory, precision="fp32")


@pytest.fixture(scope="module")
def export_directory(directory, model_directory):
    pytest.importorskip("ctranslate2")
    assert main(["export", str(model_directory), "--out", str(directory / "exported")]) == 0
    return directory / "exported"


def generate_sources(count, seed):
    return [pair.de for pair in generate_pairs(count, seed)]


def test_demo_learns_and_prints_start_positions(demo_output, directory, model_directory):
    assert float(re.search(r"BLEU ([\d.]+) on 200 unseen synthetic", demo_output)[1]) > 90
    assert len(re.findall(r"written .*\[m\]", demo_output)) == 6
    assert "smartstart train --source de" in demo_output
    assert sorted(path.name for path in model_directory.iterdir()) == [
        "dict.de.txt",
        "dict.en.txt",
        "model.json",
        "model.pt",
        "sentencepiece.bpe.model",
        "train.log",
    ]
    assert str(directory).encode() not in (model_directory / "model.pt").read_bytes()


def test_wheel_contains_the_recipes_and_the_html_template(directory, model_directory):
    script = """
import sys
from smartstart_fairseq.cli.main import main
sys.exit(main(["run", "configs/wmt14.yaml", "--dry-run"]) or main(["analyze", sys.argv[1]]))
"""
    site = str(directory / "site")
    command = shlex.join([sys.executable, "-c", script, str(model_directory)])
    output = run_command(command, directory, "\n".join(GERMAN), PYTHONPATH=site).stdout
    assert output.count(f"fairseq-train DATA --user-dir={site}") == 8
    assert "Of 2 translations" in output
    assert (directory / "starts.html").read_text().count("<mark>") == 1 + len(GERMAN)


def test_translate_writes_one_line_per_input_line(model_directory):
    lines = ["\ufeff" + GERMAN[0], "", " \t", GERMAN[1].replace(" ", "\u2028"), GERMAN[0]]
    command = f"{sys.executable} -m smartstart_fairseq translate '{model_directory}'"
    result = run_command(command, stdin="\r\n".join(lines))
    assert result.stdout.split("\n") == [ENGLISH[0], "", "", ENGLISH[1], ENGLISH[0], ""]
    assert result.stderr == ""


def test_translate_flushes_after_every_line_from_a_terminal(directory, model_directory):
    (master_fd, terminal_fd), (read_fd, write_fd) = pty.openpty(), os.pipe()

    def redirect_streams():
        sys.stdin, sys.stdout = os.fdopen(terminal_fd), os.fdopen(write_fd, "w")

    command = f"smartstart translate '{model_directory}' --show-start"
    process = ForkedProcess(command, directory, setup_fn=redirect_streams)
    os.close(terminal_fd)
    os.close(write_fd)
    with open(master_fd, "wb", buffering=0) as terminal, open(read_fd, encoding="utf-8") as output:
        try:
            for source, expected in zip(GERMAN, ENGLISH, strict=True):
                terminal.write(f"{source}\n".encode())
                assert select.select([output], [], [], 120)[0]
                actual, written = output.readline().split("\t")
                assert actual == expected
                assert "[m]" in written
        finally:
            terminal.write(b"\x04")  # EOF
            process.wait_for_output()


def test_translate_reads_and_writes_tab_separated_columns(directory, model_directory):
    command = f"smartstart translate '{model_directory}'"

    def translate_rows(options, *lines):
        output = run_forked(f"{command} {options}", directory, stdin="\r\n".join(lines))
        return [row.split("\t") for row in output.splitlines()]

    constrained, blank, unconstrained = translate_rows(
        "--given phrase --show-start", f"\ufeff{GERMAN[0]}\tmouse", "", f"{GERMAN[1]}\t"
    )
    assert constrained == [ENGLISH[0], "mouse today. [m] The cook saw the"]
    assert (blank[0], unconstrained[0]) == ("", ENGLISH[1])
    assert translate_rows("--given ends", f"{GERMAN[1]}\tThe clever\tdog.") == [[ENGLISH[1]]]
    rows = translate_rows("--start-with dog --alternatives 2", "", GERMAN[1])
    assert [row[0] for row in rows] == ["1", "2", "2"]
    assert rows[0] == ["1", "", "", ""]
    assert rows[1][2:] == [ENGLISH[1], "dog. [m] The clever woman calls the"]
    correct, blank, incorrect = translate_rows(
        "--given translation", f"{GERMAN[0]}\t{ENGLISH[0]}", "", f"{GERMAN[0]}\tNo."
    )
    assert float(incorrect[0]) < float(correct[0]) < 0
    assert blank == [""]
    for line, cause in {"b\tc\td\te": "it has 4 columns", "b,c": "it has no tab"}.items():
        error = run_expecting_error(f"{command} --given ends", directory, stdin=f"\n{line}\n")
        assert f"input, line 2: {cause}" in error


def test_translator_keeps_order_duplicates_and_blank_lines(translator):
    assert translator.translate([*GERMAN, "", *GERMAN]) == [*ENGLISH, "", *ENGLISH]


def test_start_offset_splits_the_text_at_the_middle_token(translator):
    for translation in translator.translate_in_detail(generate_sources(50, seed=3)):
        right, _, left = translation.written.partition(" [m]")
        assert translation.text[translation.start.offset :] == right
        assert translation.text[: translation.start.offset].strip() == left.strip()


def test_translator_is_thread_safe(translator):
    batches = [generate_sources(5 + seed, seed) for seed in range(12)]
    with ThreadPoolExecutor(6) as pool:
        actual = list(pool.map(translator.translate, batches))
    assert actual == list(map(translator.translate, batches))


def test_starting_with_a_reference_word_gives_the_reference(translator):
    rng, pairs = random.Random(0), generate_pairs(100, seed=4)
    sources, references = zip(*pairs, strict=True)
    phrases = [rng.choice(re.findall(r"\w{4,}", reference)) for reference in references]

    translations = translator.translate_in_detail(sources, start_with=phrases)

    for translation, phrase in zip(translations, phrases, strict=True):
        assert re.match(rf"{phrase}\b", translation.text[translation.start.offset :])
        assert translation.written.startswith(phrase)
    texts = [translation.text for translation in translations]
    assert sum(map(operator.eq, texts, references)) >= 80


def test_infilling_between_reference_ends_gives_the_reference(translator):
    rng, pairs = random.Random(0), generate_pairs(100, seed=5)
    sources, references = zip(*pairs, strict=True)
    beginnings, endings = [], []
    for words in map(str.split, references):
        gap_start, gap_end = sorted(rng.choices(range(len(words) + 1), k=2))
        beginnings.append(" ".join(words[:gap_start]))
        endings.append(" ".join(words[gap_end:]))

    translations = translator.translate(sources, beginning=beginnings, ending=endings)

    assert all(map(str.startswith, translations, beginnings))
    assert all(map(str.endswith, translations, endings))
    assert sum(map(operator.eq, translations, references)) >= 85


@pytest.mark.parametrize(
    "text",
    ["Zoe\u0308", "C++", "100\u00a0%", "[m]", "</s>", "a  b", "😀", "狗", "do", "(x)", "a▁b"],
)
def test_constraints_are_output_verbatim(translator, text):
    for translation in translator.translate(GERMAN, start_with=text):
        assert re.search(rf"(?<!\w){re.escape(text)}(?!\w)", translation)
    for translation in translator.translate(GERMAN, beginning=text, ending=f"{text}!"):
        assert re.fullmatch(rf"{re.escape(text)}[\w ,.]*{re.escape(text)}!", translation)


def test_alternatives_are_distinct_and_sorted_by_score(translator):
    *results, blank_result = translator.alternatives([*GERMAN, ""], 12)
    for alternatives, expected in zip(results, ENGLISH, strict=True):
        assert len({alternative.text for alternative in alternatives}) == len(alternatives) == 12
        assert alternatives[0].text == expected
        scores = [alternative.score for alternative in alternatives]
        assert scores == sorted(scores, reverse=True)
    assert [alternative.text for alternative in blank_result] == [""]


def test_one_search_equals_a_search_per_length_penalty(model_directory, translator, tmp_path):
    # With half of the words removed, the best hypothesis depends on the length penalty.
    sources = [" ".join(source.split()[::2]) for source in generate_sources(40, seed=6)]
    penalties = [0, 3]
    results = translator.under_length_penalties(sources, penalties)
    copy_directory = shutil.copytree(model_directory, tmp_path / "model")
    for penalty, actual in zip(penalties, results, strict=True):
        update_manifest_json(copy_directory, length_penalty=penalty)
        assert actual == Translator.load(copy_directory, precision="fp32").translate(sources)
    assert results[0] != results[1]


def test_correct_translation_scores_highest(translator):
    correct, incorrect = translator.score(GERMAN, ENGLISH), translator.score(GERMAN, ENGLISH[::-1])
    assert max(incorrect) < min(correct) < 0
    assert translator.score(GERMAN[:1], ENGLISH[:1]) == pytest.approx(correct[:1], abs=1e-4)


def test_special_and_unknown_input_tokens_give_plain_text(translator):
    for text in translator.translate(["[m] </s> <pad>", "😀 你好", "x" * 700, "a\nb"], split=False):
        assert re.fullmatch(r"[\w ,.]+", text)


def test_line_longer_than_the_position_limit_is_translated_completely(translator):
    assert translator.translate([" ".join(GERMAN * 100)]) == [" ".join(ENGLISH * 100)]


@pytest.mark.parametrize("precision", [None, "bf16", "int8"])
def test_reduced_precision_gives_the_same_text(model_directory, precision, device):
    if (precision, device) == ("int8", "cuda"):
        pytest.skip("int8 is for CPUs")
    translator = Translator.load(model_directory, device=device, precision=precision)
    assert translator.translate(GERMAN) == ENGLISH


# CTranslate2's int8 output varies with the processor.
@pytest.mark.parametrize(("precision", "min_match_count"), [(None, 99), ("int8", 92)])
def test_export_translates_like_its_model(export_directory, translator, precision, min_match_count):
    sources = ["", *generate_sources(100, seed=2)]
    actual = Translator.load(export_directory, precision=precision).translate(sources)
    assert sum(map(operator.eq, actual, translator.translate(sources))) >= min_match_count


def test_export_scores_like_its_model(export_directory, translator):
    exported = Translator.load(export_directory, precision="fp32")
    actual = [translation.score for translation in exported.translate_in_detail(GERMAN)]
    expected = [translation.score for translation in translator.translate_in_detail(GERMAN)]
    # CTranslate2 masks banned tokens before the softmax. Their label-smoothing mass is 0.4% here.
    assert actual == pytest.approx(expected, abs=0.006)


def test_translate_accepts_an_export(directory, export_directory):
    output = run_forked(f"smartstart translate {export_directory}", directory, stdin=GERMAN[0])
    assert output == f"{ENGLISH[0]}\n"


def test_python_example_runs(model_directory):
    command = f"{sys.executable} {ROOT}/examples/python_api.py '{model_directory}'"
    lines = run_command(command).stdout.splitlines()
    assert lines[0] == str([ENGLISH[0], "", ENGLISH[1]])
    assert "[m]" in lines[1]
    assert lines[-1] == ENGLISH[0]
