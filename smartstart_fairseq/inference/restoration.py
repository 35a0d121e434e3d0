"""Replacing the surrogates in a translation by the text that they stand for."""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import regex

from ..text.protected_spans import SpanKind
from ..word_boundaries import SPACED_WORD_CHARACTER


class Substitution(NamedTuple):
    surrogate: str
    text: str
    kind: SpanKind | Literal["term"]

    @property
    def is_exclusive(self) -> bool:
        """Whether the translation should have its surrogate only once."""
        return self.kind != "term"


class Restoration(NamedTuple):
    text: str
    missing_texts: list[str]  # of the substitutions whose surrogates the translation lacks


_TWO_WORD_CHARACTERS = regex.compile(f"{SPACED_WORD_CHARACTER}{{2}}")
# What could be read as the continuation of a URL or an address.
_CONTINUATION = regex.compile(r"[&/=#@_%+~]|[.?:]\w")
_DIGITS, _NUMBER = re.compile(r"\d+"), re.compile(r"\d+(?:[.,]\d+)*")
_DELETION = Substitution("", "", "word")


def _joins_words(text: str, offset: int) -> bool:
    return offset > 0 and bool(_TWO_WORD_CHARACTERS.match(text, offset - 1))


def find_whole_words(text: str, phrase: str) -> list[tuple[int, int]]:
    """The ranges of `phrase` in `text`, whatever spaces a detokenizer put into it."""
    ranges, begin = [], text.find(phrase) if phrase else -1
    while begin >= 0:
        ranges.append((begin, begin + len(phrase)))
        begin = text.find(phrase, begin + 1)
    if phrase and not (ranges or phrase.isalnum()):
        pattern = r"\s*".join(map(re.escape, phrase.replace(" ", "")))
        ranges = [match.span() for match in re.finditer(pattern, text)]
    return [r for r in ranges if not (_joins_words(text, r[0]) or _joins_words(text, r[1]))]


def _find_numbers(text: str, digits: str, surrogates: set[str]) -> list[tuple[int, int]]:
    """The ranges of `digits`, with any digit groups that a model attached, as in `0,11`."""
    ranges = []
    for number in _NUMBER.finditer(text):
        groups = list(_DIGITS.finditer(text, *number.span()))
        matches = [group.span() for group in groups if group[0] == digits]
        is_alone = sum(group[0] in surrogates for group in groups) == 1
        ranges += [number.span()] if matches and is_alone else matches
    return ranges


def _locate_surrogates(
    translation: str, substitutions: Sequence[Substitution]
) -> tuple[list[tuple[int, int, Substitution]], list[str]]:
    """Each located substitution with its range, and the texts of the others."""
    surrogates = {entry.surrogate for entry in substitutions}
    ranges = {
        entry.surrogate: _find_numbers(translation, entry.surrogate, surrogates)
        if entry.kind == "number" and entry.surrogate.isdecimal()
        else find_whole_words(translation, entry.surrogate)
        for entry in substitutions
    }
    located, missing_texts = [], []
    for entry in substitutions:
        if unused_ranges := ranges[entry.surrogate]:
            located.append((*unused_ranges.pop(0), entry))
        else:
            missing_texts.append(entry.text)
    # A model can repeat a surrogate. A term, or a number that stands for itself, may repeat.
    for entry in substitutions:
        if entry.is_exclusive and entry.surrogate != entry.text:
            located += [(*text_range, _DELETION) for text_range in ranges.pop(entry.surrogate, ())]
    return located, missing_texts


def restore_text(
    translation: str, substitutions: Sequence[Substitution], transform: Callable[[str], str] = str
) -> Restoration:
    """Replace each surrogate by its text, and apply `transform` to everything else."""
    located, missing_texts = _locate_surrogates(translation, substitutions)
    text, offset = "", 0
    for begin, end, entry in sorted(located, key=lambda item: (item[0], -item[1])):
        if begin < offset:  # it is inside a longer term
            if entry.kind != "term" and entry.text != entry.surrogate:
                missing_texts += filter(None, [entry.text])
            continue
        text += transform(translation[offset:begin])
        text = text + entry.text if entry.text else text.rstrip()
        text += " " * (entry.kind == "word" and bool(_CONTINUATION.match(translation, end)))
        offset = end
    return Restoration((text + transform(translation[offset:])).strip(), missing_texts)
