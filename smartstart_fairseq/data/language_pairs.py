"""The language pairs of a multilingual model, and their dictionaries."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from fairseq.data import Dictionary

from ..errors import SmartStartError


class LanguagePair(NamedTuple):
    """A translation direction."""

    source: str
    target: str

    @classmethod
    def from_string(cls, text: str) -> "LanguagePair":
        languages = text.strip().split("-")
        if len(languages) != 2 or not all(languages) or languages[0] == languages[1]:
            raise SmartStartError(
                f"{text!r} is not a direction such as en-de (in a direction, write pt-BR as pt_BR)"
            )
        return cls(*languages)

    @property
    def reversed(self) -> "LanguagePair":
        return LanguagePair(self.target, self.source)

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"


def get_tagged_languages(target_languages: Iterable[str]) -> list[str]:
    """The distinct target languages in order, or none if there is only one."""
    languages = list(dict.fromkeys(target_languages))
    return languages if len(languages) > 1 else []


def check_target_language(language: str | None, choices: list[str], parameter_name: str) -> str:
    """Return `language` if it is one of `choices`."""
    if language not in choices:
        cause = f"the model cannot write {language!r}" if language else "name a target language"
        raise SmartStartError(f"{cause}: {parameter_name} takes {', '.join(choices)}")
    return language


def load_shared_dictionary(directory: str, languages: list[str]) -> Dictionary:
    """The languages on one side of a model share an embedding table, so their files must match."""
    paths = [Path(directory, f"dict.{language}.txt") for language in dict.fromkeys(languages)]
    for path in paths:
        if not path.is_file():
            available = sorted(
                file.name.split(".")[1] for file in Path(directory).glob("dict.*.txt")
            )
            raise SmartStartError(
                f"there is no {path}; the languages there: {', '.join(available)}"
            )
    first, *others = (Dictionary.load(str(path)) for path in paths)
    for path, other in zip(paths[1:], others, strict=True):
        if other.symbols != first.symbols:
            raise SmartStartError(
                f"{path} differs from {paths[0]}: binarise all source languages with one "
                "dictionary, and all target languages with one"
            )
    return first
