"""The schema of a recipe's YAML file. Users' recipes depend on every field name."""

from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlparse

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..config.parsing import StrictModel
from ..config.settings import Settings, Stage, define_setting
from ..data.language_pairs import LanguagePair
from ..text.metrics import Convention

ItemT = TypeVar("ItemT")


def _to_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _to_names(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else _to_list(value)


def _normalize_direction(text: str) -> str:
    return str(LanguagePair.from_string(text))


OneOrMore = Annotated[list[ItemT], BeforeValidator(_to_list)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_+.-]*$")]  # it becomes a file's name
Names = Annotated[list[Name], BeforeValidator(_to_names)]
_PairName = Annotated[str, Field(pattern=r"^[A-Za-z][\w-]*$"), AfterValidator(_normalize_direction)]
Directions = Annotated[list[_PairName], BeforeValidator(_to_names)]
# One figure, or one for each test set, direction, or "test-set direction".
Published = Annotated[
    dict[str, float],
    BeforeValidator(lambda value: value if isinstance(value, dict) else {"": value}),
]


_Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_Md5 = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


def _check_url(url: str) -> str:
    try:
        parsed = urlparse(url)
        _ = parsed.port  # parsed on access
    except ValueError as error:
        raise ValueError(f"malformed URL {url!r}: {error}") from None
    if not (parsed.scheme in ("http", "https") and parsed.hostname and parsed.path.strip("/")):
        raise ValueError(f"malformed URL {url!r}: expected http(s)://HOST/FILE")
    return url


class Download(StrictModel):
    url: Annotated[str, AfterValidator(_check_url)]
    # By language if `url` has {lang}.
    sha256: _Sha256 | dict[str, _Sha256] | None = None
    md5: _Md5 | dict[str, _Md5] | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_url_string(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_checksum(self) -> "Download":
        if self.sha256 and self.md5:
            raise ValueError("give `sha256` or `md5`, not both")
        checksum = self.sha256 or self.md5
        if checksum and isinstance(checksum, dict) != ("{lang}" in self.url):
            raise ValueError("give checksums by language if and only if `url` has {lang}")
        return self

    def get_checksum(self, language: str) -> str | None:
        """In pooch's notation, where SHA-256 needs no prefix."""
        checksum = self.sha256 or self.md5
        digest = checksum.get(language) if isinstance(checksum, dict) else checksum
        return f"md5:{digest}" if digest and self.md5 else digest


class HoldOut(StrictModel):
    """IWSLT14's split: of the pairs within these limits, in Moses tokens, every n-th validates."""

    part: Literal["train", "valid"]
    every: int = Field(ge=2)
    max_words: int = Field(ge=1)
    max_ratio: float = Field(ge=1)
    stock_letters: bool | None = None  # see `Tokenizer`; None keeps it out of stored keys


class CorpusSpec(StrictModel):
    files: OneOrMore[str | dict[str, str]] = Field(min_length=1)  # they are concatenated
    pairs: Directions | None = None  # each serves both directions; None allows any pair
    format: Literal["lines", "table", "tmx", "iwslt", "alt"] = "lines"
    columns: list[str] = Field(default_factory=list)
    separator: str | None = Field(default=None, min_length=1)  # None: detected, as are the next two
    header: bool | None = None
    quoted: bool | None = None
    articles: str | None = None
    tokenized: bool = False  # by Moses, with its escapes
    first: int | None = Field(default=None, ge=1)
    hold_out: HoldOut | None = None
    lines: int | dict[str, int] | None = None  # in the paper's copy; or by a language of each pair
    download: OneOrMore[Download] = Field(default_factory=list)
    otherwise: "CorpusSpec | None" = None  # another layout that the corpus is distributed in
    distilled_by: Name | None = None  # the system whose translations replace the targets
    back_translated_by: Name | None = None  # the system that supplies a monolingual text's sources
    tag: Annotated[str, Field(pattern=r"^\S+$")] | None = "<BT>"  # begins each such source

    @model_validator(mode="after")
    def _check_format(self) -> "CorpusSpec":
        if (self.format == "alt") != bool(self.articles):
            raise ValueError("`format: alt` and `articles` require each other")
        if self.columns and self.format not in ("lines", "table"):
            raise ValueError(f"`columns` does not apply to `format: {self.format}`")
        if self.distilled_by and self.back_translated_by:
            raise ValueError("give `distilled_by` or `back_translated_by`, not both")
        if "tag" in self.model_fields_set and not self.back_translated_by:
            raise ValueError("`tag` needs `back_translated_by`")
        if self.back_translated_by and (self.format != "lines" or self.columns or self.hold_out):
            raise ValueError("`back_translated_by` needs plain lines in one language")
        return self

    @property
    def teacher(self) -> str | None:
        return self.distilled_by or self.back_translated_by

    def get_file_direction(self, direction: LanguagePair) -> LanguagePair:
        """The languages to read for `direction`. Monolingual text is read as both sides."""
        return (
            LanguagePair(direction.target, direction.target)
            if self.back_translated_by
            else direction
        )

    def get_teacher_direction(self, direction: LanguagePair) -> LanguagePair:
        return direction.reversed if self.back_translated_by else direction

    def list_layouts(self) -> list["CorpusSpec"]:
        return [self, *(self.otherwise.list_layouts() if self.otherwise else ())]

    def get_expected_line_count(self, direction: LanguagePair) -> int | None:
        if not isinstance(self.lines, dict):
            return self.lines
        return next((self.lines[code] for code in direction if code in self.lines), None)

    def find_pair_name(self, direction: LanguagePair) -> str | None:
        """The value of {pair} in the corpus's file names, or None if it lacks `direction`."""
        names = (str(direction), str(direction.reversed))
        return next((name for name in names if name in (self.pairs or names)), None)


class System(Settings):
    directions: Directions = define_setting(
        Stage.CORPORA, ..., "the directions to train", min_length=1
    )
    train: Names = define_setting(Stage.CORPORA, ["train"], "training corpora", min_length=1)
    in_domain: Names = define_setting(Stage.CORPORA, [], "corpora for mixed fine-tuning")
    teacher_outputs: Names = define_setting(
        Stage.CORPORA, [], "for bidirectional: the corpora of an l2r and of an r2l teacher"
    )
    valid: Names = define_setting(Stage.CORPORA, ["valid"], "validation corpora", min_length=1)
    test: Names = define_setting(Stage.CORPORA, ["test"], "test sets")
    test_directions: Directions | None = define_setting(
        Stage.CORPORA, None, "the directions to test", "those that are trained"
    )
    vocabulary: Names = define_setting(
        Stage.CORPORA, [], "corpora to learn subwords from", "the training corpora"
    )
    max_pairs: int | None = define_setting(
        Stage.CORPORA, None, "most pairs to read from each training corpus", ge=1
    )
    label: str | None = define_setting(Stage.REPORT, None, "its name in the report")
    published: Published = define_setting(Stage.REPORT, {}, "published BLEU")
    published_hours: float | None = define_setting(Stage.REPORT, None, "published training time")

    @model_validator(mode="after")
    def _check_teacher_outputs(self) -> "System":
        order = self.decoding_order
        if self.teacher_outputs and order != "bidirectional" and (order or not self.init):
            raise ValueError("`teacher_outputs` needs `decoding_order: bidirectional`")
        has_teachers = order == "bidirectional" or self.teacher_outputs
        if has_teachers and len(set(self.teacher_outputs)) != 2:
            raise ValueError("`bidirectional` needs two corpora in `teacher_outputs`")
        return self

    @property
    def language_pairs(self) -> list[LanguagePair]:
        return list(dict.fromkeys(map(LanguagePair.from_string, self.directions)))

    @property
    def family_key(self) -> str:
        """Equal for systems whose translations differ only through `start_samples`."""
        excluded_names = self.get_names(Stage.HARDWARE, Stage.REPORT) | {"start_samples"}
        return self.model_dump_json(exclude=excluded_names)

    def list_corpus_names(self) -> list[str]:
        training_names = [*self.train, *self.in_domain, *self.teacher_outputs]
        return [*training_names, *self.valid, *self.test, *self.vocabulary]


class Recipe(StrictModel):
    title: str
    folder: Name | None = None  # --data-dir may be this directory or its parent
    licence: str | None = None  # how to get the corpora that cannot be downloaded
    corpora: dict[Name, CorpusSpec]
    settings: dict[str, Any] = Field(default_factory=dict)
    systems: dict[Name, dict[str, Any] | None] = Field(min_length=1)
    seeds: OneOrMore[Annotated[int, Field(ge=0, lt=2**31)]] = Field(default=[1], min_length=1)
    convention: Convention = "sacrebleu"
    mean_of: Names = Field(default_factory=list)  # test sets
    published_only: dict[str, Published] = Field(default_factory=dict)
    notes: OneOrMore[str] = Field(default_factory=list)
    show_samples: bool = False  # whether the corpus license lets the report quote test sentences
