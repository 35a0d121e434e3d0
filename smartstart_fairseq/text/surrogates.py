"""The letters and numbers that stand in for protected spans, and training pairs that use them."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator

import regex

from .parallel_corpus import Row

LETTER_SURROGATES = tuple("XYZQKJVWHGFDBPRMLNTSC")  # those least often words or initials first
NUMBER_SURROGATES = tuple(map(str, range(10, 100)))  # smaller ones are often spelled out

_MAX_ADDED_SHARE = 0.03  # of the pairs so far
_NUMBER_SHARE = 0.3  # of the words that are replaced
_MAX_REPLACEMENTS = 3  # in a pair
_FREQUENT_LETTER_COUNT = 6  # few sentences have more spans
_WORD = regex.compile(r"(?<![\w'\u2019-])(?:\p{L}{3,}|\d+)(?![\w'\u2019-])")


def _find_shared_words(source: str, target: str) -> list[str]:
    """The words and numbers that occur once on each side, in lowercase."""
    source_counts, target_counts = (Counter(_WORD.findall(s.lower())) for s in (source, target))
    return [word for word, count in source_counts.items() if count == target_counts[word] == 1]


def generate_surrogate_pairs(pairs: Iterable[Row], lowercase: bool) -> Iterator[Row]:
    """Copies of a few pairs, in which surrogates replace words that both sides share.

    They teach a model to copy a surrogate to the right position, and need no word alignment.
    """
    rng, added_count = random.Random(0), 0
    letters = [letter.lower() if lowercase else letter for letter in LETTER_SURROGATES]
    for pair_count, pair in enumerate(pairs, 1):
        if added_count + 1 > _MAX_ADDED_SHARE * pair_count:
            continue
        if words := _find_shared_words(*pair)[:_MAX_REPLACEMENTS]:
            word_letters = rng.sample(letters[:_FREQUENT_LETTER_COUNT], len(words))
            numbers = rng.sample(NUMBER_SURROGATES, len(words))
            surrogates = {
                word: number if word.isdecimal() or rng.random() < _NUMBER_SHARE else letter
                for word, letter, number in zip(words, word_letters, numbers, strict=True)
            }
            added_count += 1
            yield tuple(_replace_words(side, surrogates) for side in pair)


def _replace_words(text: str, surrogates: dict[str, str]) -> str:
    return _WORD.sub(lambda match: surrogates.get(match[0].lower(), match[0]), text)
