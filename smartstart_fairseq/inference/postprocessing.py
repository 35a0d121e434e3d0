"""Converting hypotheses to the text and the details that users receive."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..data.special_symbols import MIDDLE
from ..search.hypothesis import Hypothesis
from ..text.subwords import SubwordModel
from ..text.tokenizer import Tokenizer
from .review_flags import ReviewFlag


@dataclass(frozen=True)
class StartPosition:
    """Where decoding began. For a line that was split into segments, in the first segment."""

    k: int  # decoding began with the k-th subword from the end
    length: int  # the translation's length in subwords
    subword: str  # the text of that subword
    offset: int  # its character offset in `Translation.text`


@dataclass(frozen=True)
class Translation:
    """One line's translation. Run directories store these fields by name."""

    text: str
    tokenized: str  # the text before Moses' detokenizer, if the model has one
    written: str  # the text in decoding order: the right part, [m], the left part
    score: float  # a log-probability, divided by length ** length_penalty
    start: StartPosition | None  # None for an empty translation
    flags: tuple[ReviewFlag, ...] = ()  # reasons to review it


class VerbatimSpan(NamedTuple):
    """A user's text, which its tokens may not reproduce: they can be lowercased, or unknown."""

    text: str = ""
    tokens: tuple[int, ...] = ()


class VerbatimSpans(NamedTuple):
    first: VerbatimSpan = VerbatimSpan()  # what was decoded first: a phrase, or the ending
    beginning: VerbatimSpan = VerbatimSpan()


def format_rotation(text: str, offset: int) -> str:
    """`text` in the order in which it was decoded, if decoding began at `offset`."""
    return f"{text[offset:]} {MIDDLE} {text[:offset]}".strip()


class OutputPostprocessor:
    """`segments` holds one hypothesis for each segment of a line. Only a long line has several."""

    def __init__(self, tokenizer: Tokenizer, subwords: SubwordModel) -> None:
        self._subwords, self._tokenizer = subwords, tokenizer

    def build_text(self, segments: Sequence[Hypothesis], spans: VerbatimSpans) -> str:
        if spans == VerbatimSpans():
            return self._tokenizer.detokenize(self._join_subwords(segments))
        return self._build_text_and_offset(segments, spans)[0]

    def build_translation(
        self,
        segments: Sequence[Hypothesis],
        spans: VerbatimSpans,
        flags: tuple[ReviewFlag, ...],
    ) -> Translation:
        text, offset = self._build_text_and_offset(segments, spans)
        start = None
        if text:
            tokens, k, decode = segments[0].tokens, segments[0].start, self._subwords.decode
            right_part = tokens[len(tokens) - k :]
            subword = decode(right_part[:1]) or decode(right_part[:2])  # the first may be a space
            start = StartPosition(k, len(tokens), subword, offset)
        if len(segments) == 1 and segments[0].layout.added_token_count:
            written = format_rotation(text, offset)  # the usual case needs no second detokenization
        else:
            written = " ".join(self._format_decoding_order(segment, spans) for segment in segments)
        return Translation(
            text,
            self._join_subwords(segments),
            written,
            sum(segment.score for segment in segments) / max(len(segments), 1),
            start,
            flags,
        )

    def _join_subwords(self, segments: Sequence[Hypothesis]) -> str:
        return self._subwords.decode([token for segment in segments for token in segment.tokens])

    def _format_decoding_order(self, segment: Hypothesis, spans: VerbatimSpans) -> str:
        if not segment.layout.added_token_count:
            return self._tokenizer.detokenize(self._subwords.decode(segment.written))
        return format_rotation(*self._build_text_and_offset([segment], spans))

    def _build_text_and_offset(
        self, segments: Sequence[Hypothesis], spans: VerbatimSpans
    ) -> tuple[str, int]:
        """The text with `spans` restored, and the character offset at which decoding began."""
        text = self._tokenizer.detokenize(self._join_subwords(segments))
        if not text:
            return "", 0
        # Detokenization changes only spaces, so tokens are located by counting other characters.
        offsets = [offset for offset, character in enumerate(text) if character != " "]

        def count_characters(tokens: Sequence[int]) -> int:
            return len(self._subwords.decode(tokens).replace(" ", ""))

        def get_end_offset(character_count: int) -> int:
            return offsets[character_count - 1] + 1 if character_count else 0

        tokens = segments[0].tokens
        left_tokens = tokens[: len(tokens) - segments[0].start]
        left_count = min(count_characters(left_tokens), len(offsets) - 1)
        left, right = text[: offsets[left_count]], text[offsets[left_count] :]
        if spans.first.tokens:
            end = get_end_offset(left_count + count_characters(spans.first.tokens))
            right = spans.first.text + text[end:]
        if spans.beginning.tokens:
            end = get_end_offset(count_characters(spans.beginning.tokens))
            if spans.first.tokens:
                left = spans.beginning.text + left[end:]
            else:
                right = spans.beginning.text + right[end:]
        return left + right, len(left)
