"""The parts of a translation that a user supplies, and the decoder prefixes that enforce them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, cast

import regex
import torch
from fairseq.data import Dictionary

from ..errors import LineError, SmartStartError
from ..method.target_layout import TargetLayout
from ..search.phrase_constraints import PhraseTracker, RequiredPhrase
from ..search.prefix_constraints import PrefixConstraint, WordBoundaryMasks
from ..word_boundaries import BPE_JOINER, BYTE_SYMBOL, UNSPACED_CHARACTER, WORD_START

ConstraintKind = Literal["phrase", "ends", "translation"]  # the values of --given
# The tab-separated columns that follow the source in a line of input.
CONSTRAINT_COLUMNS: dict[ConstraintKind, tuple[str, ...]] = {
    "phrase": ("phrase",),
    "ends": ("beginning", "ending"),
    "translation": ("translation",),
}
CONSTRAINT_DESCRIPTIONS = {
    "phrase": "require a phrase",
    "ends": "read both ends of a translation before it writes the middle",
    "translation": "score a translation's rotations",
}

_ORDER_NAMES = {"l2r": "left to right", "r2l": "right to left"}
_WORD_CHARACTER = regex.compile(r"[\p{L}\p{M}\p{N}\p{Join_Control}\-\u2010\u2011'\u2019_]")
# Punctuation that attaches to the previous word, as in `.` or `'s`, but not in `.NET` or `"so"`.
_CLOSING_PUNCTUATION = regex.compile(r"""[\p{Pe}\p{Pi}\p{Pf}\p{Term}"'…%]++(?!\w)|['\u2019]s\b""")
# Punctuation that attaches to the next word: a bracket, a hyphen, or an opening quotation mark.
_OPENING_PUNCTUATION = regex.compile(r"""(?:[\p{Ps}¿¡-]|(?<!\S)[\p{Pi}\p{Pf}"'])$""")


class TargetConstraint(NamedTuple):
    """Token ids: a phrase to start with, or the translation's ends, and phrases to include."""

    phrase: tuple[int, ...] = ()
    beginning: tuple[int, ...] = ()
    ending: tuple[int, ...] = ()
    required: tuple[RequiredPhrase, ...] = ()
    verbatim: tuple[int, ...] = ()  # from --prefix-size: it may end inside a word, or with EOS

    @classmethod
    def from_phrases(
        cls, phrases: Iterable[Iterable[int]], is_ordered: bool = False
    ) -> "TargetConstraint":
        token_lists = filter(None, map(tuple, phrases))
        return cls(required=tuple(RequiredPhrase(tokens, is_ordered) for tokens in token_lists))

    @property
    def has_prefix(self) -> bool:
        return bool(self.phrase or self.beginning or self.ending)

    @property
    def has_phrases(self) -> bool:
        return bool(self.phrase or self.required)

    @property
    def token_count(self) -> int:
        parts = (self.phrase, self.beginning, self.ending, *(p.tokens for p in self.required))
        return sum(map(len, parts))


def check_constraint_support(layout: TargetLayout, kind: ConstraintKind) -> None:
    if not layout.rotated and kind != "phrase":
        cause = (
            "is bidirectional" if layout.reverse else f"only writes {_ORDER_NAMES[layout.order]}"
        )
        raise SmartStartError(
            f"this model {cause}, so it cannot "
            f"{CONSTRAINT_DESCRIPTIONS[kind]}: that needs the decoding order `steerable` or `smart`"
        )


def split_columns(line: str, kind: ConstraintKind, line_index: int) -> list[str]:
    """The source, then each column of `kind`. Missing ones are empty. Phrases may repeat."""
    columns, names = line.rstrip().split("\t"), ("source", *CONSTRAINT_COLUMNS[kind])
    if len(columns) > len(names) and kind != "phrase":
        raise LineError(
            line_index, f"it has {len(columns)} columns; expected {'<TAB>'.join(names)}"
        )
    return columns + [""] * (len(names) - len(columns))


