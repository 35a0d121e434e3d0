"""How subword vocabularies and writing systems mark the boundaries of words."""

import regex

WORD_START = "▁"  # sentencepiece prefixes it to a word's first subword
BPE_JOINER = "@@"  # subword-nmt appends it to every subword but a word's last
BYTE_SYMBOL = regex.compile(r"<0x[0-9A-F]{2}>")  # sentencepiece's, for one byte of a character

# Chinese, Japanese, Thai, Myanmar, Tibetan and others, in which a line may break without a space.
UNSPACED_CHARACTER = regex.compile(
    r"[\p{lb=ID}\p{lb=CJ}\p{lb=SA}\p{Tibetan}\u3000-\u303f\uff00-\uff60]"
)
# A pattern for one character of a word, in a script that puts spaces between words.
SPACED_WORD_CHARACTER = (
    rf"(?:(?!{UNSPACED_CHARACTER.pattern})[\p{{L}}\p{{M}}\p{{N}}\p{{Join_Control}}])"
)
