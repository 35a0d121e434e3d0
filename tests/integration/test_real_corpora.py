"""The readers, tokenizers and subword models on the corpora in ../shared/data."""

import gzip
import unicodedata

import lxml.etree
import pytest
import regex
from indicnlp.transliterate.unicode_transliterate import UnicodeIndicTransliterator
from support.commands import SHARED_DATA
from support.recipes import (
    SMALL_RECIPES,
    build_run_directory,
)
from support.shared_data import requires_shared_data
from support.synthetic_corpora import format_csv

from smartstart_fairseq.text.corpus_formats import read_iwslt_rows
from smartstart_fairseq.text.line_reader import normalize_line, read_lines
from smartstart_fairseq.text.sgml import read_sgml_rows
from smartstart_fairseq.text.subwords import SUBWORD_MODELS
from smartstart_fairseq.text.tables import detect_table
from smartstart_fairseq.text.tokenizer import Tokenizer
from smartstart_fairseq.text.transliteration import to_devanagari

pytestmark = requires_shared_data
LANGUAGES = ("de", "en")
WORD = regex.compile(r"\p{L}[\p{L}\p{M}\u200c\u200d]*")


@pytest.mark.parametrize("name", ["newstest2013", "newstest2014-deen"])
def test_wmt_sgml_equals_its_plain_text(name):
    directory = SHARED_DATA / "wmt-en-de"
    source, target = (directory / "raw" / f"{name}-{side}.sgm" for side in ("src.en", "ref.de"))
    plain = (read_lines(directory / f"{name[:12]}.{language}.gz") for language in ("en", "de"))
    assert list(read_sgml_rows(source, [target], ("en", "de"))) == list(zip(*plain, strict=True))


def test_wmt_xml_yields_references_without_system_outputs():
    path = SHARED_DATA / "wmt22-zh-en" / "raw" / "wmttest2022.en-zh.all.xml.gz"
    tree = lxml.etree.parse(gzip.open(path))  # noqa: SIM115
    columns = ["//src//seg", "//ref[@translator='A']//seg", "//ref[@translator='B']//seg"]
    expected = [
        [normalize_line(element.text) for element in tree.xpath(column)] for column in columns
    ]
    assert list(read_sgml_rows(path, [path], ("en", "zh"))) == list(zip(*expected, strict=True))


def test_iwslt_tagged_text_is_read_without_metadata():
    directory = SHARED_DATA / "iwslt14-de-en" / "raw" / "iwslt16-excerpt"
    rows = list(
        read_iwslt_rows(*(directory / f"train.tags.en-de.{code}" for code in LANGUAGES), LANGUAGES)
    )
    assert rows[0][1] == "David Gallo: Life in the deep oceans"
    assert len(rows) == 198 - 4


def read_ntrex_lines(language):
    return list(read_lines(SHARED_DATA / "ntrex" / f"test.{language}.gz"))


@pytest.mark.parametrize("language", ["bn", "ml", "ta", "te", "si", "hi", "ur"])
def test_script_mapping_equals_that_of_indic_nlp(language):
    for line in read_ntrex_lines(language):
        mapped = to_devanagari(line)
        assert mapped == UnicodeIndicTransliterator.transliterate(line, language, "hi")
        for before, after in zip(line, mapped, strict=True):
            assert unicodedata.digit(before, None) == unicodedata.digit(after, None)
            assert (before in "\u200c\u200d") == (after in "\u200c\u200d")


@pytest.mark.parametrize("language", ["bn", "ml", "te", "si", "my"])
def test_moses_splits_no_ntrex_word(language):
    tokenize = Tokenizer("moses", (language,)).tokenize
    for line in read_ntrex_lines(language)[:200]:
        assert WORD.findall(tokenize(line)) == WORD.findall(line)


@pytest.mark.parametrize("model_class", SUBWORD_MODELS.values(), ids=SUBWORD_MODELS)
@pytest.mark.parametrize("language", ["bn", "ja", "ml", "my", "si", "ur"])
def test_ntrex_text_round_trips_through_subwords(model_class, language, tmp_path):
    lines, path = read_ntrex_lines(language)[:200], tmp_path / "model"
    if model_class is SUBWORD_MODELS["subword-nmt"]:  # its tokenizer removes no-break spaces
        lines = list(map(Tokenizer("none", (language,)).tokenize, lines))
    subwords = model_class(path, model_class.learn(lines, 100, path))
    assert [subwords.decode(ids) for ids in subwords.encode(lines)] == lines


def test_news_text_is_read_as_csv_and_as_unquoted_tsv(tmp_path):
    paths = (SHARED_DATA / "wmt-en-de" / f"newstest2014.{code}.gz" for code in LANGUAGES)
    rows = list(zip(*map(read_lines, paths), strict=True))
    contents = {"a.csv": format_csv(rows), "a.tsv": "".join(f"{de}\t{en}\n" for de, en in rows)}
    for name, text in contents.items():
        (tmp_path / name).write_bytes(text.encode())
        table = detect_table(tmp_path / name, LANGUAGES)
        assert [row for _, row in table.read_numbered_rows()] == rows


# The corpora of small/iwslt14-cpu are those of iwslt14, which are in another directory.
@pytest.mark.parametrize("name", sorted({"multi30k", *SMALL_RECIPES} - {"small/iwslt14-cpu"}))
def test_real_test_sets_have_the_declared_size(name, tmp_path):
    run = build_run_directory(name, tmp_path, SHARED_DATA)
    experiment = run.experiment
    for test_set in run.load_test_sets(list(experiment.systems)[-1]):
        assert len(test_set.sources) == experiment.recipe.corpora[test_set.name].lines
