"""`Translator`, the Python API."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from numbers import Integral
from pathlib import Path
from typing import Any

from .. import limits
from ..config.devices import Device, Precision
from ..errors import SmartStartError
from ..search.decoding_config import DecodingConfig
from ..search.hypothesis import Hypothesis
from ..search.sampling import Sampling
from ..storage.model_directory import Manifest
from .documents import DocumentLine
from .glossary import Glossary, GlossarySource
from .pipeline import TranslationPipeline
from .postprocessing import Translation
from .preprocessing import (
    PerLinePhrases,
    PerLineText,
    broadcast_constraints,
    to_string_list,
)
from .review_flags import TRUNCATION_WARNING


@lru_cache(1)  # a process pool unpickles the translator again for every task
def _unpickle_translator(
    directories: tuple[Path, ...],
    digests: tuple[str, ...],
    manifest_json: str,
    device: Device,
    precision: Precision,
) -> "Translator":
    for directory, digest in zip(directories, digests, strict=True):
        if Manifest.from_directory(directory).config_digest != digest:
            raise SmartStartError(f"{directory} no longer holds the model that was pickled")
    return Translator(directories, Manifest.model_validate_json(manifest_json), device, precision)


def _enable_sampling(manifest: Manifest, temperature: float, top_p: float) -> DecodingConfig:
    if manifest.is_exported:
        raise SmartStartError("an export cannot sample: use the model it was made from")
    limits.TEMPERATURE.check_value("temperature", temperature)
    limits.SHARE.check_value("top_p", top_p)
    sampling = Sampling(top_p=top_p) if top_p < 1 else Sampling()
    return replace(manifest.decoding, beam=1, temperature=temperature, sampling=sampling)


def _check_beam_size(parameter_name: str, value: int) -> int:
    if not isinstance(value, Integral):
        raise SmartStartError(f"{parameter_name} must be an integer, not {value!r}")
    limits.BEAM.check_value(parameter_name, value)
    return int(value)


class Translator:
    """Translates raw text. Create one with `Translator.load`.

    It can be shared between threads, whose calls are serialized, and it can be pickled.
    Invalid input raises `SmartStartError`, and an argument of the wrong type raises `TypeError`.
    """

    def __init__(
        self,
        directories: Sequence[Path],
        manifest: Manifest,
        device: Device | None,
        precision: Precision | None,
    ) -> None:
        self._pipeline = TranslationPipeline(directories, manifest, device, precision)
        other_digests = (Manifest.from_directory(path).config_digest for path in directories[1:])
        self._digests = (manifest.config_digest, *other_digests)
        self._text, self._beam = manifest.text, manifest.decoding.beam

    @classmethod
    def load(
        cls,
        model_dir: str | os.PathLike[str],
        *other_model_dirs: str | os.PathLike[str],
        beam: int | None = None,
        device: Device | None = None,
        precision: Precision | None = None,
        beam_threshold: float = math.inf,
        length_penalty: float | None = None,
        sampling: bool = False,
        temperature: float = 1.0,
        top_p: float = 1.0,
        cuda_graphs: bool = False,
    ) -> "Translator":
        """Load a model directory or an export.

        Args:
            model_dir: The directory that `smartstart train` or `smartstart export` wrote.
            other_model_dirs: More models with the same vocabulary, which form an ensemble with it.
            beam: The beam size, from 1 to 256. The default is the model's own.
            device: "cpu" or "cuda". The default is a GPU if there is one.
            precision: "fp32", "fp16", "bf16" or "int8". The default is the fastest safe one.
            beam_threshold: A hypothesis that trails the best by this many nats is dropped.
                The default keeps the whole beam.
            length_penalty: From 0 to 10; higher favors longer output. The default is the model's.
            sampling: Whether to draw translations at random, from torch's generator.
            temperature: Under `sampling`, the logits are divided by it.
            top_p: Under `sampling`, only the likeliest tokens with this much probability are drawn.
            cuda_graphs: Whether a GPU replays the steps of a beam search as CUDA graphs.
        """
        manifest = Manifest.from_directory(Path(model_dir))
        if sampling:
            manifest.decoding = _enable_sampling(manifest, temperature, top_p)
        elif (temperature, top_p) != (1, 1):
            raise SmartStartError("temperature and top_p need sampling")
        if length_penalty is not None:
            limits.LENGTH_PENALTY.check_value("length_penalty", length_penalty)
            manifest.decoding = replace(manifest.decoding, length_penalty=length_penalty)
        if beam is not None:
            manifest.decoding = replace(manifest.decoding, beam=_check_beam_size("beam", beam))
        limits.BEAM_THRESHOLD.check_value("beam_threshold", beam_threshold)
        manifest.decoding = replace(
            manifest.decoding, beam_threshold=beam_threshold, cuda_graphs=cuda_graphs
        )
        return cls([*map(Path, (model_dir, *other_model_dirs))], manifest, device, precision)

    @property
    def targets(self) -> list[str]:
        """The model's target languages."""
        return list(self._text.targets)

    def translate(
        self,
        lines: Iterable[str],
        to: str | None = None,
        *,
        start_with: PerLinePhrases = None,
        beginning: PerLineText = None,
        ending: PerLineText = None,
        glossary: GlossarySource | None = None,
        split: bool = True,
    ) -> list[str]:
        """Translate each line of a document.

        Each constraint is one string for all lines, or a list with an entry or None for each line.

        Args:
            lines: The source lines.
            to: The target language. It is required if the model has several.
            start_with: Phrases that must appear in the translation. A line's entry may be a list.
            beginning: The text that the translation begins with.
            ending: The text that the translation ends with.
            glossary: Source terms and their required translations, as a `Glossary`, a mapping, or
                the path of a CSV or TSV file.
            split: Whether to split lines into sentences, and to protect their spacing, numbers,
                URLs, tags and placeholders. With False, each line is one segment, as in a test set.

        Returns:
            One translation for each line, in order. That of a blank line is empty. A translation
            that was cut off at the length limit is also logged as a warning.
        """
        document = self._parse_lines(lines, to, start_with, beginning, ending, glossary, split)
        translations = self._pipeline.translate_document(document, to)
        for index, translation in enumerate(translations):
            if "truncated" in translation.flags:
                logging.getLogger(__name__).warning("line %d: %s", index + 1, TRUNCATION_WARNING)
        return [translation.text for translation in translations]

    def translate_in_detail(
        self,
        lines: Iterable[str],
        to: str | None = None,
        *,
        start_with: PerLinePhrases = None,
        beginning: PerLineText = None,
        ending: PerLineText = None,
        glossary: GlossarySource | None = None,
        split: bool = True,
    ) -> list[Translation]:
        """Like `translate`, but return each text with its score, start and review flags."""
        document = self._parse_lines(lines, to, start_with, beginning, ending, glossary, split)
        return self._pipeline.translate_document(document, to)

    def translate_tokenized(self, lines: Sequence[str], to: str) -> list[Translation]:
        """`translate_in_detail` for a recipe's test set that is Moses tokens already."""
        tokenizer = replace(self._text.build_source_tokenizer(), name="none")
        return self._pipeline.translate_document(
            self._parse_lines(lines, to, split=False), to, tokenizer
        )

    def alternatives(
        self,
        lines: Iterable[str],
        count: int,
        to: str | None = None,
        *,
        start_with: PerLinePhrases = None,
        beginning: PerLineText = None,
        ending: PerLineText = None,
        glossary: GlossarySource | None = None,
        split: bool = True,
    ) -> list[list[Translation]]:
        """Find several translations of each line. The other arguments are those of `translate`.

        Args:
            count: The number of translations for each line, from 1 to 256.

        Returns:
            For each line, up to `count` translations with distinct texts, best first.
        """
        count = _check_beam_size("the number of alternatives", count)
        self._pipeline.require_torch_engine("list alternatives")
        document = self._parse_lines(lines, to, start_with, beginning, ending, glossary, split)
        results: list[list[Translation]] = [[] for _ in document]
        pending, beam = list(range(len(document))), max(self._beam, count)
        while pending:  # different subwords can give the same text, which needs a wider beam
            nbest_lists = self._pipeline.decode_lines(
                [document[i] for i in pending], to, beam, beam
            )
            for index, nbest in zip(pending, nbest_lists, strict=True):
                by_text = {translation.text: translation for translation in reversed(nbest)}
                results[index] = [entry for entry in nbest if by_text[entry.text] is entry][:count]
            if beam == limits.MAX_BEAM:
                break
            pending = [i for i in pending if results[i][0].start and len(results[i]) < count]
            beam = min(2 * beam, limits.MAX_BEAM)
        return results

    def score(
        self, lines: Iterable[str], translations: Iterable[str], to: str | None = None
    ) -> list[float]:
        """Score existing translations.

        Args:
            lines: The source lines.
            translations: One translation for each line.
            to: The target language. It is required if the model has several.

        Returns:
            Each translation's mean log-probability over all its rotations, normalized like
            `Translation.score`. It is NaN where the line or the translation is blank.
        """
        lines, translations = to_string_list(lines), to_string_list(translations, "translations")
        return self._pipeline.score_lines(lines, translations, to)

    def under_length_penalties(
        self, lines: Iterable[str], penalties: Sequence[float], to: str | None = None
    ) -> list[list[str]]:
        """Translate segments under several length penalties, at the cost of one search.

        Returns:
            For each penalty, the list that `translate` would return under it with `split=False`
            and the whole beam.
        """
        self._pipeline.require_torch_engine("try other length penalties")
        inputs = self._pipeline.encode_lines(self._parse_lines(lines, to, split=False), to)
        searched = list(
            zip(inputs, self._pipeline.search_inputs(inputs, self._beam, self._beam), strict=True)
        )
        postprocessor = self._pipeline.build_postprocessor(to)

        def select_best(nbest: list[Hypothesis], penalty: float) -> Hypothesis:
            return max(nbest, key=lambda hypothesis: hypothesis.compute_score(penalty))

        return [
            [
                postprocessor.build_text([select_best(n, penalty) for n in nbest_lists], line.spans)
                for line, nbest_lists in searched
            ]
            for penalty in penalties
        ]

    def load_glossary(self, glossary: GlossarySource, to: str | None = None) -> Glossary:
        """Read or index a glossary once, for use in several calls.

        Args:
            glossary: A mapping from source terms to translations, or a CSV or TSV file's path.
            to: The target language. It is required if the model has several.
        """
        if isinstance(glossary, Glossary):
            return glossary
        if isinstance(glossary, str | os.PathLike):
            return Glossary.from_file(glossary, self._text.sources, self.resolve_target(to))
        return Glossary(glossary)

    def resolve_target(self, to: str | None, parameter_name: str = "`to`") -> str:
        """The target language that `to` selects. None selects a bilingual model's only one."""
        return self._pipeline.resolve_target(to, parameter_name)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy loads the model directory again."""
        pipeline, manifest_json = self._pipeline, self._pipeline.manifest.model_dump_json()
        arguments = (
            pipeline.directories,
            self._digests,
            manifest_json,
            pipeline.device,
            pipeline.precision,
        )
        return _unpickle_translator, arguments

    def _parse_lines(
        self,
        lines: Iterable[str],
        to: str | None,
        start_with: PerLinePhrases = None,
        beginning: PerLineText = None,
        ending: PerLineText = None,
        glossary: GlossarySource | None = None,
        split: bool = True,
    ) -> list[DocumentLine]:
        if beginning is not None or ending is not None:
            self._pipeline.require_constraint_support("ends")
        if start_with is not None or (glossary is not None and not split):
            self._pipeline.require_constraint_support("phrase")
        lines = to_string_list(lines)
        constraints = broadcast_constraints(lines, start_with, beginning, ending)
        glossary = None if glossary is None else self.load_glossary(glossary, to)
        return self._pipeline.parse_lines(lines, to, constraints, glossary, split)
