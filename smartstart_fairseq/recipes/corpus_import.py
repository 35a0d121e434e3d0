"""Importing corpora of any format, once, into plain aligned files in the run directory."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Annotated, BinaryIO

import pooch
from rich.console import Console

from ..data.language_pairs import LanguagePair
from ..errors import SmartStartError
from ..reports.system_outputs import EvaluationSet
from ..storage.cache import compute_cache_key, get_or_build, is_complete
from ..storage.records import StoredRecord, store_as
from ..text.corpus_formats import detokenize_moses_rows, reject_bpe_rows, unescape_rows
from ..text.line_reader import read_lines
from ..text.parallel_corpus import Corpus, CorpusStatistics, Row
from ..text.sgml import is_sgml
from ..text.tokenizer import Tokenizer, tokenize_rows
from ..training.corpora import PairCorpus, get_corpus_digests
from ..training.progress import StepProgress
from .corpus_locator import CorpusLocator, MissingCorpusError, ShardFiles
from .schema import CorpusSpec, HoldOut
from .shard_reader import get_reader_options, read_shard_rows


class ImportRecord(StoredRecord):
    statistics: Annotated[CorpusStatistics, store_as("survey")]
    reference_count: Annotated[int, store_as("references")]
    filtered_count: Annotated[int, store_as("filtered")]  # by the limits of `hold_out`


class _HoldOutFilter:
    def __init__(self, rule: HoldOut) -> None:
        self._rule = rule
        self.filtered_count = 0

    def select_rows(self, rows: Iterable[Row], token_rows: Iterable[Row]) -> Iterator[Row]:
        """`token_rows` are the Moses tokens of `rows`, in which lengths are counted."""
        rule, accepted_count = self._rule, 0
        for row, tokens in zip(rows, token_rows, strict=True):
            shorter, longer = sorted(len(line.split()) for line in tokens[:2])
            if not shorter or longer > rule.max_words or longer > rule.max_ratio * shorter:
                self.filtered_count += 1
                continue
            accepted_count += 1
            if (accepted_count % rule.every == 0) == (rule.part == "valid"):
                yield row


def _get_column_path(directory: Path, column: int) -> Path:
    return directory / (f"reference{column}.txt" if column else "source.txt")


def _write_columns(rows: Iterable[Row], directory: Path, name: str) -> tuple[CorpusStatistics, int]:
    """Write one file for each column. Returns the statistics and the number of references."""
    files: list[BinaryIO] = []

    def write_and_yield_rows(stack: ExitStack) -> Iterator[Row]:
        for row in rows:
            if not files:
                paths = (_get_column_path(directory, column) for column in range(len(row)))
                files.extend(stack.enter_context(path.open("wb")) for path in paths)
            if len(row) != len(files):
                raise SmartStartError(f"the parts of {name} differ in their numbers of references")
            for file, text in zip(files, row, strict=True):
                file.write(f"{text}\n".encode())
            yield row

    with ExitStack() as stack:
        return CorpusStatistics.from_rows(write_and_yield_rows(stack), name), len(files) - 1


def _read_columns(directory: Path, reference_count: int) -> Iterator[Row]:
    paths = (_get_column_path(directory, column) for column in range(reference_count + 1))
    return zip(*map(read_lines, paths), strict=True)


def _get_corpus(directory: Path) -> Corpus:
    return Corpus(_get_column_path(directory, 0), _get_column_path(directory, 1))


@dataclass(frozen=True)
class _Importer:
    """The cached steps that read one corpus in one direction."""

    name: str
    spec: CorpusSpec
    shards: list[ShardFiles]
    direction: LanguagePair
    max_rows: int | None
    is_test: bool
    cache_directory: Path
    file_digests: list[list[tuple[str, bool]]]
    console: Console

    @property
    def directory(self) -> Path:
        options = get_reader_options(self.spec, self.shards)
        inputs = (self.file_digests, self.direction, self.max_rows, self.is_test)
        key = compute_cache_key(options, *inputs)
        return self.cache_directory / f"{self.name}.{self.direction}-{key}"

    def write_text(self, directory: Path) -> ImportRecord:
        self.console.print(f"Reading {self.name} ({'-'.join(dict.fromkeys(self.direction))})")
        return self._write_selection(self._read_text(), directory)

    def write_tokens(self, directory: Path) -> ImportRecord:
        rows = unescape_rows(self._read_files()) if self.spec.tokenized else self._load_moses_rows()
        return self._write_selection(rows, directory)

    def _read_files(self) -> Iterator[Row]:
        for shard in self.shards:
            rows = read_shard_rows(self.spec, shard, self.direction, self.is_test)
            paths = [shard.source, *shard.targets]
            yield from reject_bpe_rows(rows, paths) if self.spec.tokenized else rows

    def _read_text(self) -> Iterator[Row]:
        rows = self._read_files()
        return detokenize_moses_rows(rows, self.direction) if self.spec.tokenized else rows

    def _load_moses_rows(self) -> Iterator[Row]:
        """Every line before `hold_out`, cached in one step that both sides of the split share."""
        stock_letters = bool(self.spec.hold_out and self.spec.hold_out.stock_letters)
        source, target = (
            Tokenizer("moses", (language,), stock_letters=stock_letters)
            for language in self.direction
        )

        def write_moses_rows(directory: Path) -> int:
            rows = tokenize_rows(self._read_text(), source, target)
            return self._write_rows(rows, directory, "tokenizing")[1]

        options = get_reader_options(self.spec, self.shards) | {"hold_out": stock_letters}
        key = compute_cache_key(options, self.file_digests, self.direction, self.is_test)
        directory = self.cache_directory / f"moses-{key}"
        return _read_columns(directory, get_or_build(directory, int, write_moses_rows))

    def _write_selection(self, rows: Iterable[Row], directory: Path) -> ImportRecord:
        hold_out = self.spec.hold_out and _HoldOutFilter(self.spec.hold_out)
        if hold_out:
            rows = hold_out.select_rows(rows, self._load_moses_rows())
        rows = islice(rows, self.max_rows)
        statistics, reference_count = self._write_rows(rows, directory, "importing")
        return ImportRecord(
            statistics=statistics,
            reference_count=reference_count,
            filtered_count=hold_out.filtered_count if hold_out else 0,
        )

    def _write_rows(
        self, rows: Iterable[Row], directory: Path, action: str
    ) -> tuple[CorpusStatistics, int]:
        with StepProgress(self.console, f"{action} {self.name}", "lines") as progress:
            return _write_columns(progress.track_items(rows), directory, str(self.shards[0].source))


@dataclass
class CorpusCache:
    locator: CorpusLocator
    directory: Path
    _digests_by_path: dict[Path, str] = field(default_factory=dict)
    _records_by_directory: dict[Path, ImportRecord] = field(default_factory=dict)

    def load_corpus(
        self,
        name: str,
        direction: LanguagePair,
        may_import: bool,
        max_pairs: int | None,
        is_test: bool,
        is_training: bool = False,
    ) -> PairCorpus:
        """Without `may_import`, the corpus has to be in the cache already."""
        spec, shards = self.locator.locate_corpus(name, direction, may_import, is_training)
        max_rows = min(filter(None, (spec.first, max_pairs)), default=None)
        digests = [[(self._hash_file(p), is_sgml(p)) for p in shard.paths] for shard in shards]
        console = self.locator.console
        importer = _Importer(
            name, spec, shards, direction, max_rows, is_test, self.directory, digests, console
        )
        directory = importer.directory
        if not (may_import or is_complete(directory)):
            raise MissingCorpusError(f"the corpus {name} has not been read yet")
        record = get_or_build(directory, ImportRecord, importer.write_text)
        self._records_by_directory[directory] = record
        # A separate step, so that imports stored without it keep their keys.
        tokens, tokens_directory = None, directory.with_name(f"{directory.name}.tokens")
        if (spec.tokenized or spec.hold_out) and (may_import or is_complete(tokens_directory)):
            get_or_build(tokens_directory, ImportRecord, importer.write_tokens)
            tokens = _get_corpus(tokens_directory)
        return PairCorpus(name, direction, _get_corpus(directory), record.statistics, tokens)

    def store_rows(
        self, name: str, direction: LanguagePair, directory: Path, rows: Iterable[Row]
    ) -> PairCorpus:
        """The corpus in `directory`. `rows` are consumed only if it is not complete yet."""

        def write_rows(_directory: Path) -> ImportRecord:
            statistics, _ = _write_columns(rows, directory, name)
            return ImportRecord(statistics=statistics, reference_count=1, filtered_count=0)

        record = get_or_build(directory, ImportRecord, write_rows)
        self._records_by_directory[directory] = record
        return PairCorpus(name, direction, _get_corpus(directory), record.statistics)

    def _hash_file(self, path: Path) -> str:
        if path not in self._digests_by_path:
            with StepProgress(self.locator.console, f"hashing {path.name}"):
                self._digests_by_path[path] = pooch.file_hash(str(path))
        return self._digests_by_path[path]

    def get_import_record(self, corpus: PairCorpus) -> ImportRecord:
        return self._records_by_directory[corpus.text.source.parent]

    def read_test_set(self, corpus: PairCorpus) -> EvaluationSet:
        reference_count = self.get_import_record(corpus).reference_count

        def read_sides(files: Corpus) -> tuple[list[str], list[Row]]:
            rows = list(_read_columns(files.source.parent, reference_count))
            return [row[0] for row in rows], [row[1:] for row in rows]

        tokenized_sides = read_sides(corpus.tokens) if corpus.tokens else (None, None)
        return EvaluationSet(
            corpus.name, corpus.direction, *read_sides(corpus.text), *tokenized_sides
        )

    def count_overlap(self, test_set: EvaluationSet, corpus: PairCorpus) -> int:
        """How many of the test set's sources are also sources in `corpus`, ignoring case."""

        def count_matches(_directory: Path) -> int:
            test_sources = [source.casefold() for source in test_set.sources]
            description, total = f"comparing {test_set} with {corpus.name}", corpus.statistics.pairs
            with StepProgress(self.locator.console, description, "pairs", total) as progress:
                pairs = progress.track_items(corpus.text.read_pairs())
                common = set(test_sources).intersection(source.casefold() for source, _ in pairs)
            return sum(source in common for source in test_sources)

        key = compute_cache_key(get_corpus_digests([corpus]), test_set.sources)
        return get_or_build(self.directory / f"overlap-{key}", int, count_matches)
