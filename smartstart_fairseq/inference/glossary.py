"""Finding a glossary's source terms in a sentence."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import regex

from ..errors import SmartStartError
from ..text.language_labels import MissingLanguageError
from ..text.line_reader import collapse_spaces, normalize_line
from ..text.tables import detect_table
from ..word_boundaries import SPACED_WORD_CHARACTER

_TOKEN = regex.compile(rf"{SPACED_WORD_CHARACTER}+|\S")

_Key = tuple[str, ...]


def _fold_token(token: str) -> str:
    return token.casefold().replace("\u2019", "'")


class TermMatch(NamedTuple):
    begin: int
    end: int
    translation: str


class Glossary:
    """Source terms and their required translations. Lookup time is independent of its size."""

    def __init__(self, entries: Mapping[str, str] | Iterable[tuple[str, str]]) -> None:
        """Of several entries with one source term, the first applies.

        Args:
            entries: Pairs of a source term and its translation. Equal sides mean that the term is
                not to be translated.
        """
        self._entries: dict[_Key, dict[str, str]] = {}  # by casefolded tokens, then by spelling
        self._max_lengths: dict[str, int] = {}  # in tokens, by first token
        for entry in entries.items() if isinstance(entries, Mapping) else entries:
            if isinstance(entry, str) or not all(isinstance(text, str) for text in entry):
                raise TypeError(f"a glossary entry must be a pair of strings, not {entry!r}")
            term, translation = map(normalize_line, entry)
            term = collapse_spaces(term)
            if not (term and translation):
                raise SmartStartError(f"the glossary entry {entry!r} has an empty side")
            key = tuple(map(_fold_token, _TOKEN.findall(term)))
            self._entries.setdefault(key, {}).setdefault(term, translation)
            self._max_lengths[key[0]] = max(len(key), self._max_lengths.get(key[0], 0))

    @classmethod
    def from_file(
        cls, path: str | os.PathLike[str], sources: Sequence[str], target: str
    ) -> "Glossary":
        """Read a CSV or TSV file.

        Args:
            path: The file. Its columns are the source and the target, unless a header names them.
            sources: The codes of the source languages. Each one that the header names is read.
            target: The target language's code.
        """
        if not Path(path).is_file():
            raise SmartStartError(f"no such glossary file: {path}")
        tables, errors = [], []
        for source in (code for code in sources if code != target):
            try:
                tables.append(detect_table(Path(path), (source, target)))
            except MissingLanguageError as error:
                errors.append(error)
        if errors and not tables:
            raise errors[0]
        entries = []
        for line_number, row in chain.from_iterable(t.read_numbered_rows() for t in tables):
            if all(row[:2]):
                entries.append((row[0], row[1]))
            elif any(row):
                raise SmartStartError(
                    f"{path}, line {line_number}: {row[0] or row[1]!r} has no counterpart; "
                    "to leave a term untranslated, write it in both columns"
                )
        if not entries:
            raise SmartStartError(f"{path} holds no glossary entry")
        return cls(entries)

    def find_terms(self, text: str) -> list[TermMatch]:
        """Whole-word matches that do not overlap, in order. Longer ones take priority."""
        tokens = list(_TOKEN.finditer(text))
        keys = tuple(_fold_token(token[0]) for token in tokens)
        matches = []
        for first, key in enumerate(keys):
            for last in range(first, min(first + self._max_lengths.get(key, 0), len(keys))):
                begin, end = tokens[first].start(), tokens[last].end()
                if translation := self._get_translation(keys[first : last + 1], text[begin:end]):
                    matches.append(TermMatch(begin, end, translation))
        selected, covered_offsets = [], set[int]()
        for match in sorted(matches, key=lambda match: match.begin - match.end):
            if covered_offsets.isdisjoint(range(match.begin, match.end)):
                covered_offsets.update(range(match.begin, match.end))
                selected.append(match)
        return sorted(selected)

    def _get_translation(self, key: _Key, text: str) -> str | None:
        """A term also matches with more capitals, as at a sentence's start, but not with fewer."""
        spellings = self._entries.get(key, {})
        if text in spellings:
            return spellings[text]
        for term, translation in spellings.items():
            if sum(map(str.isupper, text)) >= sum(map(str.isupper, term)):
                return text if term == translation else translation
        return None


GlossarySource = Glossary | Mapping[str, str] | str | os.PathLike[str]
