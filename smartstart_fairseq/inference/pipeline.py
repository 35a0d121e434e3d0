"""A loaded model, and the steps from lines of text to translations."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, chain, islice, pairwise
from pathlib import Path
from typing import TypeVar

import torch

from ..config.devices import (
    Device,
    Precision,
    select_decoding_precision,
    select_device,
    select_training_precision,
)
from ..data.language_pairs import check_target_language
from ..errors import SmartStartError
from ..generation.constraints import (
    CONSTRAINT_DESCRIPTIONS,
    ConstraintKind,
    check_constraint_support,
)
from ..search.forced_scoring import ROWS_PER_PASS
from ..search.hypothesis import Hypothesis
from ..storage.model_directory import Manifest
from ..text.segmenters import is_unspaced_language
from ..text.tokenizer import Tokenizer
from .ctranslate2_engine import CTranslate2Engine
from .documents import DocumentLine, LineParser, join_translations
from .engine import Engine
from .ensemble_members import check_ensemble_members
from .glossary import Glossary
from .masking import SentenceMasker
from .postprocessing import OutputPostprocessor, Translation
from .preprocessing import (
    InputPreprocessor,
    LineConstraints,
    SearchRequest,
    TextEncoder,
    TokenPair,
    TranslatorInput,
)
from .review_flags import generate_review_flags
from .tag_placement import WordScorer
from .torch_engine import TorchEngine
from .word_scoring import WordQuery, run_with_batched_scores

InputT = TypeVar("InputT")
OutputT = TypeVar("OutputT")

_MAX_BATCH_ELEMENTS = {"cpu": 2**22, "cuda": 2**25}  # tokens * rows per sentence * model width
_IMPORTING_PID = os.getpid()


def _disable_threads_after_fork() -> None:
    """OpenMP's threads do not survive a fork, and a child that waits for them deadlocks."""
    if os.getpid() != _IMPORTING_PID:
        torch.set_num_threads(1)


