"""Corpora of which one side is another system's output: distillation and back-translation."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..data.language_pairs import LanguagePair
from ..inference.translator import Translator
from ..storage.cache import compute_cache_key, get_or_build, is_complete
from ..text.parallel_corpus import Row
from ..text.process_pool import split_into_batches
from ..training.corpora import PairCorpus
from ..training.job import Job
from ..training.progress import StepProgress
from .corpus_import import CorpusCache
from .corpus_locator import MissingCorpusError
from .schema import CorpusSpec

_CHUNK_LINES = 10_000  # an interruption loses at most this many translations


class UndecodedCorpusError(MissingCorpusError):
    """A corpus's teacher has not translated it yet."""


@dataclass(frozen=True)
class TeacherCorpus:
    spec: CorpusSpec
    direction: LanguagePair  # the student's
    inputs: PairCorpus  # its sources are what the teacher translates
    teacher: Job
    cache: CorpusCache

    @property
    def directory(self) -> Path:
        digest, tag = self.inputs.statistics.digest, self.spec.back_translated_by and self.spec.tag
        key = compute_cache_key(self.teacher.model_key, digest, self.inputs.direction, tag)
        return self.cache.directory / f"{self.inputs.name}.{self.direction}-{key}"

    def load_corpus(self) -> PairCorpus:
        if not is_complete(self.directory):
            raise UndecodedCorpusError(f"{self.spec.teacher} has not translated {self.inputs.name}")
        return self.cache.store_rows(self.inputs.name, self.direction, self.directory, iter(()))

    def decode_corpus(self, model_directory: Path) -> None:
        """Translate it with the teacher's model, from the last chunk that was finished."""
        chunk_directory = self.directory.with_name(f"{self.directory.name}.chunks")
        rows = self._generate_rows(model_directory, chunk_directory)
        self.cache.store_rows(self.inputs.name, self.direction, self.directory, rows)
        shutil.rmtree(chunk_directory, ignore_errors=True)

    def _generate_rows(self, model_directory: Path, chunk_directory: Path) -> Iterator[Row]:
        direction = self.spec.get_teacher_direction(self.direction)
        console, description = self.teacher.console, f"{self.inputs.name} ({direction})"
        console.print(f"Translating {description} with {self.spec.teacher}")
        translator = Translator.load(model_directory, device=self.teacher.settings.device)
        chunk_directory.mkdir(exist_ok=True)
        with StepProgress(console, description, "lines", self.inputs.statistics.pairs) as progress:
            lines = (line for line, _ in progress.track_items(self.inputs.text.read_pairs()))
            for index, chunk in enumerate(split_into_batches(lines, _CHUNK_LINES)):
                translate_chunk = partial(self._translate_chunk, translator, chunk)
                outputs = get_or_build(chunk_directory / str(index), list[str], translate_chunk)
                yield from map(self._build_row, chunk, outputs)

    def _translate_chunk(self, translator: Translator, lines: list[str], _: Path) -> list[str]:
        language = self.spec.get_teacher_direction(self.direction).target
        return [
            entry.text for entry in translator.translate_in_detail(lines, language, split=False)
        ]

    def _build_row(self, line: str, output: str) -> Row:
        if self.spec.distilled_by:
            return line, output
        return (f"{self.spec.tag} {output}" if self.spec.tag and output else output), line
