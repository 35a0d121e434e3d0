"""Resolving the corpus arguments of `smartstart train`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from ..config.text_config import LANGUAGE_PATTERN
from ..data.language_pairs import LanguagePair
from ..errors import SmartStartError
from ..text.language_labels import MissingLanguageError
from ..text.line_reader import get_format_suffix
from ..text.parallel_corpus import Corpus, DerivedCorpus, find_file
from ..text.tables import detect_table
from ..text.tmx import read_numbered_tmx_rows
from .corpora import PairCorpus, TrainingCorpora
from .validation_split import hold_out_validation

_SINGLE_FILE_SUFFIXES = (".tsv", ".csv", ".tmx")


def find_training_corpora(
    sources: Sequence[str],
    targets: Sequence[str],
    train: Sequence[str],
    valid: Sequence[str],
    in_domain: Sequence[str] = (),
) -> TrainingCorpora:
    """Each corpus gives every direction from a source to a target whose two languages it has.

    A corpus is a prefix, a table or a TMX file. If `valid` is empty, a split is held out.
    """
    for language in (*sources, *targets):
        if not re.fullmatch(LANGUAGE_PATTERN, language):
            raise SmartStartError(f"{language!r} is not a language code such as de or pt-BR")
    pairs = dict.fromkeys(product(sources, targets))
    directions = [LanguagePair(source, target) for source, target in pairs if source != target]
    if not directions:
        raise SmartStartError(f"--source and --target are both {sources[0]}")
    notes: list[str] = []
    general, in_domain_corpora = (
        _find_corpora(names, directions, notes) for names in (train, in_domain)
    )
    trained_directions = list(
        dict.fromkeys(corpus.direction for corpus in general + in_domain_corpora)
    )
    for column, languages in enumerate((sources, targets)):
        for language in set(languages) - {direction[column] for direction in trained_directions}:
            if isinstance(general[0].text, DerivedCorpus):
                raise SmartStartError(
                    f"neither {train[0]} nor another corpus has pairs with {language}"
                )
            raise SmartStartError(f"no such file, or none to pair it with: {train[0]}.{language}")
    corpora = TrainingCorpora(
        general, _find_corpora(valid, trained_directions, notes), in_domain_corpora
    )
    corpora = replace(corpora, notes=list(dict.fromkeys(notes)))
    return corpora if valid else hold_out_validation(corpora)


def _find_corpora(
    names: Sequence[str], directions: list[LanguagePair], notes: list[str]
) -> list[PairCorpus]:
    """Appends the messages for the user to `notes`."""
    corpora = []
    for name in dict.fromkeys(names):
        available = [d for d in directions if all(find_file(f"{name}.{code}") for code in d)]
        if not available and (path := _find_single_file(name)):
            corpora += _read_single_file(name, path, directions, notes)
            continue
        for direction in available or directions[:1]:  # the error then names the missing file
            text = Corpus.from_prefix(name, *direction)
            corpora.append(PairCorpus(name, direction, text, text.compute_statistics()))
    return corpora


def _find_single_file(name: str) -> Path | None:
    """None if `name` can only be a prefix."""
    path = Path(name)
    if get_format_suffix(path) in _SINGLE_FILE_SUFFIXES:
        if existing_path := path if path.is_file() else find_file(name):
            return existing_path
        raise SmartStartError(f"no such file: {name}")
    if path.is_file():
        raise SmartStartError(
            f"{name}: expected a file named {', '.join(_SINGLE_FILE_SUFFIXES)}, "
            "or the PREFIX of two files PREFIX.LANG"
        )
    return None


def _read_single_file(
    name: str, path: Path, directions: list[LanguagePair], notes: list[str]
) -> list[PairCorpus]:
    corpora, errors = [], []
    for direction in directions:
        try:
            if get_format_suffix(path) == ".tmx":
                text = DerivedCorpus(path, path, partial(read_numbered_tmx_rows, path, direction))
            else:
                table = detect_table(path, direction)
                if len(directions) > 1 and not table.layout.is_by_language:
                    raise MissingLanguageError(
                        f"{path}: with several directions, a table needs a header that names "
                        f"its languages, such as {' and '.join(direction)}"
                    )
                text = DerivedCorpus(path, path, table.read_numbered_rows)
                notes += table.describe_assumptions()
            if not any(text.read_pairs()):
                raise MissingLanguageError(f"no sentence pair in {path} for {direction}")
            corpora.append(PairCorpus(name, direction, text, text.compute_statistics()))
        except MissingLanguageError as error:
            errors.append(error)
    if not corpora:
        raise errors[0]
    return corpora
