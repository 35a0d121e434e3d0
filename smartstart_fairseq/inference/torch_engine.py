"""Decoding and scoring with the plugin's own search."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from torch import Tensor

from ..config.devices import Device, Precision
from ..generation.hypothesis_generator import HypothesisGenerator
from ..search.hypothesis import Hypothesis
from ..storage.model_directory import Manifest
from .engine import load_model, load_task
from .preprocessing import SearchRequest, TokenPair


class TorchEngine:
    def __init__(
        self,
        directories: Sequence[Path],
        manifest: Manifest,
        device: Device,
        precision: Precision,
        fallback_precision: Precision,
    ) -> None:
        """`directories` are an ensemble's members, and `manifest` is the first one's.

        `fallback_precision` replaces int8 if a member has no fast path.
        """
        task = self.task = load_task(directories[0], manifest.text)
        models = [load_model(directory, task).to(device) for directory in directories]
        if precision == "int8" and not all(model.uses_fast_path for model in models):
            precision = fallback_precision
        self.precision = precision
        if precision == "fp16":  # as under fairseq's --fp16, the weights' own dtype is then used
            models, precision = [model.half() for model in models], "fp32"
        for model in models:
            model.get_inference_network(precision)  # rejects an unsupported precision at load time
        build_generator = partial(
            HypothesisGenerator,
            models,
            task.layout,
            task.tgt_dict,
            precision=precision,
            is_tagged=bool(manifest.text.tags),
        )
        self._generator = self._phrase_generator = build_generator(manifest.decoding)
        if manifest.decoding.sampling:  # a sample could omit a phrase or a protected span
            config = replace(manifest.decoding, sampling=None, temperature=1.0)
            self._phrase_generator = build_generator(config)

    def search_batch(
        self, requests: list[SearchRequest], beam: int, nbest_size: int = 1
    ) -> list[list[Hypothesis]]:
        sources, constraints = zip(*requests, strict=True)
        has_phrases = any(constraint.has_phrases for constraint in constraints)
        generator = self._phrase_generator if has_phrases else self._generator
        source = generator.pad_batch(sources)
        return generator.generate_hypotheses(source, constraints, beam, nbest_size)

    def score_tokens(self, pairs: list[TokenPair]) -> list[list[float]]:
        """For each pair, the log-probability of each token of its target."""
        return self._generator.score_tokens(*self._pad_pairs(pairs))

    def score_batch(self, pairs: list[TokenPair]) -> list[float]:
        hypotheses = self._generator.score_targets(*self._pad_pairs(pairs), use_mean=True)
        return [hypothesis.score for hypothesis in hypotheses]

    def _pad_pairs(self, pairs: list[TokenPair]) -> tuple[Tensor, Tensor]:
        """The sources, [B, L], and the targets, [B, T]."""
        source, target = map(self._generator.pad_batch, zip(*pairs, strict=True))
        return source, target