class PrefixBuilder:
    """Converts a `TargetConstraint` to prefixes, by where a dictionary's tokens delimit words."""

    def __init__(self, dictionary: Dictionary, layout: TargetLayout) -> None:
        self._dictionary, self._layout = dictionary, layout

    @cached_property
    def _is_segmented(self) -> bool:
        """Whether a segmenter put spaces into the unspaced scripts of the training text."""
        symbols = self._dictionary.symbols
        merged = [text for text in symbols if len(text) > 1 and UNSPACED_CHARACTER.search(text)]
        return 2 * sum(symbol.startswith(WORD_START) for symbol in merged) > len(merged)

    def _starts_unspaced(self, text: str) -> bool:
        return not self._is_segmented and bool(UNSPACED_CHARACTER.match(text))

    @cached_property
    def boundaries(self) -> WordBoundaryMasks:
        symbols = self._dictionary.symbols
        no_tokens = torch.zeros(len(symbols), dtype=torch.bool)
        if not any(symbol.startswith(WORD_START) for symbol in symbols):
            is_prefix = [symbol.endswith(BPE_JOINER) for symbol in symbols]
            return WordBoundaryMasks(no_tokens, torch.tensor(is_prefix))
        is_suffix = [
            bool(_WORD_CHARACTER.match(symbol) and not self._starts_unspaced(symbol))
            or bool(BYTE_SYMBOL.fullmatch(symbol))
            for symbol in symbols
        ]
        return WordBoundaryMasks(torch.tensor(is_suffix), no_tokens)

    def adapt_constraint(self, constraint: TargetConstraint) -> TargetConstraint:
        """A model that does not start with a phrase has it required instead."""
        if self._layout.starts_at_phrase or not constraint.phrase:
            return constraint
        return TargetConstraint(required=(RequiredPhrase(constraint.phrase), *constraint.required))

    def select_layout(self, constraint: TargetConstraint) -> TargetLayout:
        """A steerable model rotates only to start with a phrase or with the ending."""
        needs_rotation = constraint.phrase or constraint.ending
        return (self._layout.rotated if needs_rotation else None) or self._layout

    def build_tracker(
        self, constraints: Sequence[TargetConstraint], device: torch.device
    ) -> PhraseTracker:
        """Right-to-left decoding meets each phrase, and the phrases, in reverse."""
        step = -1 if self._layout.order == "r2l" else 1
        phrase_lists = [
            [
                phrase._replace(tokens=self._get_tokenization_variants(phrase.tokens)[-1][::step])
                for phrase in constraint.required[::step]
            ]
            for constraint in constraints
        ]
        return PhraseTracker(phrase_lists, WordBoundaryMasks(*self.boundaries[::step]).to(device))

    def build_prefixes(self, constraint: TargetConstraint) -> list[PrefixConstraint]:
        """One for each way to tokenize the constraint. The model's scores choose among them."""
        if constraint.verbatim:
            return [self._build_verbatim_prefix(constraint.verbatim)]
        first_tokens, beginning = constraint.phrase or constraint.ending, constraint.beginning
        if not first_tokens:
            # Starting at the first word keeps required phrases in order, and their words intact.
            is_rotated = self._layout.order == "smart"
            begins_sentence = is_rotated and bool(beginning or constraint.required)
            return [PrefixConstraint(beginning, self._ends_word(beginning), begins_sentence)]
        middle_id = cast(int, self.select_layout(constraint).middle_id)
        left_part = () if constraint.phrase else (middle_id, *beginning)
        ends_word = self._ends_word(constraint.phrase or beginning)
        return [
            PrefixConstraint((*variant, *left_part), ends_word)
            for variant in self._get_tokenization_variants(first_tokens)
        ]

    def _build_verbatim_prefix(self, tokens: tuple[int, ...]) -> PrefixConstraint:
        layout = self._layout
        if layout.order == "r2l":
            raise SmartStartError("--prefix-size cannot be used with the decoding order r2l")
        if layout.middle_id is not None and tokens[-1] == layout.eos_id:
            tokens = (*tokens[:-1], layout.middle_id, layout.eos_id)
        return PrefixConstraint(tokens, begins_sentence=layout.order == "smart", is_verbatim=True)

    def _decode_tokens(self, tokens: tuple[int, ...]) -> str:
        unk_id = self._dictionary.unk()  # treated as a letter, and so is a byte
        symbols = ("x" if token == unk_id else self._dictionary[token] for token in tokens)
        return BYTE_SYMBOL.sub("x", "".join(symbols)).replace(WORD_START, " ").strip()

    def _ends_word(self, tokens: tuple[int, ...]) -> bool:
        text = self._decode_tokens(tokens)
        return bool(text) and not (
            self._starts_unspaced(text[-1]) or _OPENING_PUNCTUATION.search(text)
        )

    def _get_tokenization_variants(self, tokens: tuple[int, ...]) -> list[tuple[int, ...]]:
        """sentencepiece prepends a space, which punctuation and unspaced scripts may not take."""
        dictionary, text = self._dictionary, self._decode_tokens(tokens)
        first_symbol = dictionary[tokens[0]]
        may_attach = self._starts_unspaced(text) or _CLOSING_PUNCTUATION.match(text)
        if not (first_symbol.startswith(WORD_START) and may_attach):
            return [tokens]
        unspaced = first_symbol.removeprefix(WORD_START)
        symbols = [unspaced] if unspaced in dictionary else list(unspaced)
        return [tokens, (*map(dictionary.index, symbols), *tokens[1:])]
