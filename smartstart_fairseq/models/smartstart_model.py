"""A fairseq encoder and decoder, under their usual parameter names, that run as a `Network`."""

from argparse import Namespace
from collections.abc import Callable, MutableMapping
from typing import Any, TypeVar

import torch
from fairseq.models import FairseqEncoderDecoderModel
from torch import Tensor

from ..errors import SmartStartError
from ..modules.attention import disable_cudnn_attention
from ..modules.inference_linear import MatmulPrecision, get_compute_dtype
from ..modules.interfaces import Network
from ..modules.onednn import supports_int8
from ..optim.muon import mark_layer_matrices
from .fairseq_adapter import FairseqNetworkAdapter, get_output_weight
from .packed_transformer import PackedTransformer, supports_fast_path
from .state_dict_compat import (
    OUTPUT_EMBEDDINGS,
    SOURCE_EMBEDDING,
    TARGET_EMBEDDING,
    convert_state_dict,
    remove_unused_parameters,
)

ResultT = TypeVar("ResultT")

# A key that no stock model has. `--task translation` would print rotated or reversed text; with
# this key its loading fails instead, and the error shows the key's name.
_TASK_SENTINEL_KEY = "this_checkpoint_needs_task_smartstart"
_FUTURE_WEIGHT_KEY = "future_weight"


class SmartStartModel(FairseqEncoderDecoderModel):
    def __init__(
        self,
        fairseq_model: FairseqEncoderDecoderModel,
        original_sizes: tuple[int, int],
        is_stock_compatible: bool,
        future_weight: float | None = None,
    ):
        """Wrap the modules of `fairseq_model`.

        `original_sizes` are those of the source and target dictionaries without the task's
        special symbols. `is_stock_compatible` says whether `--task translation` can use the model.
        Only a bidirectional model has a `future_weight`, which a checkpoint's replaces.
        """
        super().__init__(fairseq_model.encoder, fairseq_model.decoder)
        remove_unused_parameters(self)
        mark_layer_matrices([self.encoder.layers, self.decoder.layers])
        self.uses_fast_path = supports_fast_path(self.encoder, self.decoder)
        source_size, target_size = original_sizes
        self._original_sizes = dict.fromkeys((TARGET_EMBEDDING, *OUTPUT_EMBEDDINGS), target_size)
        self._original_sizes[SOURCE_EMBEDDING] = source_size
        self._submodules: list[Any] = list(self.modules())[1:]
        self._inference_networks: dict[MatmulPrecision, Network] = {}
        if future_weight is not None and not self.uses_fast_path:
            raise SmartStartError("the decoding order bidirectional needs a plain Transformer")
        weight = None if future_weight is None else torch.tensor(future_weight)
        self.register_buffer(_FUTURE_WEIGHT_KEY, weight)
        if not is_stock_compatible:
            self.register_buffer(_TASK_SENTINEL_KEY, torch.zeros(1))

    def forward(
        self, compute_fn: Callable[[Network], ResultT], precision: MatmulPrecision = "fp32"
    ) -> ResultT:
        """Call `compute_fn` on the network. DistributedDataParallel sees only this method."""
        with disable_cudnn_attention():
            return compute_fn(self._build_network(precision, for_inference=False))

    def get_inference_network(self, precision: MatmulPrecision) -> Network:
        """The network for decoding, which is cached until the weights may have changed."""
        if precision not in self._inference_networks:
            with torch.no_grad():
                network = self._build_network(precision, for_inference=True)
            self._inference_networks[precision] = network
        return self._inference_networks[precision]

    def _build_network(self, precision: MatmulPrecision, for_inference: bool) -> Network:
        weight = get_output_weight(self.decoder)
        if precision == "int8" and not (self.uses_fast_path and weight.is_cpu and supports_int8()):
            raise SmartStartError("precision int8 needs an x86 CPU and a plain Transformer")
        if self.uses_fast_path:
            return PackedTransformer(
                self.encoder, self.decoder, precision, for_inference, self.future_weight
            )
        dtype = get_compute_dtype(weight, precision)
        return FairseqNetworkAdapter(self.encoder, self.decoder, dtype)

    def train(self, mode: bool = True) -> "SmartStartModel":
        if mode:
            self._inference_networks = {}
        # The trainer calls this for every pass, and on a GPU the traversal is a large part of one.
        is_unchanged = all(module.training == mode for module in (self, *self._submodules))
        return self if is_unchanged else super().train(mode)

    def set_num_updates(self, num_updates: int) -> None:
        for module in self._submodules:
            if hasattr(type(module), "set_num_updates"):
                module.set_num_updates(num_updates)

    def _apply(self, *args: Any, **kwargs: Any) -> "SmartStartModel":
        self._inference_networks = {}  # the weights are moving to another device or dtype
        return super()._apply(*args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        # A copy must not decode with the original's weights.
        return {**self.__dict__, "_inference_networks": {}}

    def load_state_dict(
        self,
        state_dict: MutableMapping[str, Tensor],
        strict: bool = True,
        model_cfg: Namespace | None = None,
    ) -> Any:
        """Also accepts a stock model's weights. Embedding rows that they lack keep their values."""
        self._inference_networks = {}
        model_state, state_dict = self.state_dict(), dict(state_dict)
        self.upgrade_state_dict(state_dict)
        convert_state_dict(state_dict, model_state)
        is_stock_checkpoint = _TASK_SENTINEL_KEY not in state_dict
        if _TASK_SENTINEL_KEY in model_state:
            state_dict[_TASK_SENTINEL_KEY] = model_state[_TASK_SENTINEL_KEY]
        if _FUTURE_WEIGHT_KEY in model_state:
            state_dict.setdefault(_FUTURE_WEIGHT_KEY, model_state[_FUTURE_WEIGHT_KEY])
        for key in sorted(self._original_sizes.keys() & model_state.keys(), reverse=True):
            row_count, expected_count = len(state_dict[key]), self._original_sizes[key]
            if is_stock_checkpoint and row_count != expected_count:
                raise SmartStartError(
                    f"the checkpoint was trained with other dictionaries: {key} has {row_count:,} "
                    f"rows, and the dictionary has {expected_count:,} symbols"
                )
            if row_count < len(table := model_state[key]):
                state_dict[key] = torch.cat([state_dict[key].to(table), table[row_count:]])
        return super().load_state_dict(state_dict, strict, model_cfg)
