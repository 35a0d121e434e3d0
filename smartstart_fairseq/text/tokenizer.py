"""Tokenization before the subword model, and detokenization after it."""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any, Literal

from .casing import lowercase_text
from .line_reader import collapse_spaces
from .parallel_corpus import Row
from .process_pool import map_in_processes
from .protected_spans import find_protected_spans
from .segmenters import get_base_language, segment_chinese_words
from .transliteration import to_devanagari

TokenizerName = Literal["none", "moses"]

_JOINERS = "\u200c\u200d"
# Moses' own script splits it off even after an abbreviation, and sacremoses does not.
_FINAL_PERIOD = re.compile(r"(?<=[^ .])\.$")
_PREFIX_CACHE_SIZE = 10_000
_SPAN_PLACEHOLDER = "Qzxspanxzq"  # Moses and the Chinese segmenter leave a Latin word whole


@cache
def _build_word_character_class() -> str:
    """All letters and marks, and the joiners, as ranges for a character class."""
    categories = "".join(unicodedata.category(chr(code))[0] for code in range(sys.maxunicode // 4))
    runs = re.finditer("[LM]+", categories)
    return "".join(f"{chr(run.start())}-{chr(run.end() - 1)}" for run in runs) + _JOINERS


@cache
def _load_moses(language: str, stock_letters: bool) -> tuple[Any, Any]:
    import sacremoses  # slow to import, and the default settings never need it

    # sacremoses' CJK rules would treat the full stop as a letter.
    tokenizer = sacremoses.MosesTokenizer("en" if language in ("zh", "ja", "ko") else language)
    # Its letter class lacks joiners and many marks, so it would split words at a virama.
    pattern, padded = tokenizer.PAD_NOT_ISALNUM
    stray_joiner = f"[{_JOINERS}](?<![{_build_word_character_class()}].)"
    widened = pattern.pattern.replace(
        "([^", f"({stray_joiner}|[^{_build_word_character_class()}", 1
    )
    separated = pattern.pattern if stock_letters else widened
    # The lookahead spares the most frequent characters the scan of that large character class.
    tokenizer.PAD_NOT_ISALNUM = re.compile(f"(?=[^ A-Za-z]){separated}"), padded
    # Both methods build a set of thousands of letters in every call.
    tokenizer.islower = lru_cache(_PREFIX_CACHE_SIZE)(tokenizer.islower)
    tokenizer.isanyalpha = lru_cache(_PREFIX_CACHE_SIZE)(tokenizer.isanyalpha)
    return tokenizer, sacremoses.MosesDetokenizer(language)


@dataclass(frozen=True)
class Tokenizer:
    """Applies the first language's rules to all `languages`, since input does not name its own."""

    name: TokenizerName
    languages: tuple[str, ...]
    lowercase: bool = False
    devanagari: bool = False
    turkic_casing: bool = False
    stock_letters: bool = False  # Moses' own letter class, which lacks Han and many marks
    protects_spans: bool = False  # Moses leaves URLs, placeholders, tags and times whole
    keeps_no_break_spaces: bool = False

    def tokenize(self, line: str) -> str:
        line = line if self.keeps_no_break_spaces else collapse_spaces(line)
        if self.devanagari:
            line = to_devanagari(line)
        if self.name == "moses":
            line = (
                self._tokenize_around_spans(line) if self.protects_spans else self._run_moses(line)
            )
        if not self.lowercase:
            return line
        return lowercase_text(line, self.languages[0]) if self.turkic_casing else line.lower()

    def _run_moses(self, line: str) -> str:
        languages = [get_base_language(code) for code in self.languages]
        line = segment_chinese_words(line) if "zh" in languages else line
        moses, _ = _load_moses(languages[0], self.stock_letters)
        return _FINAL_PERIOD.sub(" .", moses.tokenize(line, escape=False, return_str=True))

    def _tokenize_around_spans(self, line: str) -> str:
        spans = [] if _SPAN_PLACEHOLDER in line else find_protected_spans(line, ())
        texts = [line[span.begin : span.end] for span in spans]
        for begin, end, kind in reversed(spans):
            padding = " " * (kind == "markup")
            line = f"{line[:begin]}{padding}{_SPAN_PLACEHOLDER}{padding}{line[end:]}"
        parts = self._run_moses(line).split(_SPAN_PLACEHOLDER, len(texts))
        return "".join(part + text for part, text in zip(parts, [*texts, ""], strict=True))

    def detokenize(self, line: str) -> str:
        if self.name == "moses":
            detokenizer = _load_moses(get_base_language(self.languages[0]), self.stock_letters)[1]
            return detokenizer.detokenize(line.split(), unescape=False)
        return line


def _convert_row(
    convert_source: Callable[[str], str], convert_target: Callable[[str], str], row: Row
) -> Row:
    return convert_source(row[0]), *map(convert_target, row[1:])


def tokenize_rows(
    rows: Iterable[Row], source: Tokenizer, target: Tokenizer, is_tokenized: bool = False
) -> Iterator[Row]:
    """Rows that are Moses tokens already (`is_tokenized`) are only lowercased and script-mapped."""
    if is_tokenized:
        source, target = replace(source, name="none"), replace(target, name="none")
    tokenize = partial(_convert_row, source.tokenize, target.tokenize)
    # Only Moses is slow enough to gain from worker processes.
    return map_in_processes(tokenize, rows) if source.name == "moses" else map(tokenize, rows)


def detokenize_rows(rows: Iterable[Row], source: Tokenizer, target: Tokenizer) -> Iterator[Row]:
    return map_in_processes(partial(_convert_row, source.detokenize, target.detokenize), rows)
