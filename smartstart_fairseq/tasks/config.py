"""The flags of `--task smartstart`."""

# No postponed annotations here: fairseq reads the dataclass's types to build its flags.
import math
from dataclasses import dataclass, field
from typing import Optional, get_args

from fairseq.dataclass import ChoiceEnum
from fairseq.tasks.translation import TranslationConfig
from omegaconf import II

from ..generation.constraints import ConstraintKind
from ..method.target_layout import DECODING_ORDERS
from ..modules.future_attention import DEFAULT_FUTURE_WEIGHT
from ..modules.inference_linear import MatmulPrecision


@dataclass
class SmartStartTaskConfig(TranslationConfig):
    decoding_order: Optional[ChoiceEnum(DECODING_ORDERS)] = field(  # type: ignore[valid-type]
        default=None,
        metadata={"help": "order to train in (default: smart); decoding uses the checkpoint's"},
    )
    lang_pairs: Optional[str] = field(
        default=None, metadata={"help": "a multilingual model's language pairs, as in en-de,en-fr"}
    )
    lang_tags: Optional[str] = field(
        default=None,
        metadata={"help": "languages that get a tag (default: the targets, if there are several)"},
    )
    in_domain_subset: Optional[str] = field(
        default=None,
        metadata={
            "help": "splits that are oversampled to half of each epoch, beside --train-subset"
        },
    )
    teacher_subsets: Optional[str] = field(
        default=None,
        metadata={
            "help": "--decoding-order bidirectional: two splits, with a left-to-right and then a "
            "right-to-left teacher's translations of the training sources"
        },
    )
    future_weight: float = field(
        default=DEFAULT_FUTURE_WEIGHT,
        metadata={
            "help": "--decoding-order bidirectional: the weight of attention to the other stream; "
            "a checkpoint keeps its own"
        },
    )
    sampling_temperature: float = field(
        default=math.inf,
        metadata={
            "help": "language pairs are sampled in proportion to size ** (1 / this value): "
            "inf oversamples each to the largest, and 1 keeps their sizes"
        },
    )
    continue_from: Optional[str] = field(
        default=None,
        metadata={
            "help": "a checkpoint whose weights, optimizer and schedule training continues on this "
            "data; ignored once --save-dir has a checkpoint"
        },
    )
    decode_precision: ChoiceEnum(get_args(MatmulPrecision)) = field(  # type: ignore[valid-type]
        default="fp32", metadata={"help": "precision of the search's matrix products"}
    )
    beam_threshold: float = field(
        default=math.inf,
        metadata={
            "help": "with --nbest 1, drop a hypothesis that trails the best by this many nats, and "
            "stop when none is likely to win"
        },
    )
    cuda_graphs: bool = field(
        default=False,
        metadata={"help": "on a GPU, replay training passes and search steps as CUDA graphs"},
    )
    print_rotation: bool = field(
        default=False,
        metadata={"help": "also print Z-<id>, k and each translation in decoding order"},
    )
    start_with: Optional[str] = field(
        default=None, metadata={"help": "fairseq-interactive: a phrase for every translation"}
    )
    given: Optional[ChoiceEnum(get_args(ConstraintKind))] = field(  # type: ignore[valid-type]
        default=None,
        metadata={
            "help": "fairseq-interactive: the tab-separated columns after each source: required "
            "phrases, the two ends of the translation, or a translation to score"
        },
    )
    upsample_primary: int = field(
        default=1, metadata={"help": "how many times to repeat `train` beside `train1`, ..."}
    )
    results_path: Optional[str] = II("common_eval.results_path")
    gen_subset: str = II("dataset.gen_subset")
    seed: int = II("common.seed")
