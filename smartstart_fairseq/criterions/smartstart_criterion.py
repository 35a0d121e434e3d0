"""`--criterion smartstart`: `SmartStartLoss` with fairseq's flags and logging."""

import logging
from typing import Any

import torch
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.logging import metrics
from torch import Tensor

from .. import limits
from ..errors import SmartStartError
from ..generation.constraints import PrefixBuilder
from ..method.batch import Batch, pad_to_bucket
from ..method.bidirectional_loss import BidirectionalLoss, split_streams
from ..method.loss import LossOutput, SmartStartLoss
from ..method.phrase_hints import HintSampler
from ..method.rdrop import check_rdrop_support
from ..method.start_sampling import compute_sentence_seeds
from ..method.steering_sampler import SteeringSampler
from ..method.view_loss import ViewLoss, WordDropout
from ..method.weighting_registry import USER_WEIGHTINGS, check_weighting_name
from ..modules.gradient_graphs import GradientGraphs
from ..modules.onednn import has_fast_bf16
from ..tasks.smartstart_task import SmartStartTask
from .config import SmartStartCriterionConfig

logger = logging.getLogger(__name__)

_START_STATISTICS = ("top_weight", "effective_starts", "start_at", "start_first", "start_last")


# Checkpoints store this class's name, and fairseq refuses to resume under another.
@register_criterion("smartstart", dataclass=SmartStartCriterionConfig)
class SmartStartCriterion(FairseqCriterion):
    def __init__(self, cfg: SmartStartCriterionConfig, task: SmartStartTask) -> None:
        super().__init__(task)
        if not isinstance(task, SmartStartTask):
            raise SmartStartError("--criterion smartstart needs --task smartstart")
        check_weighting_name("--start-weighting", cfg.start_weighting)
        limits.START_SAMPLES.check_value("--start-samples", cfg.start_samples)
        limits.TEMPERATURE.check_value("--start-temperature", cfg.start_temperature)
        limits.AGREEMENT.check_value("--agreement", cfg.agreement)
        limits.PROBABILITY.check_value("--label-smoothing", cfg.label_smoothing)
        limits.SHARE.check_value("--rotation-share", cfg.rotation_share)
        limits.SHARE.check_value("--hint-share", cfg.hint_share)
        limits.PROBABILITY.check_value("--word-dropout", cfg.word_dropout)
        if cfg.word_dropout and task.layout.order == "smart":
            raise SmartStartError("--word-dropout needs --decoding-order steerable, l2r or r2l")
        if cfg.agreement and task.layout.order == "smart":
            check_rdrop_support(cfg.start_weighting, str(cfg.start_gradient))
        is_bf16 = str(cfg.train_precision) == "bf16"
        if is_bf16 and not (torch.cuda.is_available() or has_fast_bf16()):
            logger.warning("this CPU emulates bf16, which is far slower than fp32")
        self.cfg = cfg
        self.loss_fn = SmartStartLoss(
            task.layout,
            weighting=cfg.start_weighting,
            sample_count=cfg.start_samples,
            temperature=cfg.start_temperature,
            gradient=str(cfg.start_gradient),  # type: ignore[arg-type]
            label_smoothing=cfg.label_smoothing,
            rdrop_weight=cfg.agreement,
        )
        self._training_loss_fn = _build_training_loss(cfg, task) or self.loss_fn
        self._steering_sampler = _build_steering_sampler(cfg, task)
        is_smart = task.layout.order == "smart"
        self._statistic_names = ("loss", "nll_loss", *(_START_STATISTICS if is_smart else ()))

    def forward(
        self, model: torch.nn.Module, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        batch = self._build_batch(sample, model.training)
        accuracy_log = self._measure_accuracy(model, batch)
        loss, statistics = self._compute_loss(
            model, self._prepare_batch(batch, sample, model.training)
        )
        log = self._build_log(statistics, sample) | accuracy_log
        return loss, log["sample_size"], log

    @property
    def supports_capture(self) -> bool:
        """Users' code may read tensors on the host, which a graph cannot replay."""
        is_builtin = self.cfg.start_weighting not in USER_WEIGHTINGS
        return type(self) is SmartStartCriterion and is_builtin

    def run_captured_pass(
        self,
        model: torch.nn.Module,
        sample: dict[str, Any],
        graphs: GradientGraphs,
        loss_scale: float,
    ) -> tuple[Tensor, int, dict[str, Any]]:
        """`forward` and the backward pass of its scaled loss, on a static shape."""
        batch = self._build_batch(sample, is_training=True)
        padded = pad_to_bucket(
            self._prepare_batch(batch, sample, model.training), self.loss_fn.layout
        )
        statistics = graphs.accumulate_gradients(
            lambda tensors: self._compute_loss(model, padded.replace_tensors(tensors)),
            padded.get_device_tensors(),
            loss_scale,
            len(self._statistic_names),
        )
        log = self._build_log(statistics, sample) | self._measure_accuracy(model, batch)
        return log["loss"], log["sample_size"], log

    def _build_batch(self, sample: dict[str, Any], is_training: bool) -> Batch:
        # Validation always uses the same starts.
        seed, update = (self.cfg.seed, self.task.update_number) if is_training else (0, -1)
        seeds = compute_sentence_seeds(torch.from_numpy(sample["host_ids"]), seed, update)
        return Batch(
            sample["net_input"]["src_tokens"],
            sample["target"],
            seeds.to(sample["target"].device, non_blocking=True),
            torch.from_numpy(sample["host_source_lengths"]),
            torch.from_numpy(sample["host_lengths"]),
        )

    def _prepare_batch(self, batch: Batch, sample: dict[str, Any], is_training: bool) -> Batch:
        """The work on the host that a training loss needs."""
        layout, host_target = self.loss_fn.layout, torch.from_numpy(sample["host_target"])
        if is_training and self._steering_sampler:
            return self._steering_sampler.steer_batch(batch, host_target)
        if is_training and layout.reverse:
            return split_streams(batch, host_target, layout)
        return batch

    def _get_precision(self, model: torch.nn.Module) -> str:
        return str(self.cfg.train_precision) if model.training else "fp32"

    def _compute_loss(self, model: torch.nn.Module, batch: Batch) -> tuple[Tensor, Tensor]:
        """Also returns the value of each of `_statistic_names`."""
        loss_fn = self._training_loss_fn if model.training else self.loss_fn
        output = model(lambda network: loss_fn(network, batch), self._get_precision(model))
        statistics, layout = [output.weighted_loss, output.weighted_nll], self.loss_fn.layout
        if layout.order == "smart":
            statistics += _compute_start_statistics(output, layout.count_tokens(batch.target))
        return output.loss, torch.stack(statistics)

    def _build_log(self, statistics: Tensor, sample: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(self._statistic_names, statistics, strict=True)) | {
            "ntokens": sample["ntokens"],
            "nsentences": sample["nsentences"],
            "sample_size": sample["nsentences" if self.cfg.sentence_avg else "ntokens"],
        }

    @torch.no_grad()  # so that DistributedDataParallel expects no backward pass
    def _measure_accuracy(self, model: torch.nn.Module, batch: Batch) -> dict[str, Any]:
        if not self.cfg.report_accuracy:
            return {}
        # The pass draws dropout masks, which must not change those of training.
        with torch.random.fork_rng([batch.target.device] if batch.target.is_cuda else []):
            correct_count, token_count = model(
                lambda network: self.loss_fn.count_correct_tokens(network, batch),
                self._get_precision(model),
            )
        return {"n_correct": correct_count.float(), "total": token_count}

    def build_empty_log(self, device: torch.device) -> dict[str, Any]:
        """Zeros with the keys, order and types of `forward`'s logging output."""
        zeros = torch.zeros(len(self._statistic_names), device=device)
        log = self._build_log(zeros, {"ntokens": 0, "nsentences": 0})
        return log | ({"n_correct": zeros[0], "total": 0} if self.cfg.report_accuracy else {})

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        LabelSmoothedCrossEntropyCriterion.reduce_metrics(logging_outputs)
        sentence_count = sum(log.get("nsentences", 0) for log in logging_outputs)
        for name in _START_STATISTICS:
            if values := [log[name] for log in logging_outputs if name in log]:
                mean = sum(values) / sentence_count
                metrics.log_scalar(name, mean, sentence_count, priority=50, round=3)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def _build_training_loss(
    cfg: SmartStartCriterionConfig, task: SmartStartTask
) -> BidirectionalLoss | ViewLoss | None:
    """None if training uses the loss of validation."""
    if task.layout.reverse:
        if cfg.word_dropout or cfg.agreement or cfg.report_accuracy:
            raise SmartStartError(
                "--decoding-order bidirectional cannot be used with --word-dropout, --agreement "
                "or --report-accuracy"
            )
        return BidirectionalLoss(task.layout, cfg.label_smoothing)
    if not (task.layout.steering or cfg.word_dropout):
        return None
    source_dropout, target_dropout = (
        WordDropout(cfg.word_dropout, task.tgt_dict.unk(), size) for size in task.original_sizes
    )
    return ViewLoss(task.layout, source_dropout, target_dropout, cfg.label_smoothing, cfg.agreement)


def _build_steering_sampler(
    cfg: SmartStartCriterionConfig, task: SmartStartTask
) -> SteeringSampler | None:
    layout, (max_source_length, max_target_length) = task.layout, task.max_positions()
    if not layout.steering:
        return None
    return SteeringSampler(
        layout.steering,
        cfg.rotation_share,
        max_target_length - 2,  # the positions also hold [m] and EOS
        *PrefixBuilder(task.tgt_dict, layout).boundaries,
        HintSampler(cfg.hint_share, max_source_length) if layout.hint_id else None,
    )


def _compute_start_statistics(output: LossOutput, lengths: Tensor) -> list[Tensor]:
    """How concentrated the weights are, and on which starts, each summed over sentences."""
    weights, k, n = output.weights, output.starts, lengths[:, None]
    values = (
        weights.amax(1),
        weights.square().sum(1).reciprocal().nan_to_num(torch.nan, posinf=0),  # 0 without weight
        weights * (n - k) / (n - 1).clamp(min=1),
        weights * (k == n),
        weights * (k == 1),
    )
    return [value.sum() for value in values]
