"""Replacing a sentence's protected spans by surrogates that a model can translate around.

A surrogate is a letter or a short number that the model's vocabulary has. The search has to produce
each one, and `restoration` then puts the original text back.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import cycle
from typing import NamedTuple

import regex
from anyascii import anyascii

from ..storage.model_directory import Manifest
from ..text.casing import lowercase_text
from ..text.protected_spans import (
    ProtectedSpan,
    SpanKind,
    compute_depth_changes,
    find_protected_spans,
    is_version_number,
    localize_number,
)
from ..text.surrogates import LETTER_SURROGATES, NUMBER_SURROGATES
from ..text.truecasing import is_all_capitals, is_title_case, truecase_text
from ..text.word_classes import is_function_word
from ..word_boundaries import WORD_START
from .glossary import Glossary
from .preprocessing import TextEncoder
from .restoration import Substitution, find_whole_words
from .tag_placement import TaggedSource

_MAX_VERBATIM_DIGITS = 2  # a model copies such a number, and its value affects the grammar
_FIRST_MARKER, _MARKER_COUNT = 0x100000, 0xFFFE  # the last private use area
_CACHE_SIZE = 50_000
_PUNCTUATION = regex.compile(r"\p{P}")
_WORD_OR_NUMBER = regex.compile(r"\d+|\p{L}+")

_Replacements = dict[ProtectedSpan, str]  # with each span's text in the translation


class MaskedSentence(NamedTuple):
    text: str
    substitutions: tuple[Substitution, ...] = ()
    is_capitals: bool = False
    tagged_source: TaggedSource | None = None  # if it has tags, which `text` leaves out
    has_words: bool = True  # otherwise `text` is its own translation, with nothing masked


class SentenceMasker:
    """For one target language. It caches which characters and spellings the model knows."""

    def __init__(
        self, source: TextEncoder, target: TextEncoder, manifest: Manifest, target_language: str
    ) -> None:
        self._source, self._target, self._text = source, target, manifest.text
        self._target_language = target_language
        self._learned_character_table = dict.fromkeys(map(ord, manifest.learned_characters))
        self._encode_source = lru_cache(_CACHE_SIZE)(lambda word: source.encode_lines([word])[0])
        self._encode_target = lru_cache(_CACHE_SIZE)(lambda word: target.encode_lines([word])[0])
        self._known_characters = {" "}

    @cached_property
    def _letters(self) -> list[str]:
        return self._rank_surrogates(
            map(str.lower if self._text.lowercase else str, LETTER_SURROGATES)
        )

    @cached_property
    def _numbers(self) -> list[str]:
        return self._rank_surrogates(NUMBER_SURROGATES)

    def _rank_surrogates(self, candidates: Iterable[str]) -> list[str]:
        """Those with fewer subwords were more frequent in training, and are copied best."""
        return sorted(
            filter(self._is_encodable, candidates), key=lambda text: len(self._encode_target(text))
        )

    def build_term_substitution(self, term: str) -> Substitution:
        """Its surrogate is the term as the model writes it: perhaps lowercased, or with <unk>."""
        tokenized = self._target.subwords.decode(self._encode_target(term))
        return Substitution(self._target.tokenizer.detokenize(tokenized), term, "term")

    def mask_sentence(
        self, sentence: str, glossary: Glossary | None, given_text: str, masks_terms: bool
    ) -> MaskedSentence:
        """Spans that occur in the user's `given_text` are not masked, as they are required anyway.

        With `masks_terms`, glossary terms get surrogates too, for an engine without constraints.
        """
        original, spans = sentence, find_protected_spans(sentence, ())
        plain_text = " ".join(_split_at_spans(sentence, spans))
        is_capitals = is_all_capitals(plain_text)
        needs_truecasing = is_capitals or is_title_case(plain_text)
        if unknown := self._find_unknown_characters(sentence):
            sentence = self._replace_unknown_punctuation(sentence, unknown, spans)
            if needs_truecasing:
                unknown = {c for c in unknown if self._find_unknown_characters(c.lower())}
            spans = find_protected_spans(sentence, unknown)
        replacements = {span: self._get_span_text(sentence, span) for span in spans}
        if given_text:
            replacements = {
                s: t for s, t in replacements.items() if not find_whole_words(given_text, t)
            }
        terms = self._apply_glossary(sentence, glossary, replacements, masks_terms)
        replacements = dict(sorted(replacements.items()))
        parts = _split_at_spans(sentence, list(replacements))
        if not (given_text or any(map(str.isalpha, "".join(parts)))):
            text = _interleave_texts(parts, list(replacements.values())) if glossary else original
            return MaskedSentence(text, has_words=False)
        if needs_truecasing and not self._text.lowercase:
            parts = [self._truecase_part(part, index == 0) for index, part in enumerate(parts)]
        tag_spans = [span for span in replacements if span.kind == "markup"]
        changes = compute_depth_changes(replacements[span] for span in tag_spans)
        depth_changes = {s: c for s, c in zip(tag_spans, changes, strict=True) if c is not None}
        other_texts = [sentence, given_text, *terms]
        substitutions = self._assign_surrogates(replacements, depth_changes, other_texts)
        chunks = parts[:1]
        for entry, before, after in zip(substitutions, parts, parts[1:], strict=False):
            if entry.kind == "markup":
                chunks.append(after)
            else:
                chunks[-1] += _pad_surrogate(entry, before, after) + after
        markers = [entry.surrogate for entry in substitutions if entry.kind == "markup"]
        tagged_source = (
            TaggedSource(chunks, markers, [*depth_changes.values()]) if markers else None
        )
        substitutions += map(self.build_term_substitution, terms)
        is_capitals = is_capitals and not given_text  # which has to stay as it is
        return MaskedSentence("".join(chunks), tuple(substitutions), is_capitals, tagged_source)

    def _find_unknown_characters(self, text: str) -> set[str]:
        candidates = set(text) - self._known_characters
        unknown = {c for c in candidates if c == WORD_START or self._count_unknown_sources(c)}
        self._known_characters |= candidates - unknown
        return unknown

    def _count_unknown_sources(self, text: str) -> int:
        """The source tokens of `text` that training did not cover."""
        ids = self._encode_source(text.translate(self._learned_character_table))
        return sum(token in self._source.subwords.unknown_ids for token in ids)

    def _is_writable(self, text: str) -> bool:
        ids = self._encode_target(text.translate(self._learned_character_table))
        return self._target.subwords.unknown_ids.isdisjoint(ids)

    def _is_encodable(self, text: str) -> bool:
        return self._is_writable(text) and not self._count_unknown_sources(text)

    def _truecase_part(self, text: str, begins_sentence: bool) -> str:
        def get_cost(word: str) -> tuple[int, ...]:
            """A frequent spelling has fewer subwords, and under sentencepiece a lower id."""
            ids, language = self._encode_source(word), self._text.sources[0]
            is_miscased = not word.islower() and len(word) > 1 and is_function_word(word, language)
            rank = ids[0] if len(ids) == 1 else -ids[0]  # a rare first subword is a long one
            is_ranked = self._text.subwords == "sentencepiece"
            return self._count_unknown_sources(word), is_miscased, len(ids), rank * is_ranked

        lowercase = partial(lowercase_text, language=self._text.sources[0])
        return truecase_text(text, begins_sentence, lowercase, get_cost)

    def _replace_unknown_punctuation(
        self, sentence: str, unknown: set[str], spans: list[ProtectedSpan]
    ) -> str:
        """Outside `spans`, typographic quotes and dashes that the model lacks become ASCII."""
        ascii_forms = {mark: anyascii(mark) for mark in unknown if _PUNCTUATION.match(mark)}
        table = {
            ord(mark): form
            for mark, form in ascii_forms.items()
            if _PUNCTUATION.match(form) and not self._find_unknown_characters(form)
        }
        parts = [part.translate(table) for part in _split_at_spans(sentence, spans)]
        return _interleave_texts(parts, [sentence[span.begin : span.end] for span in spans])

    def _get_span_text(self, sentence: str, span: ProtectedSpan) -> str:
        text = sentence[span.begin : span.end]
        if span.kind == "number" and not is_version_number(sentence, span):
            return localize_number(text, self._text.sources, self._target_language)
        return text

    def _apply_glossary(
        self,
        sentence: str,
        glossary: Glossary | None,
        replacements: _Replacements,
        masks_terms: bool,
    ) -> list[str]:
        """Returns the terms that the model can write, and adds the others to `replacements`."""
        terms = []
        for begin, end, translation in glossary.find_terms(sentence) if glossary else ():
            overlapping = [span for span in replacements if span.begin < end and begin < span.end]
            if any(span.begin < begin or end < span.end for span in overlapping):
                continue  # it is part of a protected span, such as a URL
            is_copied = translation == sentence[begin:end]
            if overlapping or masks_terms or is_copied or not self._is_writable(translation):
                for span in overlapping:
                    del replacements[span]
                replacements[ProtectedSpan(begin, end, "word")] = translation
            else:
                terms.append(translation)
        return terms

    def _assign_surrogates(
        self,
        replacements: _Replacements,
        tag_spans: Container[ProtectedSpan],
        other_texts: list[str],
    ) -> list[Substitution]:
        """A surrogate differs from every word of `other_texts`. A tag gets a private-use marker."""
        if not replacements:
            return []
        used_words = set(_WORD_OR_NUMBER.findall(" ".join(other_texts).upper()))
        letters = self._generate_surrogates(self._letters + self._numbers, used_words)
        numbers = self._generate_surrogates(self._numbers + self._letters, used_words)
        substitutions = []
        for index, (span, text) in enumerate(replacements.items()):
            kind: SpanKind = "number" if span.kind == "number" else "word"
            if span in tag_spans:
                surrogate, kind = chr(_FIRST_MARKER + index % _MARKER_COUNT), "markup"
            elif (
                text.isdecimal() and len(text) <= _MAX_VERBATIM_DIGITS and self._is_encodable(text)
            ):
                surrogate = text
            else:
                surrogate = next(numbers if kind == "number" else letters)
            substitutions.append(Substitution(surrogate, text, kind))
        return substitutions

    def _generate_surrogates(
        self, candidates: Sequence[str], used_words: set[str]
    ) -> Iterator[str]:
        """Unused ones first. They then repeat, and are restored in their order of occurrence."""
        for candidate in candidates:
            if candidate.upper() not in used_words:
                used_words.add(candidate.upper())
                yield candidate
        yield from cycle(candidates or [""])  # an empty surrogate makes its text be appended


def _pad_surrogate(substitution: Substitution, before: str, after: str) -> str:
    """Spaces keep it apart from adjacent words and surrogates. A number keeps a unit such as km."""
    left, right = (" " * (c.isalnum() or not c) for c in (before[-1:], after[:1]))
    return (
        f"{left}{substitution.surrogate}{'' if substitution.kind == 'number' and after else right}"
    )


def _split_at_spans(text: str, spans: Sequence[ProtectedSpan]) -> list[str]:
    """The text before, between and after the spans."""
    offsets = [0, *(offset for span in spans for offset in (span.begin, span.end)), len(text)]
    return [text[begin:end] for begin, end in zip(offsets[::2], offsets[1::2], strict=True)]


def _interleave_texts(parts: list[str], inserts: list[str]) -> str:
    return "".join(part + insert for part, insert in zip(parts, [*inserts, ""], strict=True))
