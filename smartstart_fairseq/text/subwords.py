"""Byte-pair encoding, by sentencepiece or subword-nmt, straight to and from fairseq's ids."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

import sentencepiece
from subword_nmt.apply_bpe import BPE

from ..word_boundaries import BPE_JOINER, WORD_START
from .bpe_merges import generate_merges
from .line_reader import collapse_breaking_spaces

SubwordModelName = Literal["sentencepiece", "subword-nmt"]

SPECIAL_SYMBOLS = ("<s>", "<pad>", "</s>", "<unk>")  # in the order of fairseq's dictionaries
UNKNOWN_ID = SPECIAL_SYMBOLS.index("<unk>")
_WORD_CACHE_SIZE = 200_000
_MAX_SENTENCE_BYTES = 4192  # sentencepiece's trainer skips longer lines
_WORD_CHUNK = re.compile(f"[^ ]{{1,{_MAX_SENTENCE_BYTES // 4}}}")  # up to 4 bytes a character

MergeCallback = Callable[[], None]


class SubwordModel(Protocol):
    file_name: ClassVar[str]  # the one that fairseq's `from_pretrained` looks for
    unknown_ids: frozenset[int]  # <unk> and any bytes: what characters outside the alphabet become

    def __init__(self, path: Path, symbols: Sequence[str]) -> None: ...

    @classmethod
    def learn(
        cls,
        lines: Sequence[str],
        merges: int,
        path: Path,
        on_merge: MergeCallback | None = None,
        byte_fallback: bool = False,
    ) -> list[str]:
        """Save a model and return its symbols, the special ones first.

        `on_merge` is called after each merge, where the library exposes them. With
        `byte_fallback`, sentencepiece spells a character that `lines` lack as its UTF-8 bytes.
        """

    def encode(self, lines: list[str]) -> list[list[int]]: ...

    def decode(self, ids: Sequence[int]) -> str: ...

    def splits_word(self, before: int, after: int) -> bool:
        """Whether two adjacent tokens belong to one word."""


def _list_sentencepiece_symbols(processor: sentencepiece.SentencePieceProcessor) -> list[str]:
    ordinary = range(len(SPECIAL_SYMBOLS), len(processor))
    return [*SPECIAL_SYMBOLS, *map(processor.id_to_piece, ordinary)]


def _split_long_lines(lines: Iterable[str]) -> Iterator[str]:
    """Merges never cross a space, so passing a line word by word leaves their counts unchanged."""
    for line in lines:
        if len(line.encode()) > _MAX_SENTENCE_BYTES:
            yield from _WORD_CHUNK.findall(line)
        else:
            yield line


class SentencePiece:
    file_name: ClassVar[str] = "sentencepiece.bpe.model"

    def __init__(self, path: Path, symbols: Sequence[str]) -> None:
        model = path.read_bytes()
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self._symbols = symbols
        model_symbols = _list_sentencepiece_symbols(self._processor)
        if not model or model_symbols != list(symbols[: len(model_symbols)]):
            raise ValueError("the subword model is not the dictionary's")
        byte_ids = filter(self._processor.is_byte, range(len(model_symbols)))
        self.unknown_ids = frozenset((UNKNOWN_ID, *byte_ids))
        self._symbol_bytes = [
            bytes.fromhex(symbol[3:5])
            if index in self.unknown_ids and index != UNKNOWN_ID
            else symbol.replace(WORD_START, " ").encode()
            for index, symbol in enumerate(symbols)
        ]

    @classmethod
    def learn(
        cls,
        lines: Sequence[str],
        merges: int,
        path: Path,
        on_merge: MergeCallback | None = None,
        byte_fallback: bool = False,
    ) -> list[str]:
        alphabet = set("".join(lines)) | {" "}
        specials: dict[str, Any] = {}
        for index, name in enumerate(("bos", "pad", "eos", "unk")):
            # sentencepiece deletes these names from the text, unless they contain a space.
            specials |= {f"{name}_id": index, f"{name}_piece": f"< {name}>"}
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=_split_long_lines(lines),
            model_writer=model,
            model_type="bpe",
            vocab_size=len(SPECIAL_SYMBOLS) + len(alphabet) + merges + 256 * byte_fallback,
            byte_fallback=byte_fallback,
            hard_vocab_limit=False,  # a small corpus may allow fewer merges
            character_coverage=1.0,
            normalization_rule_name="identity",  # the default drops joiners that spell words
            minloglevel=2,
            **specials,
        )
        path.write_bytes(model.getvalue())
        processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        return _list_sentencepiece_symbols(processor)

    def encode(self, lines: list[str]) -> list[list[int]]:
        # Given a list, sentencepiece starts threads, which costs more than encoding one line.
        return (
            [self._processor.encode(lines[0])] if len(lines) == 1 else self._processor.encode(lines)
        )

    def decode(self, ids: Sequence[int]) -> str:
        data = b"".join([self._symbol_bytes[index] for index in ids])
        return collapse_breaking_spaces(data.decode(errors="ignore"))  # a model may misuse bytes

    def splits_word(self, before: int, after: int) -> bool:
        return not self._symbols[after].startswith(WORD_START)


class SubwordNmt:
    file_name: ClassVar[str] = "bpecodes"
    unknown_ids = frozenset([UNKNOWN_ID])

    def __init__(self, path: Path, symbols: Sequence[str]) -> None:
        codes = path.read_text(encoding="utf-8")
        self._symbols = symbols
        ids = {symbol: index for index, symbol in enumerate(symbols)}
        # Given the vocabulary, it splits further any piece that training never saw.
        self._bpe = BPE(io.StringIO(codes), separator=BPE_JOINER, vocab=set(symbols))
        self._encode_word = lru_cache(_WORD_CACHE_SIZE)(
            lambda word: [ids.get(piece, UNKNOWN_ID) for piece in self._segment_word(word)]
        )

    @classmethod
    def learn(
        cls,
        lines: Sequence[str],
        merges: int,
        path: Path,
        on_merge: MergeCallback | None = None,
        byte_fallback: bool = False,
    ) -> list[str]:
        words = Counter(word for line in lines for word in line.split())
        # BPE cannot load a file without merges, so one word is always there to be merged.
        codes = ["#version: 0.2\n"]
        for first, second in islice(generate_merges(words + Counter({"..": 2})), merges):
            codes.append(f"{first} {second}\n")
            if on_merge:
                on_merge()
        path.write_text("".join(codes), encoding="utf-8")

        segment = cls(path, [])._segment_word
        pieces = {piece for word in words for piece in segment(word)}
        for character in set("".join(words)):
            pieces |= {character, character + BPE_JOINER}
        return [*SPECIAL_SYMBOLS, *sorted(pieces)]

    def _segment_word(self, word: str) -> list[str]:
        *inner, last = self._bpe.segment_tokens([word])
        self._bpe.cache.clear()  # subword-nmt's cache is unbounded
        # Text that merely looks like a joiner or a special symbol must not become one.
        if last.endswith(BPE_JOINER) or last in SPECIAL_SYMBOLS:
            return [*inner, *(character + BPE_JOINER for character in last[:-1]), last[-1]]
        return [*inner, last]

    def encode(self, lines: list[str]) -> list[list[int]]:
        return [
            [token for word in line.split() for token in self._encode_word(word)] for line in lines
        ]

    def decode(self, ids: Sequence[int]) -> str:
        text = "".join([self._symbols[index] + " " for index in ids])
        return text.replace(BPE_JOINER + " ", "").strip()

    def splits_word(self, before: int, after: int) -> bool:
        return self._symbols[before].endswith(BPE_JOINER)


SUBWORD_MODELS: dict[SubwordModelName, type[SubwordModel]] = {
    "sentencepiece": SentencePiece,
    "subword-nmt": SubwordNmt,
}
