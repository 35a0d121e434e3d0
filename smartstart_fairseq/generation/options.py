"""Converting between fairseq's generation options and `DecodingConfig`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fairseq import search
from fairseq.data import Dictionary
from fairseq.dataclass.configs import GenerationConfig

from .. import limits
from ..data.special_symbols import get_appended_ids
from ..errors import SmartStartError
from ..method.target_layout import TargetLayout
from ..search.decoding_config import DecodingConfig, Diversity
from ..search.sampling import Sampling

# The fields of `DecodingConfig` that are one option of fairseq's, with that option's name.
_FAIRSEQ_NAMES = {
    "beam": "beam",
    "length_penalty": "lenpen",
    "min_length": "min_len",
    "max_len_a": "max_len_a",
    "max_len_b": "max_len_b",
    "temperature": "temperature",
}
_UNSUPPORTED_OPTIONS = {
    "match_source_len": "set --min-len and --max-len-b instead",
    "lm_path": "a language model cannot score rotated text",
    "replace_unk": "fairseq's replacement misreads alignments",
    "print_step": "it belongs to iterative refinement",
    "retain_iter_history": "it belongs to iterative refinement",
    "eos_token": "translations end with </s>",
}


@dataclass(frozen=True)
class OutputOptions:
    """The options of fairseq's commands that concern their input and output."""

    score_reference: bool = False
    alignment: str | None = None  # "hard" or "soft"
    orders_constraints: bool = False  # --constraints ordered


def to_fairseq_options(config: DecodingConfig) -> dict[str, Any]:
    """The options, by fairseq's names, for `--eval-bleu-args` or `fairseq-generate`."""
    return {option: getattr(config, field) for field, option in _FAIRSEQ_NAMES.items()}


def parse_generation_options(
    args: Any, layout: TargetLayout, dictionary: Dictionary
) -> tuple[DecodingConfig, OutputOptions]:
    """`args` may lack options, as --eval-bleu-args does; fairseq's defaults fill them in."""
    defaults = GenerationConfig()

    def get_option(name: str) -> Any:
        value = getattr(args, name, None)
        return getattr(defaults, name, None) if value is None else value

    for name, reason in _UNSUPPORTED_OPTIONS.items():
        if get_option(name) != getattr(defaults, name, None):
            raise SmartStartError(
                f"--{name.replace('_', '-')} is not supported by --task smartstart: {reason}"
            )
    beam, nbest, is_sampling = get_option("beam"), get_option("nbest"), get_option("sampling")
    (limits.SAMPLE_COUNT if is_sampling else limits.BEAM).check_value("--beam", beam)
    limits.TEMPERATURE.check_value("--temperature", get_option("temperature"))
    if nbest > beam:
        raise SmartStartError(f"--nbest must be at most --beam ({beam}), not {nbest}")
    sampling = Sampling(get_option("sampling_topk"), get_option("sampling_topp"))
    if sampling != Sampling() and not is_sampling:
        raise SmartStartError("--sampling-topk and --sampling-topp need --sampling")
    limits.NGRAM_SIZE.check_value("--no-repeat-ngram-size", get_option("no_repeat_ngram_size"))

    fields = {field: get_option(option) for field, option in _FAIRSEQ_NAMES.items()}
    if get_option("unnormalized"):
        fields["length_penalty"] = 0.0
    config = DecodingConfig(
        **fields,
        nbest=nbest,
        unk_penalty=get_option("unkpen"),
        # A stock-compatible model gives exactly stock fairseq's output.
        suppress_special_tokens=layout.order != "l2r"
        or bool(layout.reverse or get_appended_ids(dictionary)),
        sampling=sampling if is_sampling else None,
        diversity=_parse_diversity(get_option),
        no_repeat_ngram_size=get_option("no_repeat_ngram_size"),
    )
    alignment = get_option("print_alignment")
    alignment = None if not alignment else "soft" if str(alignment) == "soft" else "hard"
    if alignment and layout.reverse:
        raise SmartStartError("--print-alignment cannot be used with a bidirectional model")
    is_ordered = str(get_option("constraints")) == "ordered"
    return config, OutputOptions(get_option("score_reference"), alignment, is_ordered)


def _parse_diversity(get_option: Callable[[str], Any]) -> Diversity | None:
    group_count, rate = get_option("diverse_beam_groups"), get_option("diversity_rate")
    if (group_count > 0) + (rate > 0) + bool(get_option("sampling")) > 1:
        raise SmartStartError(
            "give only one of --diverse-beam-groups, --diversity-rate, --sampling"
        )
    if group_count <= 0:
        return Diversity(0, rate) if rate > 0 else None
    if (beam := get_option("beam")) % group_count:
        raise SmartStartError(f"--diverse-beam-groups must divide --beam ({beam})")
    strength = get_option("diverse_beam_strength")
    limits.DIVERSITY_PENALTY.check_value("--diverse-beam-strength", strength)
    return Diversity(group_count, strength)


def build_diversity_strategy(diversity: Diversity, dictionary: Dictionary) -> search.Search:
    if diversity.group_count > 0:
        return search.DiverseBeamSearch(dictionary, diversity.group_count, diversity.penalty)
    return search.DiverseSiblingsSearch(dictionary, diversity.penalty)
