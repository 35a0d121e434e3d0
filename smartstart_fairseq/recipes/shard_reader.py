"""Selecting the reader for a shard of a recipe's corpus."""

from collections.abc import Iterator

from ..data.language_pairs import LanguagePair
from ..errors import SmartStartError
from ..text.corpus_formats import read_alt_rows, read_iwslt_rows
from ..text.line_reader import get_format_suffix
from ..text.parallel_corpus import Row, read_aligned_rows
from ..text.sgml import is_sgml, read_sgml_rows
from ..text.tables import detect_table
from ..text.tmx import read_tmx_rows
from .corpus_locator import ShardFiles
from .schema import CorpusSpec

_TABLE_OPTIONS = {"columns", "separator", "header", "quoted"}
_READER_OPTIONS = {*_TABLE_OPTIONS, "format", "tokenized", "hold_out"}
_FORMATS_BY_SUFFIX = {".csv": "table", ".tsv": "table", ".tmx": "tmx"}


def _detect_format(spec: CorpusSpec, shard: ShardFiles) -> str:
    """Without `format`, one file for both languages is read according to its suffix."""
    if spec.format != "lines" or shard.source not in shard.targets:
        return spec.format
    suffix = get_format_suffix(shard.source)
    return "table" if spec.columns else _FORMATS_BY_SUFFIX.get(suffix, "lines")


def get_reader_options(spec: CorpusSpec, shards: list[ShardFiles]) -> dict[str, object]:
    """The options in an import's cache key. Stored keys depend on these exact values."""
    options = spec.model_dump(include=_READER_OPTIONS, exclude_none=True)
    formats = {_detect_format(spec, shard) for shard in shards}
    if formats != {spec.format} or (spec.format == "table" and not spec.columns):
        return options | {"suffixes": [get_format_suffix(shard.source) for shard in shards]}
    return {"separator": "\t", "header": False} | options


def read_shard_rows(
    spec: CorpusSpec, shard: ShardFiles, direction: LanguagePair, is_test: bool
) -> Iterator[Row]:
    source, targets, file_format = shard.source, shard.targets, _detect_format(spec, shard)
    if file_format == "table":
        table = detect_table(source, direction, **spec.model_dump(include=_TABLE_OPTIONS))
        # A recipe reads one corpus in both directions, so positions cannot identify languages.
        if not table.layout.is_by_language:
            raise SmartStartError(
                f"{source} has no header that names {' and '.join(direction)}: add one, or list "
                f"its languages in the recipe, as in `columns: [{', '.join(direction)}]`"
            )
        return (row for _, row in table.read_numbered_rows())
    if file_format == "tmx":
        return read_tmx_rows(source, direction)
    if spec.columns:
        raise SmartStartError(f"{source} is not the file of both languages, as `columns` requires")
    if spec.format == "iwslt":
        return read_iwslt_rows(source, targets[0], direction)
    if shard.articles:
        return read_alt_rows(source, targets[0], shard.articles)
    if len({is_sgml(path) for path in (source, *targets)}) > 1:
        names = ", ".join(path.name for path in (source, *targets))
        raise SmartStartError(
            f"{source.parent} mixes markup and plain text ({names}): keep one kind"
        )
    if is_sgml(source):
        return read_sgml_rows(source, targets, direction)
    if source in targets and direction.source != direction.target:
        raise SmartStartError(f"{source} is named for both languages: put {{lang}} in its name")
    return read_aligned_rows([source, *targets], strict=not is_test)
