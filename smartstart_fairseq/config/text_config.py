"""How a model converts text to token ids and back, and the files that hold its vocabulary."""

from pathlib import Path
from typing import Annotated, Literal

from fairseq.data import Dictionary
from pydantic import BaseModel, Field

from ..data.language_pairs import get_tagged_languages
from ..errors import SmartStartError
from ..text.subwords import SUBWORD_MODELS, SubwordModel, SubwordModelName
from ..text.tokenizer import Tokenizer, TokenizerName

LANGUAGE_PATTERN = r"^[A-Za-z][A-Za-z0-9_-]*$"  # a language code becomes part of file names
Language = Annotated[str, Field(pattern=LANGUAGE_PATTERN)]
Side = Literal["source", "target"]
SIDES: tuple[Side, Side] = ("source", "target")

_RAW_TEXT = ("none", "sentencepiece")  # Moses and subword-nmt split words at any white space
ADDED_TOKEN_COUNT = 2  # besides its subwords, a sentence has EOS, and [m] or a language tag


class TextConfig(BaseModel):
    """Its field names are stored in model.json, and are part of cache keys."""

    sources: list[Language] = Field(min_length=1)
    targets: list[Language] = Field(min_length=1)
    tokenizer: TokenizerName
    lowercase: bool
    subwords: SubwordModelName
    max_length: int = Field(ge=1)
    devanagari: bool = False
    shared_vocabulary: bool = True
    turkic_casing: bool | None = None  # whether I lowercases to a dotless i
    lossless: bool | None = None  # True or None, so that cache keys without it stay valid

    @property
    def tags(self) -> list[str]:
        return get_tagged_languages(self.targets)

    @property
    def max_token_count(self) -> int:
        """The most tokens that one sentence takes in a batch."""
        return self.max_length + ADDED_TOKEN_COUNT

    @property
    def fairseq_bpe_name(self) -> str:
        return self.subwords.replace("-", "_")

    def build_source_tokenizer(self) -> Tokenizer:
        return self._build_tokenizer(tuple(self.sources), devanagari=self.devanagari)

    def build_target_tokenizer(self, language: str) -> Tokenizer:
        keeps_spaces = bool(self.lossless) and (self.tokenizer, self.subwords) == _RAW_TEXT
        return self._build_tokenizer((language,), keeps_no_break_spaces=keeps_spaces)

    def _build_tokenizer(self, languages: tuple[str, ...], **options: bool) -> Tokenizer:
        options |= {
            "turkic_casing": bool(self.turkic_casing),
            "protects_spans": bool(self.lossless),
        }
        return Tokenizer(self.tokenizer, languages, self.lowercase, **options)

    def check_tokenizers(self) -> None:
        """Raise SmartStartError if a tokenizer needs an extra that is not installed."""
        self.build_source_tokenizer().tokenize("")
        for language in self.targets:
            self.build_target_tokenizer(language).tokenize("")

    def list_dictionary_files(self, side: Side) -> list[str]:
        """fairseq needs a file for each language. Those of one side have equal contents."""
        languages = self.sources if side == "source" else self.targets
        return [f"dict.{language}.txt" for language in languages]

    def get_subword_file(self, side: Side) -> str:
        name = SUBWORD_MODELS[self.subwords].file_name
        return name if self.shared_vocabulary else f"{side}.{name}"

    def list_vocabulary_files(self) -> list[str]:
        names = [[*self.list_dictionary_files(side), self.get_subword_file(side)] for side in SIDES]
        return list(dict.fromkeys(names[0] + names[1]))

    def load_dictionary(self, directory: Path, side: Side) -> Dictionary:
        path = directory / self.list_dictionary_files(side)[0]
        try:
            with path.open(encoding="utf-8-sig") as file:
                return Dictionary.load(file)
        except (ValueError, RuntimeError):
            raise SmartStartError(f"{path} is damaged") from None

    def load_subword_models(self, directory: Path) -> tuple[SubwordModel, SubwordModel]:
        """The source side's model, then the target side's."""
        target = self._load_subword_model(directory, "target")
        source = target if self.shared_vocabulary else self._load_subword_model(directory, "source")
        return source, target

    def _load_subword_model(self, directory: Path, side: Side) -> SubwordModel:
        path = directory / self.get_subword_file(side)
        symbols = self.load_dictionary(directory, side).symbols
        try:
            return SUBWORD_MODELS[self.subwords](path, symbols)
        except (ValueError, RuntimeError):
            raise SmartStartError(f"{path} is damaged, or belongs to other dictionaries") from None