class TranslationPipeline:
    """Its methods may be called from several threads, and after a fork."""

    def __init__(
        self,
        directories: Sequence[Path],
        manifest: Manifest,
        device: Device | None,
        precision: Precision | None,
    ) -> None:
        """`directories` are an ensemble's members, and `manifest` is the first one's."""
        self.device = select_device(device, allow_fallback=True)
        self.precision = select_decoding_precision(
            precision, self.device, manifest.model, manifest.is_exported
        )
        self._fallback_precision = precision or select_training_precision(None, self.device)
        manifest.check_files(directories[0])
        check_ensemble_members(directories)
        self.directories, self.manifest = tuple(path.resolve() for path in directories), manifest
        self._text, self._beam = manifest.text, manifest.decoding.beam
        # Under sampling, `beam` counts samples, and a request with phrases keeps the model's beam.
        stored = Manifest.from_directory(directories[0]) if manifest.decoding.sampling else None
        self._min_phrase_beam = stored.decoding.beam if stored else 1
        subword_models = self._text.load_subword_models(directories[0])
        self._source_subwords, self._target_subwords = subword_models
        self._batch_tokens = _MAX_BATCH_ELEMENTS[self.device] // manifest.model.width
        _disable_threads_after_fork()
        self._engine = self._load_engine(directories)
        self._pid, self._lock = os.getpid(), threading.Lock()
        self._maskers: dict[str, SentenceMasker] = {}  # by target language

    def resolve_target(self, to: str | None, parameter_name: str = "`to`") -> str:
        """The target language that `to` selects. None selects a bilingual model's only one."""
        default = None if self._text.tags else self._text.targets[0]
        return check_target_language(
            default if to is None else to, self._text.targets, parameter_name
        )

    def _load_engine(self, directories: Sequence[Path]) -> Engine:
        if self.manifest.is_exported:
            return CTranslate2Engine(directories[0], self.manifest, self.device, self.precision)
        precisions = self.precision, self._fallback_precision
        engine = TorchEngine(directories, self.manifest, self.device, *precisions)
        self.precision = engine.precision
        return engine

    def _get_lock(self) -> threading.Lock:
        """It guards the caches of subword-nmt and of fairseq's modules. A fork gets a new one."""
        if self._pid != os.getpid():
            if self.device == "cuda":
                raise SmartStartError("CUDA does not survive a fork: use the spawn start method")
            _disable_threads_after_fork()
            if self.manifest.is_exported:
                self._engine = self._load_engine(self.directories)  # its threads are gone
            self._pid, self._lock = os.getpid(), threading.Lock()
        return self._lock

    def require_torch_engine(self, purpose: str) -> TorchEngine:
        if not isinstance(self._engine, TorchEngine):
            raise SmartStartError(f"an export cannot {purpose}: use the model it was made from")
        return self._engine

    def require_constraint_support(self, kind: ConstraintKind) -> TorchEngine:
        check_constraint_support(self._engine.task.layout, kind)
        return self.require_torch_engine(CONSTRAINT_DESCRIPTIONS[kind])

    def _build_source_encoder(self, tokenizer: Tokenizer | None = None) -> TextEncoder:
        return TextEncoder(tokenizer or self._text.build_source_tokenizer(), self._source_subwords)

    def _build_target_encoder(self, to: str | None) -> TextEncoder:
        tokenizer = self._text.build_target_tokenizer(self.resolve_target(to))
        return TextEncoder(tokenizer, self._target_subwords)

    def _build_preprocessor(
        self, to: str | None, source_tokenizer: Tokenizer | None = None
    ) -> InputPreprocessor:
        source, target = (
            self._build_source_encoder(source_tokenizer),
            self._build_target_encoder(to),
        )
        tag_id = self._engine.task.get_tag_id(self.resolve_target(to))
        return InputPreprocessor(source, target, tag_id, self._text.max_length)

    def build_postprocessor(self, to: str | None) -> OutputPostprocessor:
        return OutputPostprocessor(*self._build_target_encoder(to))

    def parse_lines(
        self,
        lines: list[str],
        to: str | None,
        constraints: list[LineConstraints],
        glossary: Glossary | None,
        split: bool,
    ) -> list[DocumentLine]:
        language = self.resolve_target(to)
        if language not in self._maskers:
            source, target = self._build_source_encoder(), self._build_target_encoder(to)
            self._maskers[language] = SentenceMasker(source, target, self.manifest, language)
        parser = LineParser(
            self._maskers[language],
            self._text.sources[0],
            glossary,
            split,
            can_require_phrases=isinstance(self._engine, TorchEngine),
            starts_at_phrase=self._engine.task.layout.starts_at_phrase,
        )
        with self._get_lock():
            return list(map(parser.parse_line, range(len(lines)), lines, constraints))

    def encode_lines(
        self, lines: list[DocumentLine], to: str | None, tokenizer: Tokenizer | None = None
    ) -> list[TranslatorInput]:
        """One input for each sentence of each line."""
        segments = [segment for line in lines for segment in line.segments]
        with self._get_lock():
            return self._build_preprocessor(to, tokenizer).encode_segments(segments)

    def translate_document(
        self, lines: list[DocumentLine], to: str | None, tokenizer: Tokenizer | None = None
    ) -> list[Translation]:
        return [nbest[0] for nbest in self.decode_lines(lines, to, self._beam, 1, tokenizer)]

    def decode_lines(
        self,
        lines: list[DocumentLine],
        to: str | None,
        beam: int,
        nbest_size: int,
        tokenizer: Tokenizer | None = None,
    ) -> list[list[Translation]]:
        """For each line, the translation of its sentences' best hypotheses, the second best, ..."""
        inputs, postprocessor = (
            self.encode_lines(lines, to, tokenizer),
            self.build_postprocessor(to),
        )
        searched = zip(inputs, self.search_inputs(inputs, beam, nbest_size), strict=True)
        separator = "" if is_unspaced_language(self.resolve_target(to)) else " "

        def build_translation(
            entry: TranslatorInput, nbest_lists: list[list[Hypothesis]], rank: int
        ) -> Translation:
            hypotheses = [nbest[min(rank, len(nbest) - 1)] for nbest in nbest_lists]
            pairs = zip(entry.requests, hypotheses, strict=True)
            flags = (
                flag for request, best in pairs for flag in generate_review_flags(*request, best)
            )
            return postprocessor.build_translation(
                hypotheses, entry.spans, tuple(dict.fromkeys(flags))
            )

        def join_line(
            line: DocumentLine, ranked: list[list[Translation]], score_words: WordScorer | None
        ) -> list[Translation]:
            return [join_translations(line, entries, separator, score_words) for entries in ranked]

        join_fns = []
        for line in lines:
            sentences = list(islice(searched, len(line.segments)))
            rank_count = max((len(nbest) for _, lists in sentences for nbest in lists), default=1)
            ranked = [
                [build_translation(*s, rank) for s in sentences] for rank in range(rank_count)
            ]
            join_fns.append(partial(join_line, line, ranked))
        if not isinstance(self._engine, TorchEngine):
            return [join_fn(None) for join_fn in join_fns]
        return run_with_batched_scores(join_fns, partial(self._score_words, to))

    def score_lines(self, lines: list[str], translations: list[str], to: str | None) -> list[float]:
        engine = self.require_constraint_support("translation")
        with self._get_lock():
            pairs = self._build_preprocessor(to).encode_pairs(lines, translations)
        scores = self._score_pairs(engine.score_batch, filter(None, pairs))
        return [scores[pair] if pair else math.nan for pair in pairs]

    def _score_words(self, to: str | None, queries: list[WordQuery]) -> list[list[list[float]]]:
        """For each query, the result of a `WordScorer`. Words beyond `max_length` score 0."""
        engine, encoded = self.require_torch_engine("align tags"), []
        with self._get_lock():
            preprocessor = self._build_preprocessor(to)
            for query in queries:
                sources, word_ids = preprocessor.encode_words(*map(list, query))
                target = tuple(chain.from_iterable(word_ids))[: self._text.max_length]
                offsets = list(pairwise(accumulate(map(len, word_ids), initial=0)))
                encoded.append(([(source, target) for source in sources], offsets))
        all_pairs = (pair for pairs, _ in encoded for pair in pairs)
        scores = self._score_pairs(engine.score_tokens, all_pairs)
        return [
            [[sum(scores[pair][begin:end]) for begin, end in offsets] for pair in pairs]
            for pairs, offsets in encoded
        ]

    def _score_pairs(
        self, score_batch: Callable[[list[TokenPair]], list[OutputT]], pairs: Iterable[TokenPair]
    ) -> dict[TokenPair, OutputT]:
        return self._map_in_batches(
            score_batch, pairs, lambda pair: max(map(len, pair)), ROWS_PER_PASS
        )

    def search_inputs(
        self, inputs: list[TranslatorInput], beam: int, nbest_size: int
    ) -> list[list[list[Hypothesis]]]:
        """For each request of each input, its hypotheses, best first."""

        def search_batch(beam_size: int, batch: list[SearchRequest]) -> list[list[Hypothesis]]:
            nbest_lists = self._engine.search_batch(batch, beam_size, nbest_size)
            return [nbest[:nbest_size] for nbest in nbest_lists]

        requests = [request for entry in inputs for request in entry.requests]
        nbest_by_request: dict[SearchRequest, list[Hypothesis]] = {}
        for has_phrases, beam_size in ((False, beam), (True, max(beam, self._min_phrase_beam))):
            nbest_by_request |= self._map_in_batches(
                partial(search_batch, beam_size),
                (request for request in requests if request.constraint.has_phrases == has_phrases),
                lambda request: len(request.source) + request.constraint.token_count,
                beam_size,
            )
        return [[nbest_by_request[request] for request in entry.requests] for entry in inputs]

    def _map_in_batches(
        self,
        process_batch: Callable[[list[InputT]], list[OutputT]],
        items: Iterable[InputT],
        get_length: Callable[[InputT], int],
        rows_per_item: int,
    ) -> dict[InputT, OutputT]:
        """Process each distinct item once, in a batch of items of similar length."""
        sorted_items = sorted(dict.fromkeys(items), key=get_length, reverse=True)
        outputs: dict[InputT, OutputT] = {}
        with self._get_lock():
            while (begin := len(outputs)) < len(sorted_items):
                tokens_per_item = rows_per_item * (get_length(sorted_items[begin]) + 1)
                batch = sorted_items[begin : begin + max(self._batch_tokens // tokens_per_item, 1)]
                outputs.update(zip(batch, process_batch(batch), strict=True))
        return outputs
