"""Reading and normalizing UTF-8 lines from a stream, or from a plain or compressed file."""

import bz2
import gzip
import io
import lzma
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import SmartStartError

_BLOCK_BYTES = 2**20
MAX_LINE_BYTES = 2**20
_DECOMPRESSORS: dict[str, tuple[str, Callable[[Path], io.BufferedIOBase]]] = {
    ".gz": ("gzip", gzip.open),
    ".bz2": ("bzip2", bz2.open),
    ".xz": ("xz", lzma.open),
}
COMPRESSION_SUFFIXES = tuple(_DECOMPRESSORS)  # matched in any letter case
_BREAKING_SPACES = re.compile(r"\s{2,}|[^\S\xa0\u202f]")


def collapse_spaces(line: str) -> str:
    """One space for each run of white space, a lone CR, U+2028 and no-break spaces included."""
    return " ".join(line.split())


def collapse_breaking_spaces(line: str) -> str:
    """`collapse_spaces`, but a no-break space that joins two words stays."""
    if "\xa0" not in line and "\u202f" not in line:
        return collapse_spaces(line)
    return _BREAKING_SPACES.sub(" ", line.strip())


def normalize_line(line: str) -> str:
    """NFC, no BOM, and collapsed white space."""
    return collapse_breaking_spaces(unicodedata.normalize("NFC", line.replace("\ufeff", "")))


def read_blocks(stream: io.BufferedIOBase, name: str) -> Iterator[list[str]]:
    """Yield the lines that each read returns: one at a terminal, thousands from a file.

    Only LF ends a line, so that nothing inside one can shift a corpus's alignment.
    """
    lines_read, remainder = 0, b""
    while data := stream.read1(_BLOCK_BYTES):
        data = remainder + data
        first_end = data.find(b"\n")
        if (len(data) if first_end < 0 else first_end) > MAX_LINE_BYTES:
            raise SmartStartError(f"{name}, line {lines_read + 1}: longer than the limit of 1 MiB")
        complete, newline, remainder = data.rpartition(b"\n")
        if newline:
            lines = _decode_lines(complete, name, lines_read)
            lines_read += len(lines)
            yield lines
    if remainder:
        lines = _decode_lines(remainder, name, lines_read)
        if not lines_read and "\r" in lines[0].strip():
            raise SmartStartError(f"{name}, line 1: lines end in CR alone; save with LF or CRLF")
        yield lines


def _decode_lines(data: bytes, name: str, lines_before: int) -> list[str]:
    try:
        text = data.decode("utf-8")
        error_offset = data.find(b"\0")  # valid UTF-8, but found only in UTF-16 and binary files
    except UnicodeDecodeError as error:
        error_offset = error.start
    if error_offset >= 0:
        line = lines_before + data.count(b"\n", 0, error_offset) + 1
        byte = data[error_offset]
        advice = "save it as UTF-8" if byte else "it is UTF-16, or has a stray NUL to remove"
        raise SmartStartError(f"{name}, line {line}: not UTF-8 text (byte 0x{byte:02x}); {advice}")
    return text.split("\n")


def strip_compression_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(COMPRESSION_SUFFIXES) else name


def get_format_suffix(path: Path) -> str:
    """`.csv` for `corpus.CSV.gz`."""
    return Path(strip_compression_suffix(path.name)).suffix.lower()


@contextmanager
def open_decompressed(path: Path) -> Iterator[io.BufferedIOBase]:
    """Open a file for binary reading, with the decompressor that its suffix selects."""
    format_name, open_file = _DECOMPRESSORS.get(path.suffix.lower(), (None, None))
    try:
        with open_file(path) if open_file else path.open("rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        # gzip and bz2 report corrupt data as an OSError without errno.
        if not format_name or getattr(error, "errno", None):
            raise
        raise SmartStartError(f"{path}: not a whole {format_name} file ({error})") from None


def read_raw_lines(path: Path) -> Iterator[str]:
    """The lines of a plain or compressed file."""
    with open_decompressed(path) as stream:
        for block in read_blocks(stream, str(path)):
            yield from block


def read_lines(path: Path) -> Iterator[str]:
    return map(normalize_line, read_raw_lines(path))
