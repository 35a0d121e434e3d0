"""`--task smartstart`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from fairseq import utils
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.data import Dictionary, data_utils
from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationTask

from .. import limits
from ..data.language_pairs import (
    LanguagePair,
    check_target_language,
    get_tagged_languages,
    load_shared_dictionary,
)
from ..data.pair_dataset import PairDataset, prepend_language_tag
from ..data.special_symbols import (
    append_special_symbols,
    compute_dictionary_digest,
    get_middle_id,
    get_tag_id,
)
from ..data.split_loader import SplitLoader
from ..errors import SmartStartError
from ..generation.constraints import ConstraintKind, check_constraint_support
from ..generation.interactive_input import InteractiveInput
from ..generation.options import parse_generation_options
from ..generation.rotation_printer import RotationPrinter
from ..generation.sequence_generator import SmartStartGenerator
from ..method.target_layout import ROTATING_ORDERS, DecodingOrder, TargetLayout
from ..models.model_config import resolve_model_arguments
from ..models.smartstart_model import SmartStartModel
from ..modules.gradient_graphs import GradientGraphs
from ..modules.inference_linear import MatmulPrecision
from ..optim.fused_adam import apply_fused_step, supports_fused_step
from ..patches import apply_training_patches
from ..patches.task_hooks import TrainerHooks
from . import language_pair_metrics
from .captured_training import begin_backward_pass, build_gradient_graphs
from .checkpoint_state import SpecialSymbolConfig, parse_task_state, serialize_task_state
from .config import SmartStartTaskConfig


def _parse_language_pairs(cfg: SmartStartTaskConfig) -> list[LanguagePair]:
    names = cfg.lang_pairs.split(",") if cfg.lang_pairs else []
    return list(dict.fromkeys(map(LanguagePair.from_string, names)))


@register_task("smartstart", dataclass=SmartStartTaskConfig)
class SmartStartTask(TranslationTask, TrainerHooks):
    """Translation in any decoding order, on ordinary fairseq-preprocess output."""

    cfg: SmartStartTaskConfig

    def __init__(
        self, cfg: SmartStartTaskConfig, src_dict: Dictionary, tgt_dict: Dictionary
    ) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        for name in ("left_pad_target", "load_alignments", "num_batch_buckets"):
            if getattr(cfg, name):
                flag = name.replace("_", "-")
                raise SmartStartError(f"--{flag} is not supported by --task smartstart")
        limits.SAMPLING_TEMPERATURE.check_value("--sampling-temperature", cfg.sampling_temperature)
        limits.FUTURE_WEIGHT.check_value("--future-weight", cfg.future_weight)
        self.update_number = 0  # seeds the criterion's sampling of starts
        self._language_pairs = _parse_language_pairs(cfg)
        self._explicit_target = cfg.target_lang
        self.original_sizes = (len(src_dict), len(tgt_dict))
        self._has_joint_dictionary = src_dict.symbols == tgt_dict.symbols
        self._dictionary_digest = compute_dictionary_digest(src_dict, tgt_dict)
        self._special_symbols: SpecialSymbolConfig | None = None
        self._checkpoint_state: dict[str, Any] = {}
        self._gradient_graphs: dict[Any, GradientGraphs | None] = {}  # by model
        self._rotation_printer: RotationPrinter | None = None
        constraint_kind = cast(ConstraintKind, str(cfg.given)) if cfg.given else None
        self._interactive_input = InteractiveInput(constraint_kind, cfg.start_with, tgt_dict)

    @classmethod
    def setup_task(cls, cfg: SmartStartTaskConfig, **_kwargs: Any) -> "SmartStartTask":
        directory, language_pairs = utils.split_paths(cfg.data)[0], _parse_language_pairs(cfg)
        explicit_source, explicit_target = cfg.source_lang, cfg.target_lang
        if not (language_pairs or (explicit_source and explicit_target)):
            inferred = [
                language
                for language in data_utils.infer_language_pair(directory)
                if language not in (explicit_source, explicit_target)
            ]
            if not inferred:
                raise SmartStartError("name the languages, with --source-lang and --target-lang")
            cfg.source_lang = explicit_source or inferred[0]
            cfg.target_lang = explicit_target or inferred[-1]
        sides = zip(*language_pairs, (cfg.source_lang, cfg.target_lang), strict=True)
        task = cls(cfg, *(load_shared_dictionary(directory, [*filter(None, s)]) for s in sides))
        # A multilingual model must not write a language that was only inferred from a file name.
        task._explicit_target = explicit_target
        return task

    @property
    def special_symbols(self) -> SpecialSymbolConfig:
        """Fixed by the first checkpoint that is loaded, or else by the config."""
        if self._special_symbols:
            return self._special_symbols
        cfg = self.cfg
        default_tags = get_tagged_languages(pair.target for pair in self._language_pairs)
        tags = cfg.lang_tags.split(",") if cfg.lang_tags else default_tags
        order = cast(DecodingOrder, str(cfg.decoding_order or "smart"))
        return self.add_special_symbols(SpecialSymbolConfig(order, tags))

    def add_special_symbols(self, symbols: SpecialSymbolConfig) -> SpecialSymbolConfig:
        for dictionary in (self.src_dict, self.tgt_dict):  # --share-all-embeddings needs them equal
            append_special_symbols(dictionary, symbols.order in ROTATING_ORDERS, symbols.tags)
        self._special_symbols = symbols
        return symbols

    @property
    def layout(self) -> TargetLayout:
        order, dictionary = self.special_symbols.order, self.tgt_dict
        special_ids, middle_id = (dictionary.pad(), dictionary.eos()), get_middle_id(dictionary)
        if order == "bidirectional":
            reverse = TargetLayout("r2l", *special_ids, bos_id=dictionary.bos())
            return TargetLayout("l2r", *special_ids, reverse=reverse)
        if order != "steerable":
            return TargetLayout(order, *special_ids, middle_id)
        hint_id = middle_id if self._has_joint_dictionary else None
        steering = TargetLayout("smart", *special_ids, middle_id, dictionary.bos(), hint_id=hint_id)
        return TargetLayout("l2r", *special_ids, steering=steering, hint_id=hint_id)

    def get_tag_id(self, target_language: str | None) -> int | None:
        """The source token that selects the language, or None if the model has only one."""
        if not (tags := self.special_symbols.tags):
            return None
        language = check_target_language(target_language, tags, "--target-lang")
        return get_tag_id(self.src_dict, language)

    def state_dict(self) -> dict[str, Any]:
        return serialize_task_state(self.special_symbols, self._dictionary_digest)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """fairseq calls this for each checkpoint of an ensemble, just before `build_model`."""
        self._checkpoint_state = state_dict

    def get_initial_checkpoint(self) -> str | None:
        return self.cfg.continue_from

    def check_training_checkpoint(self, path: str, task_state: dict[str, Any]) -> None:
        """Raise `SmartStartError` unless `special_symbols` extends the checkpoint's."""
        saved = parse_task_state(task_state, self._dictionary_digest, path, self.cfg.data)
        if not self.special_symbols.is_extension_of(saved):
            raise SmartStartError(f"training from {path} needs {saved.format_flags()}")

    def _apply_checkpoint_state(self) -> None:
        cfg, state, self._checkpoint_state = self.cfg, self._checkpoint_state, {}
        saved = parse_task_state(state, self._dictionary_digest, "the checkpoint", cfg.data)
        current = self._special_symbols or self.add_special_symbols(saved)
        if saved.order != current.order:
            raise SmartStartError(
                f"an ensemble needs one decoding order, not {current.order} and {saved.order}"
            )
        if saved.tags != current.tags:
            raise SmartStartError(
                f"an ensemble needs one set of language tags, not {current.tags} and {saved.tags}"
            )
        if cfg.decoding_order and saved.order != str(cfg.decoding_order):
            raise SmartStartError(
                f"--decoding-order is {cfg.decoding_order}, but the checkpoint's is {saved.order}"
            )

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> SmartStartModel:
        if from_checkpoint:
            self._apply_checkpoint_state()
        # Evaluated before the embeddings are built, since it may extend the dictionaries.
        is_stock_compatible = self.special_symbols == SpecialSymbolConfig("l2r", [])
        arguments = resolve_model_arguments(cfg, self.max_positions())
        # TranslationTask's override would build --eval-bleu's generator on the unwrapped model.
        fairseq_model = super(TranslationTask, self).build_model(arguments, from_checkpoint)
        future_weight = self.cfg.future_weight if self.layout.reverse else None
        model = SmartStartModel(
            fairseq_model, self.original_sizes, is_stock_compatible, future_weight
        )
        if self.cfg.eval_bleu:
            detok_args = json.loads(self.cfg.eval_bleu_detok_args)
            self.tokenizer = self.build_tokenizer(
                Namespace(tokenizer=self.cfg.eval_bleu_detok, **detok_args)
            )
            self.sequence_generator = self.build_generator(
                [model], Namespace(**json.loads(self.cfg.eval_bleu_args))
            )
        return model

    def build_criterion(self, cfg: Any, *args: Any, **kwargs: Any) -> Any:
        name = getattr(cfg, "_name", None)
        if name and name not in CRITERION_REGISTRY:
            raise SmartStartError(f"--criterion {name} needs the --user-dir that registers it")
        criterion_class = CRITERION_REGISTRY.get(name, object)
        if not issubclass(criterion_class, CRITERION_REGISTRY["smartstart"]):
            raise SmartStartError("--task smartstart needs --criterion smartstart, or a subclass")
        apply_training_patches()  # every training script calls this before it builds a Trainer
        return super().build_criterion(cfg, *args, **kwargs)

    def load_dataset(
        self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any
    ) -> None:
        cfg = self.cfg
        # Only fairseq-generate and fairseq-validate pass `task_cfg`.
        is_training = split == cfg.train_subset and "task_cfg" not in kwargs
        if self._language_pairs and (is_training or not (cfg.source_lang and cfg.target_lang)):
            tag_ids = {pair: self.get_tag_id(pair.target) for pair in self._language_pairs}
        else:
            pair = LanguagePair(cfg.source_lang, cfg.target_lang)
            tag_ids = {pair: self.get_tag_id(self._explicit_target)}
        dictionaries = self.src_dict, self.tgt_dict
        loader = SplitLoader(cfg, dictionaries, tag_ids, self.layout.added_token_count)
        if is_training:
            teacher_count = len(cfg.teacher_subsets.split(",")) if cfg.teacher_subsets else 0
            if teacher_count != (expected_count := 2 if self.layout.reverse else 0):
                raise SmartStartError(
                    f"--decoding-order {self.special_symbols.order} needs {expected_count} splits "
                    f"in --teacher-subsets, not {teacher_count}"
                )
            self.datasets[split] = loader.load_training_data(epoch, combine)
        else:
            self.datasets[split] = loader.load_evaluation_data(split, combine)

    def get_batch_iterator(self, dataset: Any, *args: Any, **options: Any) -> Any:
        # An uninterrupted run keeps its first epoch's batches. fairseq-fixed would give a resumed
        # run those of the epoch that it resumes in.
        rebuilds = options.get("disable_iterator_cache") or options.get("update_epoch_batch_itr")
        if "epoch" in options and self.can_reuse_epoch_itr(dataset) and not rebuilds:
            options["epoch"] = 1
        return super().get_batch_iterator(dataset, *args, **options)

    def get_interactive_tokens_and_lengths(self, lines: list[str], encode_fn: Any) -> Any:
        sources = self._interactive_input.parse_lines(lines, encode_fn)
        return super().get_interactive_tokens_and_lengths(sources, encode_fn)

    def build_dataset_for_inference(self, *args: Any, **kwargs: Any) -> PairDataset:
        pairs = super().build_dataset_for_inference(*args, **kwargs)
        dataset = PairDataset(prepend_language_tag(pairs, self.get_tag_id(self._explicit_target)))
        self._interactive_input.set_current_dataset(dataset)
        return dataset

    def train_step(
        self,
        sample: Any,
        model: Any,
        criterion: Any,
        optimizer: Any,
        update_num: int,
        **kwargs: Any,
    ) -> Any:
        self.update_number = update_num
        is_dummy_batch = kwargs.get("ignore_grad", False)
        if self.cfg.cuda_graphs and model not in self._gradient_graphs:
            self._gradient_graphs[model] = build_gradient_graphs(model, criterion, optimizer)
        if graphs := self._gradient_graphs.get(model):
            model.train()
            loss_scale = begin_backward_pass(optimizer) * (not is_dummy_batch)
            loss, sample_size, log = criterion.run_captured_pass(model, sample, graphs, loss_scale)
        else:
            loss, sample_size, log = super().train_step(
                sample, model, criterion, optimizer, update_num, **kwargs
            )
        if is_dummy_batch:
            return loss, 0, {name: 0 * value for name, value in log.items()}
        return loss, sample_size, log

    def valid_step(self, sample: Any, model: Any, criterion: Any) -> Any:
        loss, sample_size, log = super().valid_step(sample, model, criterion)
        if "language_pair" in sample:
            all_pairs = list(map(str, self._language_pairs))
            log |= language_pair_metrics.split_log(log, sample["language_pair"], all_pairs)
        return loss, sample_size, log

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        language_pair_metrics.reduce_logs(logging_outputs, list(map(str, self._language_pairs)))

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        if supports_fused_step(optimizer):
            apply_fused_step(optimizer.optimizer)
        else:
            optimizer.step()

    def build_generator(
        self,
        models: Sequence[SmartStartModel],
        args: Any,
        seq_gen_cls: Any = None,
        extra_gen_cls_kwargs: Any = None,
        prefix_allowed_tokens_fn: Any = None,
    ) -> SmartStartGenerator:
        if seq_gen_cls or prefix_allowed_tokens_fn:
            name = "seq_gen_cls" if seq_gen_cls else "prefix_allowed_tokens_fn"
            raise SmartStartError(f"{name} is not supported by --task smartstart")
        cfg, layout, dictionary = self.cfg, self.layout, self.tgt_dict
        if self._interactive_input.kind:
            if getattr(args, "constraints", None):
                raise SmartStartError("--constraints cannot be used with --start-with or --given")
            check_constraint_support(layout, self._interactive_input.kind)
        config, output_options = parse_generation_options(args, layout, dictionary)
        limits.BEAM_THRESHOLD.check_value("--beam-threshold", cfg.beam_threshold)
        config = replace(config, beam_threshold=cfg.beam_threshold, cuda_graphs=cfg.cuda_graphs)
        if cfg.print_rotation:
            file_name = f"rotations-{cfg.gen_subset}.txt"
            path = Path(cfg.results_path, file_name) if cfg.results_path else None
            self._rotation_printer = RotationPrinter(dictionary, getattr(args, "nbest", 1), path)
        precision = cast(MatmulPrecision, str(cfg.decode_precision))
        is_tagged = bool(self.special_symbols.tags)
        return SmartStartGenerator(
            models, layout, dictionary, config, precision, is_tagged, output_options=output_options
        )

    def inference_step(
        self, generator: SmartStartGenerator, models: Any, sample: Any, **kwargs: Any
    ) -> Any:
        constrained_sample = self._interactive_input.add_constraints(sample)
        results = super().inference_step(generator, models, constrained_sample, **kwargs)
        if self._rotation_printer:
            line_ids = self._interactive_input.get_line_ids(sample)
            self._rotation_printer.print_rotations(line_ids, results)
        return results

    def _inference_with_bleu(self, *args: Any) -> Any:
        bleu = super()._inference_with_bleu(*args)
        # If every hypothesis is empty, fairseq logs no BLEU, and then fails to rank checkpoints.
        bleu.totals[0] = max(bleu.totals[0], 1)
        return bleu
