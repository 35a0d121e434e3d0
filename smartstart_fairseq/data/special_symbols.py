"""The symbols that the task appends to fairseq's dictionaries: [m], language tags and padding.

Exported models store these strings in their vocabularies, so they must not change.
"""

import hashlib
import re
from itertools import takewhile

from fairseq.data import Dictionary

MIDDLE = "[m]"
TENSOR_CORE_MULTIPLE = 8
# A token never contains a space, so these cannot collide with a corpus's, even a literal [m].
_MIDDLE_SYMBOL = f"{MIDDLE} (marker)"
_TAG_SYMBOL = "<to {}>"
_FILLER_SYMBOL = "filler {}"
_FAIRSEQ_FILLER = re.compile(r"madeupword\d{4}")


def append_special_symbols(dictionary: Dictionary, with_middle: bool, tags: list[str]) -> None:
    """Append [m] and the target languages' tags, and pad the size to a multiple of 8 again."""
    symbols = [_MIDDLE_SYMBOL] * with_middle + list(map(_TAG_SYMBOL.format, tags))
    filler_count = -(len(dictionary) + len(symbols)) % TENSOR_CORE_MULTIPLE if symbols else 0
    for symbol in (*symbols, *map(_FILLER_SYMBOL.format, range(filler_count))):
        dictionary.add_symbol(symbol, n=0)


def get_middle_id(dictionary: Dictionary) -> int | None:
    return dictionary.indices.get(_MIDDLE_SYMBOL)


def get_tag_id(dictionary: Dictionary, language: str) -> int:
    return dictionary.indices[_TAG_SYMBOL.format(language)]


def get_appended_ids(dictionary: Dictionary) -> list[int]:
    """The ids of the symbols that `append_special_symbols` added."""
    descending_ids = range(len(dictionary) - 1, 0, -1)
    return list(takewhile(lambda token_id: " " in dictionary[token_id], descending_ids))


def get_suppressed_token_ids(dictionary: Dictionary) -> list[int]:
    """The symbols that no translation should contain: <s>, padding, [m], tags and fillers."""
    appended_ids = get_appended_ids(dictionary)
    original_size = len(dictionary) - len(appended_ids)
    last_ids = range(max(original_size - TENSOR_CORE_MULTIPLE, 0), original_size)
    return [
        dictionary.bos(),
        dictionary.pad(),
        *(token_id for token_id in last_ids if _FAIRSEQ_FILLER.fullmatch(dictionary[token_id])),
        *appended_ids,
    ]


def compute_dictionary_digest(*dictionaries: Dictionary) -> str:
    """Equal for dictionaries with the same symbols in the same order, whatever their counts."""
    symbols = "\n\n".join("\n".join(dictionary.symbols) for dictionary in dictionaries)
    return hashlib.sha256(symbols.encode()).hexdigest()


def format_tokens(dictionary: Dictionary, token_ids: list[int]) -> str:
    middle_id = get_middle_id(dictionary)
    return " ".join(MIDDLE if token == middle_id else dictionary[token] for token in token_ids)
