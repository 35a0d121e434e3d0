"""Splitting a line of a document into sentences and the literal text around them."""

from collections.abc import Iterator
from itertools import pairwise

import regex
import sentencex

from .protected_spans import (
    CODE_ELEMENTS,
    MARKUP_PATTERN,
    compute_depth_changes,
    find_protected_spans,
)
from .segmenters import get_base_language, is_unspaced
from .word_classes import is_function_word

# Soft hyphens, word joiners, BOMs and direction marks. Joiners spell nothing in Latin text only.
_INVISIBLE = regex.compile(
    r"[\xad\u061c\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]"
    r"|(?<=[\p{Latin}\p{Cyrillic}\p{Greek}\s])\p{Join_Control}"
)
_LINE_BREAK = regex.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_CELL_SEPARATOR = regex.compile(r"\t+|(?<= )\|(?= )")
_BLOCK_BOUNDARY = regex.compile(
    r"(?i)</?(?:p|div|br|hr|h[1-6]|[uod]l|li|d[td]|table|t[rdh]|option|title|blockquote)\b|\\n"
)
_CODE_FENCE = regex.compile(r"\s*(?:```|~~~)[\w+-]*\s*")
_LIST_MARKER = r"(?:[-+*•◦▪‣–—>|#]+|\[[ xX]\]|\(?(?:\d{1,3}(?:\.\d{1,3})*|[a-z]|[ivx]{2,4})[.)])\s"  # noqa: RUF001
_EMOJI = r"\p{Extended_Pictographic}[\p{M}\p{Emoji_Modifier}\u200d]*"
_PROPERTY_KEY = r"^[\w.-]+=(?=\S)|^[\w-]+(?:\.[\w-]+)+ *="
_LEADING_LITERAL = regex.compile(rf"(?:\s|{_LIST_MARKER}|{_EMOJI}|{_PROPERTY_KEY})*")
_TRAILING_LITERAL = regex.compile(rf"(?r)(?:\s|(?<=\s)\||{_EMOJI})*")
_OUTER_TAGS = rf"(?:(?!</?{CODE_ELEMENTS}\b){MARKUP_PATTERN}|\s)*+"
_ENCLOSING_MARKUP = regex.compile(rf"({_OUTER_TAGS})(.*?)({_OUTER_TAGS})")
_WORD = regex.compile(r"\w*")
_GERMAN_ORDINAL = regex.compile(r"(?r)(?:^|(\w+)\W+)\d{1,3}\.\s*")
_GERMAN_DATE = regex.compile(r"\s*\d{1,2}\.\s+(?:Jan|Feb|Mär|Apr|Mai|Ju[nl]|Aug|Sep|Okt|Nov|Dez)")


def remove_invisible_characters(line: str) -> str:
    """Also replaces line breaks by spaces, since a translation has to stay one line."""
    line = _INVISIBLE.sub("", _LINE_BREAK.sub(" ", line.rstrip("\r\n")))
    return line if "\u200b" not in line or is_unspaced(line) else line.replace("\u200b", "")


def _is_german_ordinal(text: str, begin: int, end: int) -> bool:
    """Whether text[begin:end] ends as `im 2.` does before `Stock`, where sentencex would split."""
    match = _GERMAN_ORDINAL.match(text, begin, end)
    if not match or is_function_word(_WORD.match(text, end)[0], "de"):
        return False
    return not match[1] or is_function_word(match[1], "de")


def _blank_out_spans(line: str) -> str:
    """A copy of equal length in which spans neither hide a boundary nor add one.

    Block tags become tabs, other tags become spaces, and other spans become capitalized words.
    """
    characters = list(line)
    for begin, end, kind in find_protected_spans(line, ()):
        if _BLOCK_BOUNDARY.search(line, begin, end) and (kind == "markup" or line[begin] == "\\"):
            characters[begin:end] = "\t" * (end - begin)
        elif kind == "markup":
            characters[begin:end] = " " * (end - begin)
        elif kind == "word" or line[end : end + 1] != ".":  # a number may be an ordinal
            characters[begin:end] = "X".ljust(end - begin, "x")
    return "".join(characters)


def _find_sentence_starts(text: str, language: str) -> Iterator[int]:
    yield 0
    previous_start = 0
    for sentence in sentencex.get_sentence_boundaries(language, text)[1:]:
        start = sentence["start_index"] + len(sentence["text"]) - len(sentence["text"].lstrip())
        is_ordinal = language == "de" and _is_german_ordinal(text, previous_start, start)
        if previous_start < start < len(text) and not (is_ordinal or text[start - 1] in ".!?"):
            yield start
            previous_start = start


def _find_content(line: str, begin: int, end: int, language: str) -> tuple[int, int]:
    """The range without indentation, list markers, a leading `key=`, and emoji at its ends."""
    if not (language == "de" and _GERMAN_DATE.match(line, begin, end)):
        begin = _LEADING_LITERAL.match(line, begin, end).end()
    return begin, _TRAILING_LITERAL.match(line, begin, end).start()


def _strip_enclosing_markup(line: str, begin: int, end: int) -> tuple[int, int]:
    """Exclude the tags at the range's ends, unless they pair with tags inside it."""
    if "<" not in (line[begin : begin + 1], line[end - 1 : end].replace(">", "<")):
        return begin, end
    match = _ENCLOSING_MARKUP.fullmatch(line, begin, end)
    inner_tags = "".join(regex.findall(MARKUP_PATTERN, match[2]))
    is_balanced = not inner_tags or compute_depth_changes([inner_tags]) == [None]
    return match.span(2) if is_balanced else (begin, end)


def find_sentences(line: str, language: str, split: bool = True) -> list[tuple[int, int]]:
    """The (begin, end) offsets of the text to translate. Everything between them is copied.

    Tabs, block tags and a table's bars separate sentences. Without `split`, there is one range.
    """
    if _CODE_FENCE.fullmatch(line):
        return []
    language, outline = get_base_language(language), _blank_out_spans(line)
    separators = _CELL_SEPARATOR.finditer(outline) if split else ()
    cell_offsets = [0, *(offset for match in separators for offset in match.span()), len(line)]
    ranges = []
    for cell_begin, cell_end in zip(cell_offsets[::2], cell_offsets[1::2], strict=True):
        begin, end = _find_content(line, cell_begin, cell_end, language)
        starts = list(_find_sentence_starts(outline[begin:end], language)) if split else [0]
        for start, next_start in pairwise([*starts, end - begin]):
            content = _find_content(line, begin + start, begin + next_start, language)
            ranges.append(_strip_enclosing_markup(line, *content))
    return [(begin, end) for begin, end in ranges if begin < end]
