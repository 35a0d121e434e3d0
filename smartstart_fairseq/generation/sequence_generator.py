"""The search behind the interface of fairseq's generators. All output is in natural order."""

from typing import Any

import torch
from fairseq.token_generation_constraints import unpack_constraints
from torch import Tensor

from ..errors import SmartStartError
from ..search.hypothesis import Hypothesis
from .alignment import add_alignments
from .constraints import TargetConstraint
from .hypothesis_generator import HypothesisGenerator
from .options import OutputOptions


class SmartStartGenerator(HypothesisGenerator):
    def __init__(self, *arguments: Any, output_options: OutputOptions) -> None:
        """`arguments` are those of `HypothesisGenerator`."""
        super().__init__(*arguments)
        self._output_options = output_options
        self.eos = self._layout.eos_id  # fairseq's commands strip it from their output

    def _generate_or_score(self, sample: dict[str, Any]) -> list[list[Hypothesis]]:
        source, has_translations = sample["net_input"]["src_tokens"], "translations" in sample
        if not (has_translations or self._output_options.score_reference):
            return self.generate_hypotheses(source, sample.get("target_constraints", ()))
        target = (
            self.pad_batch(sample["translations"]) if has_translations else sample.get("target")
        )
        if target is None:
            raise SmartStartError("--score-reference needs data with references")
        return [[best] for best in self.score_targets(source, target, use_mean=has_translations)]

    def generate(
        self,
        models: Any,
        sample: dict[str, Any],
        constraints: Tensor | None = None,
        prefix_tokens: Tensor | None = None,
        **unsupported_options: Any,
    ) -> list[list[dict[str, Any]]]:
        """fairseq's hypotheses, with two more keys: `written` (Z, without EOS) and `start` (k)."""
        for name, value in unsupported_options.items():
            if value is not None:
                raise SmartStartError(f"{name} is not supported by --task smartstart")
        if constraints is not None:  # from --constraints, packed into [B, N]
            is_ordered = self._output_options.orders_constraints
            phrase_lists = ([p.tolist() for p in unpack_constraints(row)] for row in constraints)
            required = [TargetConstraint.from_phrases(p, is_ordered) for p in phrase_lists]
            sample = sample | {"target_constraints": required}
        if prefix_tokens is not None:  # from --prefix-size, [B, P]
            if any(map(any, sample.get("target_constraints", ()))):
                raise SmartStartError("prefix_tokens cannot be used with other constraints")
            rows = (row[row != self._layout.pad_id].tolist() for row in prefix_tokens)
            prefixes = [TargetConstraint(verbatim=tuple(row)) for row in rows]
            sample = sample | {"target_constraints": prefixes}
        nbest_lists = self._generate_or_score(sample)
        results = [list(map(self._to_fairseq_hypothesis, nbest)) for nbest in nbest_lists]
        if kind := self._output_options.alignment:
            sources = sample["net_input"]["src_tokens"]
            for source, nbest, entries in zip(sources, nbest_lists, results, strict=True):
                add_alignments(
                    self._models, nbest[0].layout, source, self._tag_count, entries, kind
                )
        return results

    def _to_fairseq_hypothesis(self, hypothesis: Hypothesis) -> dict[str, Any]:
        return {
            "tokens": torch.tensor([*hypothesis.tokens, self.eos]),
            "score": torch.tensor(hypothesis.score),
            "positional_scores": torch.tensor(hypothesis.log_probs),
            "attention": None,
            "alignment": None,
            "written": hypothesis.written,
            "start": hypothesis.start,
        }
