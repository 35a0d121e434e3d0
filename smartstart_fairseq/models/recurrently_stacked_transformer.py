"""`--arch rs_transformer`: N layers stacked M times, with an N-layer model's parameters."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from fairseq.models import register_model, register_model_architecture
from fairseq.models.transformer import TransformerModel, base_architecture
from fairseq.modules import MultiheadAttention
from torch import Tensor, nn

from .. import limits
from ..errors import SmartStartError

_DEFAULT_RECURRENCES = 4


class RecurrentLayers(nn.ModuleList):
    """Stores ABC, and iterates as ABC ABC ..."""

    __repr__ = nn.Module.__repr__  # ModuleList's would iterate

    def __init__(self, layers: Iterable[nn.Module], recurrences: int) -> None:
        super().__init__(layers)
        self.recurrences = recurrences

    def __iter__(self) -> Iterator[Any]:
        return (layer for _ in range(self.recurrences) for layer in self.children())


def get_recurrence_count(layers: nn.Module) -> int:
    """How many times an encoder's or a decoder's `layers` run."""
    return layers.recurrences if isinstance(layers, RecurrentLayers) else 1


class _RecurrentDecoderLayers(RecurrentLayers):
    """fairseq keys a KV cache by its module, so each pass gets a nested incremental state."""

    def __iter__(self) -> Iterator[Any]:
        for pass_index in range(self.recurrences):
            for layer in self.children():
                yield partial(self._run_layer, layer, f"pass {pass_index}")

    @staticmethod
    def _run_layer(
        layer: nn.Module, key: str, x: Tensor, source: Any, mask: Any, state: Any, **options: Any
    ) -> Any:
        pass_state = None if state is None else state.setdefault(key, {})
        return layer(x, source, mask, pass_state, **options)

    def reorder_incremental_state(self, state: dict[str, Any], new_order: Tensor) -> None:
        attentions = [module for module in self.modules() if isinstance(module, MultiheadAttention)]
        for pass_index in range(self.recurrences):
            for attention in attentions:
                attention.reorder_incremental_state(state.get(f"pass {pass_index}"), new_order)


def add_recurrences_argument(parser: ArgumentParser, default: int) -> None:
    help_text = f"times to run each stack (default: {default})"
    parser.add_argument("--recurrences", type=int, metavar="M", help=help_text)


def stack_recurrently(model: TransformerModel, args: Namespace) -> None:
    """Make the encoder and the decoder run their layers `args.recurrences` times."""
    limits.RECURRENCES.check_value("--recurrences", args.recurrences)
    if args.encoder_layerdrop or args.decoder_layerdrop:
        raise SmartStartError("recurrent stacking does not support layer drop")
    encoder, decoder = model.encoder, model.decoder
    encoder.layers = RecurrentLayers(encoder.layers, args.recurrences)
    decoder.layers = _RecurrentDecoderLayers(decoder.layers, args.recurrences)
    decoder.num_layers *= args.recurrences  # fairseq reads alignments from the last layer


@register_model("rs_transformer")
class RecurrentlyStackedTransformer(TransformerModel):
    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        add_recurrences_argument(parser, _DEFAULT_RECURRENCES)

    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> TransformerModel:
        set_architecture_defaults(args)
        model = super().build_model(args, task)
        stack_recurrently(model, args)
        return model


@register_model_architecture("rs_transformer", "rs_transformer")
def set_architecture_defaults(args: Namespace) -> None:
    """NICT's model: three layers of tensor2tensor's base size, which is pre-norm, four times."""
    defaults = {"recurrences": _DEFAULT_RECURRENCES}
    for stack in ("encoder", "decoder"):
        defaults |= {f"{stack}_layers": 3, f"{stack}_normalize_before": True}
    for name, value in defaults.items():
        vars(args).setdefault(name, value)
    base_architecture(args)
