"""The flags of `--criterion smartstart`."""

# No postponed annotations here: fairseq reads the dataclass's types to build its flags.
from dataclasses import dataclass, field

from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from omegaconf import II

from ..method.loss import GRADIENT_MODES


@dataclass
class SmartStartCriterionConfig(FairseqDataclass):
    start_weighting: str = field(
        default="soft",
        metadata={
            "help": "weights of a sentence's rotations: soft is a softmax of BLEU, "
            "hard keeps the more likely half, uniform keeps all, anchored gives natural order "
            "half; a --user-dir may register others"
        },
    )
    start_samples: int = field(
        default=8, metadata={"help": "S, the number of starts sampled for each sentence"}
    )
    start_temperature: float = field(
        default=1.0, metadata={"help": "divides BLEU (0 to 100) before the soft weights' softmax"}
    )
    start_gradient: ChoiceEnum(GRADIENT_MODES) = field(  # type: ignore[valid-type]
        default="exact",
        metadata={
            "help": "exact trains on every weighted rotation; "
            "sampled scores them all and trains on one, drawn from the weights"
        },
    )
    agreement: float = field(
        default=0.0,
        metadata={"help": "the weight of R-Drop's KL term between two passes"},
    )
    rotation_share: float = field(
        default=0.2,
        metadata={"help": "--decoding-order steerable: the share of visits that train a rotation"},
    )
    hint_share: float = field(
        default=0.15,
        metadata={
            "help": "--decoding-order steerable: the share of visits whose source gets phrases of "
            "the target appended, as required phrases are when decoding"
        },
    )
    word_dropout: float = field(
        default=0.0,
        metadata={
            "help": "the share of source and target input tokens that become <unk>; "
            "with --agreement, each pass then encodes its own source"
        },
    )
    train_precision: ChoiceEnum(["fp32", "bf16"]) = field(  # type: ignore[valid-type]
        default="fp32",
        metadata={"help": "precision of training's matrix products; the weights stay fp32"},
    )
    label_smoothing: float = field(default=0.0, metadata={"help": "epsilon for label smoothing"})
    report_accuracy: bool = field(
        default=False, metadata={"help": "log token accuracy, which takes one more forward pass"}
    )
    sentence_avg: bool = II("optimization.sentence_avg")
    seed: int = II("common.seed")
