"""Decoding an exported model with CTranslate2, which cannot itself require exactly one [m]."""

import os
import weakref
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ..config.devices import Device, Precision
from ..errors import SmartStartError, import_extra
from ..generation.hypothesis_generator import compute_token_penalties
from ..search.hypothesis import Hypothesis, normalize_score
from ..storage.model_directory import EXPORT_DIRECTORY, Manifest
from ..tasks.checkpoint_state import SpecialSymbolConfig
from .engine import load_task
from .preprocessing import SearchRequest

_COMPUTE_TYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16", "int8": "int8"}


_engines: "weakref.WeakSet[CTranslate2Engine]" = weakref.WeakSet()
_inherited_engines: list["CTranslate2Engine"] = []
# In a forked child, CTranslate2's destructor would join threads that do not exist, and abort.
os.register_at_fork(after_in_child=lambda: _inherited_engines.extend(_engines))


def import_ctranslate2() -> Any:
    return import_extra("ctranslate2", "ctranslate2", "an exported model")


class CTranslate2Engine:
    def __init__(
        self, model_directory: Path, manifest: Manifest, device: Device, precision: Precision
    ) -> None:
        ctranslate2 = import_ctranslate2()
        _engines.add(self)
        task = self.task = load_task(model_directory, manifest.text)
        task.add_special_symbols(SpecialSymbolConfig(manifest.order, manifest.text.tags))
        self._layout, self._dictionary, self._config = task.layout, task.tgt_dict, manifest.decoding
        penalties = compute_token_penalties(self._config, self._dictionary, self._layout)
        self._banned_symbols = self._get_symbols(token for token in penalties if penalties[token])
        try:
            self._translator = ctranslate2.Translator(
                str(model_directory / EXPORT_DIRECTORY),
                device,
                compute_type=_COMPUTE_TYPES[precision],
                intra_threads=torch.get_num_threads(),
            )
            if device == "cuda":  # CTranslate2 loads its own version of cuBLAS only on first use
                self._translator.translate_batch([[task.src_dict.unk_word]], max_decoding_length=1)
        except (RuntimeError, ValueError) as error:
            advice = ". Device cpu needs no CUDA" if device == "cuda" else ""
            raise SmartStartError(
                f"CTranslate2 cannot load {model_directory} on {device} in {precision}: "
                f"{error}{advice}"
            ) from None

    def search_batch(
        self, requests: list[SearchRequest], beam: int, nbest_size: int = 1
    ) -> list[list[Hypothesis]]:
        """For each request, only the best hypothesis in the beam that has exactly one [m]."""
        sources, results = [request.source for request in requests], []
        for source, nbest in zip(sources, self._run_search(sources, beam), strict=True):
            # CTranslate2 takes one length limit for a batch: that of its longest source.
            if max(len(entry.written) for entry in nbest) > self._compute_max_length(source):
                (nbest,) = self._run_search([source], beam)
            well_formed = [entry for entry in nbest if self._is_well_formed(entry.written)]
            best = max(well_formed, key=lambda entry: entry.score, default=None)
            best = best or self._decode_in_two_passes(source, beam)
            is_truncated = len(best.written) >= self._compute_max_length(source)
            results.append([replace(best, is_truncated=is_truncated)])
        return results

    def _compute_max_length(self, source: tuple[int, ...]) -> int:
        """In decoded tokens, including [m]."""
        source_length = len(source) + 1 - bool(self.task.special_symbols.tags)
        max_length = self._config.compute_max_length(source_length) + self._layout.added_token_count
        return min(max_length, self.task.cfg.max_target_positions - 1)

    def _is_well_formed(self, written: list[int]) -> bool:
        middle_id = self._layout.middle_id
        return middle_id is None or (written.count(middle_id) == 1 and written[0] != middle_id)

    def _decode_in_two_passes(self, source: tuple[int, ...], beam: int) -> Hypothesis:
        """Decode up to [m] with EOS banned, then continue from there with [m] banned."""
        middle, eos = self._dictionary[self._layout.middle_id], self._dictionary.eos_word
        max_length = self._compute_max_length(source) - 2  # the second pass adds [m] and a token
        first_pass = self._run_search(
            [source], beam, [eos], end_token=middle, max_decoding_length=max_length
        )
        prefix = [*self._get_symbols(first_pass[0][0].written), middle]
        return self._run_search([source], beam, [middle], target_prefix=[prefix])[0][0]

    def _get_symbols(self, token_ids: Iterable[int]) -> list[str]:
        return [self._dictionary[token_id] for token_id in token_ids]

    def _build_hypothesis(self, symbols: list[str], score: float) -> Hypothesis:
        """CTranslate2's length normalization counts [m], so it is undone and applied again."""
        penalty = self._config.length_penalty
        log_prob = score / normalize_score(1.0, len(symbols), penalty)
        token_count = max(len(symbols) - self._layout.added_token_count, 0)
        written = [self._dictionary.index(symbol) for symbol in symbols]
        return Hypothesis(
            self._layout, written, [], normalize_score(log_prob, token_count, penalty)
        )

    def _run_search(
        self,
        sources: list[tuple[int, ...]],
        beam: int,
        banned_symbols: Iterable[str] = (),
        **options: Any,
    ) -> list[list[Hypothesis]]:
        options.setdefault("max_decoding_length", max(map(self._compute_max_length, sources)))
        results = self._translator.translate_batch(
            [[self.task.src_dict[token] for token in source] for source in sources],
            beam_size=beam,
            num_hypotheses=beam if self._layout.added_token_count else 1,
            length_penalty=self._config.length_penalty,
            suppress_sequences=[[symbol] for symbol in (*self._banned_symbols, *banned_symbols)],
            return_scores=True,
            **options,
        )
        return [list(map(self._build_hypothesis, r.hypotheses, r.scores)) for r in results]
