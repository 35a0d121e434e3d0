import bz2
import gzip
import lzma
import unicodedata
from pathlib import Path

import pytest

from smartstart_fairseq import SmartStartError
from smartstart_fairseq.text.line_reader import MAX_LINE_BYTES
from smartstart_fairseq.text.parallel_corpus import Corpus, find_file
from smartstart_fairseq.text.sgml import is_sgml

GERMAN, ENGLISH = "Ein Bär.\nZwei Hunde.\n", "A bear.\nTwo dogs.\n"
PAIRS = [("Ein Bär.", "A bear."), ("Zwei Hunde.", "Two dogs.")]


def write_corpus(directory, german, english=ENGLISH, name="c.de"):
    (directory / name).write_bytes(german if isinstance(german, bytes) else german.encode())
    (directory / "c.en").write_text(english)
    return Corpus.from_prefix(directory / "c", "de", "en")


@pytest.mark.parametrize(
    "german",
    [
        "\ufeff" + GERMAN,
        GERMAN.replace("\n", "\r\n"),
        GERMAN.rstrip(),
        GERMAN + "\n \n",
        unicodedata.normalize("NFD", GERMAN),
        *(GERMAN.replace(" ", space) for space in ("\r", "\u2028", "\x85", "\xa0 ", " \t", "\f")),
    ],
)
def test_bom_line_endings_and_white_space_are_normalized(german, tmp_path):
    expected = write_corpus(tmp_path, GERMAN).compute_statistics()
    corpus = write_corpus(tmp_path, german)
    assert list(corpus.read_pairs()) == PAIRS
    assert corpus.compute_statistics() == expected


def test_no_break_space_between_words_is_kept(tmp_path):
    expected = write_corpus(tmp_path, GERMAN).compute_statistics()
    corpus = write_corpus(tmp_path, "\xa0Ein\xa0Bär.\nZwei\u202fHunde.\n")
    assert [source for source, _ in corpus.read_pairs()] == ["Ein\xa0Bär.", "Zwei\u202fHunde."]
    assert corpus.compute_statistics() == expected  # stored cache keys depend on it


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
@pytest.mark.parametrize("convert_case", [str.lower, str.upper, str.title])
def test_compressed_files_are_found_and_read(suffix, module, convert_case, tmp_path):
    streams = b"".join(module.compress(line) for line in GERMAN.encode().splitlines(keepends=True))
    corpus = write_corpus(tmp_path, streams, name=f"c.de{convert_case(suffix)}")
    assert list(corpus.read_pairs()) == PAIRS
    assert is_sgml(Path(f"test.SGM{convert_case(suffix)}"))
    assert not is_sgml(corpus.source)


def test_find_file_takes_the_name_literally_and_rejects_duplicates(tmp_path):
    for name in ("t1.de.xz", "t[1].de.xz", "t[1].de.bak", "t[1].de.old.gz"):
        (tmp_path / name).touch()
    assert find_file(f"{tmp_path}/t[1].de") == tmp_path / "t[1].de.xz"
    assert find_file(f"{tmp_path}/missing/t1.de") is None
    (tmp_path / "t1.de.GZ").touch()
    with pytest.raises(SmartStartError, match=r"both .*t1.de.GZ and .*t1.de.xz exist"):
        find_file(f"{tmp_path}/t1.de")


def test_blank_line_drops_only_its_own_pair(tmp_path):
    corpus = write_corpus(tmp_path, "\nEin Bär.\n\nZwei Hunde.\n", "\nA bear.\nAlone.\nTwo dogs.\n")
    assert list(corpus.read_pairs()) == PAIRS
    statistics = corpus.compute_statistics()
    assert (statistics.one_sided, statistics.first_one_sided) == (1, 3)


@pytest.mark.parametrize(
    ("german", "name", "message"),
    [
        (GERMAN + "Drei.\n", "c.de", "c.de has 3 and .*c.en has 2"),
        ("Ein Bär.\n\n", "c.de", "c.de has 1 and .*c.en has 2"),
        (b"gut\nB\xe4r\n", "c.de", r"c.de, line 2: not UTF-8 text \(byte 0xe4\)"),
        (GERMAN.encode("utf-16"), "c.de", "c.de, line 1: not UTF-8"),
        (ENGLISH.encode("utf-16-le"), "c.de", "c.de, line 1: not UTF-8"),
        (GERMAN.replace("\n", "\r"), "c.de", "c.de, line 1: lines end in CR alone"),
        (b"gut\n" + b"x" * (MAX_LINE_BYTES + 1), "c.de", "c.de, line 2: longer than"),
        (GERMAN, "c.de.gz", "not a whole gzip file"),
        (gzip.compress(GERMAN.encode(), mtime=0)[:-9], "c.de.gz", "not a whole gzip file"),
        (GERMAN, "c.de.BZ2", "c.de.BZ2: not a whole bzip2 file"),
        (bz2.compress(GERMAN.encode())[:-9], "c.de.bz2", "not a whole bzip2 file"),
        (GERMAN, "c.de.xz", "c.de.xz: not a whole xz file"),
        (lzma.compress(GERMAN.encode())[:-9], "c.de.xz", "not a whole xz file"),
        (GERMAN, "other.de", "no such file: .*c.de"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_name_the_file_and_the_cause(german, name, message, tmp_path):
    with pytest.raises(SmartStartError, match=message):
        write_corpus(tmp_path, german, name=name).compute_statistics()
