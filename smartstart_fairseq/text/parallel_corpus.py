"""A parallel corpus in line-aligned files."""

import glob
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat, zip_longest
from pathlib import Path

from ..errors import SmartStartError
from .line_reader import COMPRESSION_SUFFIXES, read_lines, strip_compression_suffix

Row = tuple[str, ...]  # a source, then each of its references
NumberedRow = tuple[int, Row]  # with the line of the file on which it starts


@dataclass(frozen=True)
class CorpusStatistics:
    """Run directories store these fields by name."""

    lines: int
    pairs: int  # lines with a source and a first reference
    one_sided: int  # lines with only one of the two
    first_one_sided: int | None  # the line number of the first of those
    digest: str  # of the normalized pairs, so it does not depend on the file format

    @classmethod
    def from_rows(cls, rows: Iterable[Row], name: str) -> "CorpusStatistics":
        return cls.from_numbered_rows(enumerate(rows, 1), name)

    @classmethod
    def from_numbered_rows(cls, rows: Iterable[NumberedRow], name: str) -> "CorpusStatistics":
        """Raises SmartStartError, with `name`, if no row has text on both sides."""
        digest, first_one_sided = hashlib.sha256(), None
        line_number = pair_count = one_sided_count = 0
        for line_number, row in rows:
            if row[0] and row[1]:
                pair_count += 1
                text = f"{row[0]}\n{row[1]}\n".replace("\xa0", " ").replace("\u202f", " ")
                digest.update(text.encode())
            elif row[0] or row[1]:
                one_sided_count += 1
                first_one_sided = first_one_sided or line_number
        if not pair_count:
            raise SmartStartError(f"no sentence pair in {name}")
        return cls(line_number, pair_count, one_sided_count, first_one_sided, digest.hexdigest())


@dataclass(frozen=True)
class Corpus:
    source: Path
    target: Path

    @classmethod
    def from_prefix(
        cls, prefix: str | Path, source_language: str, target_language: str
    ) -> "Corpus":
        paths = []
        for name in (f"{prefix}.{source_language}", f"{prefix}.{target_language}"):
            if (path := find_file(name)) is None:
                suffixes = ", ".join(COMPRESSION_SUFFIXES)
                raise SmartStartError(f"no such file: {name} (nor with {suffixes})")
            paths.append(path)
        return cls(*paths)

    def read_pairs(self) -> Iterator[tuple[str, str]]:
        """The pairs that have text on both sides."""
        for source, target in zip(read_lines(self.source), read_lines(self.target), strict=False):
            if source and target:
                yield source, target

    def compute_statistics(self) -> CorpusStatistics:
        """Read both files. Raises SmartStartError if they are misaligned or have no pair."""
        rows = read_aligned_rows([self.source, self.target], strict=True)
        return CorpusStatistics.from_rows(rows, f"{self.source} and {self.target}")


@dataclass(frozen=True)
class DerivedCorpus(Corpus):
    """Rows that a function reads from the files: a table, a TMX file, or a subset of a corpus."""

    read_rows: Callable[[], Iterable[NumberedRow]]

    def read_pairs(self) -> Iterator[tuple[str, str]]:
        return ((row[0], row[1]) for _, row in self.read_rows() if row[0] and row[1])

    def compute_statistics(self) -> CorpusStatistics:
        return CorpusStatistics.from_numbered_rows(self.read_rows(), str(self.source))


def find_file(name: str) -> Path | None:
    """The file of this name, plain or with a compression suffix."""
    plain = Path(name)
    siblings = sorted(plain.parent.glob(f"{glob.escape(plain.name)}.*"))
    compressed = [path for path in siblings if strip_compression_suffix(path.name) == plain.name]
    paths = [path for path in (plain, *compressed) if path.is_file()]
    if len(paths) > 1:
        raise SmartStartError(f"both {paths[0]} and {paths[1]} exist: move the one not to be used")
    return paths[0] if paths else None


def read_aligned_rows(paths: Sequence[Path], strict: bool) -> Iterator[Row]:
    """The files' lines side by side, without trailing blank rows.

    With `strict`, every file must end with text on the same line, since a trailing blank line
    could hide a lost one. Test sets are read without it, since a reference may be empty.
    """
    line_counts, last_text_lines, pending_blank_count = [0] * len(paths), [0] * len(paths), 0
    for number, row in enumerate(zip_longest(*map(read_lines, paths)), 1):
        for column, line in enumerate(row):
            line_counts[column] += line is not None
            last_text_lines[column] = number if line else last_text_lines[column]
        if not any(row):
            pending_blank_count += 1
        elif None not in row:
            yield from repeat(("",) * len(paths), pending_blank_count)
            yield row
            pending_blank_count = 0
    counts = (
        last_text_lines if strict else [min(length, max(last_text_lines)) for length in line_counts]
    )
    for path, count in zip(paths, counts, strict=True):
        if count != counts[0]:
            raise SmartStartError(
                f"unequal line counts: {paths[0]} has {counts[0]:,} and {path} has {count:,}"
            )
