"""Splitting a document's lines into masked sentences, and joining their translations again."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NamedTuple

from ..data.special_symbols import MIDDLE
from ..text.document_lines import find_sentences, remove_invisible_characters
from ..text.line_reader import normalize_line
from .glossary import Glossary
from .masking import MaskedSentence, SentenceMasker
from .postprocessing import Translation, format_rotation
from .preprocessing import LineConstraints, RequiredText, SourceSegment
from .restoration import find_whole_words, restore_text
from .tag_placement import WordScorer, insert_tags

_MAX_REQUIRED_SURROGATES = 32  # in a sentence; the search's time grows with their square


class DocumentLine(NamedTuple):
    """The line is literals[0], sentences[0], literals[1], and so on up to literals[-1]."""

    literals: list[str]
    sentences: list[MaskedSentence]
    segments: list[SourceSegment]  # one for each sentence


@dataclass(frozen=True)
class LineParser:
    masker: SentenceMasker
    language: str  # the source's
    glossary: Glossary | None
    split: bool  # otherwise a line is one segment, as it is
    can_require_phrases: bool
    starts_at_phrase: bool

    def parse_line(self, index: int, line: str, constraints: LineConstraints) -> DocumentLine:
        if self.split:
            literals, sentences = self._split_line(line, constraints.text)
            # The given ends may repeat a list marker or a tag that is copied anyway.
            constraints = constraints._replace(
                beginning=constraints.beginning.removeprefix(literals[0].strip()).lstrip(),
                ending=constraints.ending.removesuffix(literals[-1].strip()).rstrip(),
            )
        else:
            matches = self.glossary.find_terms(normalize_line(line)) if self.glossary else ()
            terms = (self.masker.build_term_substitution(match.translation) for match in matches)
            literals, sentences = ["", ""], [MaskedSentence(line, tuple(terms))]
        sentences = [self._add_phrases(sentence, constraints.phrases) for sentence in sentences]
        segments = [
            SourceSegment(index, sentence.text, constraints, self._list_required_texts(sentence))
            for sentence in sentences
        ]
        return DocumentLine(literals, sentences, segments)

    def _split_line(self, line: str, given_text: str) -> tuple[list[str], list[MaskedSentence]]:
        """A line with `given_text` is one sentence, since that text could belong to any of them."""
        line = unicodedata.normalize("NFC", remove_invisible_characters(line))
        line = line if line.strip() else ""
        ranges = find_sentences(line, self.language, split=not given_text)
        literals, sentences, offset = [""], [], 0
        for begin, end in ranges or [(len(line), len(line))] * bool(given_text):
            masks_terms = not self.can_require_phrases
            sentence = self.masker.mask_sentence(
                line[begin:end], self.glossary, given_text, masks_terms
            )
            literals[-1] += line[offset:begin]
            if sentence.has_words:
                sentences.append(sentence)
                literals.append("")
            else:
                literals[-1] += sentence.text
            offset = end
        literals[-1] += line[offset:]
        return literals, sentences

    def _add_phrases(self, sentence: MaskedSentence, phrases: Sequence[str]) -> MaskedSentence:
        """A lone phrase is decoded first instead, if the model does that."""
        if not phrases or (len(phrases) == 1 and self.starts_at_phrase):
            return sentence
        known_terms = {entry.text for entry in sentence.substitutions if entry.kind == "term"}
        terms = [self.masker.build_term_substitution(p) for p in phrases if p not in known_terms]
        return sentence._replace(substitutions=(*sentence.substitutions, *terms))

    def _list_required_texts(self, sentence: MaskedSentence) -> tuple[RequiredText, ...]:
        entries = [entry for entry in sentence.substitutions if entry.kind != "markup"]
        surrogates = [
            RequiredText(e.surrogate, True) for e in entries if e.is_exclusive and e.surrogate
        ]
        terms = [RequiredText(entry.text) for entry in entries if not entry.is_exclusive]
        return (*terms, *surrogates[:_MAX_REQUIRED_SURROGATES]) if self.can_require_phrases else ()


def _unmask_translation(
    translation: Translation, sentence: MaskedSentence, score_words: WordScorer | None
) -> Translation:
    substitutions, transform = sentence.substitutions, str.upper if sentence.is_capitals else str
    if not (substitutions or sentence.is_capitals):
        return translation
    text = translation.text
    if sentence.tagged_source:
        terms = (entry.surrogate for entry in substitutions if entry.kind == "term")
        term_ranges = [text_range for term in terms for text_range in find_whole_words(text, term)]
        text = insert_tags(text, sentence.tagged_source, term_ranges, score_words)
    tagged_text = text
    text, missing_texts = restore_text(tagged_text, substitutions, transform)
    text = " ".join(filter(None, [text, *missing_texts]))
    start, written, flags = translation.start, text, translation.flags
    if start and text:
        markers = sentence.tagged_source.tags if sentence.tagged_source else ()
        offsets = [index for index, character in enumerate(tagged_text) if character not in markers]
        left_text = tagged_text[: offsets[start.offset]] if start.offset else ""
        left_part = restore_text(left_text, substitutions, transform).text
        offset = len(text) - len(text[len(left_part) :].lstrip())
        start = replace(start, offset=min(offset, len(text) - 1))
        if MIDDLE in translation.written:
            written = format_rotation(text, start.offset)
    flags += ("appended_span",) if missing_texts else ()
    return replace(translation, text=text, written=written, start=start, flags=flags)


def join_translations(
    line: DocumentLine,
    translations: Sequence[Translation],
    separator: str,
    score_words: WordScorer | None,
) -> Translation:
    """`separator` goes between two sentences that nothing separates in the source."""
    translations = list(map(_unmask_translation, translations, line.sentences, repeat(score_words)))
    if line.literals == ["", ""]:
        return translations[0]
    text = line.literals[0]
    for index, translation in enumerate(translations, 1):
        text += translation.text + (line.literals[index] or separator * (index < len(translations)))
    start = translations[0].start if translations else None
    return Translation(
        text,
        " ".join(translation.tokenized for translation in translations),
        " ".join(translation.written for translation in translations),
        sum(translation.score for translation in translations) / max(len(translations), 1),
        start and replace(start, offset=start.offset + len(line.literals[0])),
        tuple(dict.fromkeys(flag for translation in translations for flag in translation.flags)),
    )
