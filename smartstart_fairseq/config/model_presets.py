"""The architectures and sizes of models, and the training defaults for each size."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

Architecture = Literal["transformer", "relative", "lightconv", "dynamicconv"]
Size = Literal["small", "medium", "iwslt", "base", "big"]
Norm = Literal["pre", "post"]
Positions = Literal["sinusoidal", "rotary"]
OptimizerName = Literal["adam", "muon"]

_KERNEL_SIZES = (3, 7, 15, 31)  # the last one repeats (Wu et al., 2019)


class SizePreset(NamedTuple):
    """Model directories store only a size's name, so the widths and `heads` must never change."""

    width: int
    ffn_width: int
    heads: int
    layers: int
    rotary_layers: tuple[int, int]  # the encoder's and the decoder's, under rotary positions
    merges: int
    dropout: float
    adam_learning_rate: float
    muon_learning_rate: float
    batch_tokens: int
    epochs: int


PRESETS: dict[Size, SizePreset] = {
    "small": SizePreset(128, 384, 4, 3, (4, 2), 4_000, 0.1, 4e-3, 1e-2, 2048, 11),
    "medium": SizePreset(256, 1024, 4, 3, (4, 2), 8_000, 0.1, 2e-3, 5e-3, 4096, 12),
    "iwslt": SizePreset(512, 1024, 4, 6, (6, 6), 10_000, 0.3, 1e-3, 2e-3, 4096, 12),
    "base": SizePreset(512, 2048, 8, 6, (6, 6), 32_000, 0.1, 1e-3, 1e-3, 16_384, 12),
    "big": SizePreset(1024, 4096, 16, 6, (6, 6), 32_000, 0.3, 5e-4, 5e-4, 32_768, 12),
}


class ModelConfig(BaseModel):
    """The hyperparameters that, with the vocabulary, determine a model's parameter shapes."""

    architecture: Architecture = "transformer"
    size: Size
    layers: int = Field(ge=1)
    recurrences: int = Field(default=1, ge=1)
    norm: Norm = "pre"
    positions: Positions = "sinusoidal"
    decoder_layers: int | None = Field(default=None, ge=1)  # if they differ from the encoder's

    @property
    def width(self) -> int:
        return PRESETS[self.size].width

    @property
    def is_convolutional(self) -> bool:
        return self.architecture in ("lightconv", "dynamicconv")

    def to_fairseq_options(self) -> dict[str, Any]:
        """fairseq-train's options, by their names without the leading dashes."""
        preset, options = PRESETS[self.size], self._get_architecture_options()
        for stack in ("encoder", "decoder"):
            # A convolutional layer is smaller, so Wu et al. give the encoder one more.
            layer_count = self.layers + self.is_convolutional
            if stack == "decoder":
                layer_count = self.decoder_layers or self.layers
            stack_options: dict[str, Any] = {
                "layers": layer_count,
                "embed-dim": preset.width,
                "ffn-embed-dim": preset.ffn_width,
                "attention-heads": preset.heads,
                "normalize-before": self.norm == "pre",
            }
            if self.is_convolutional:
                kernel_sizes = [*_KERNEL_SIZES, *_KERNEL_SIZES[-1:] * layer_count][:layer_count]
                stack_options["kernel-size-list"] = str(kernel_sizes).replace(" ", "")
                is_dynamic = self.architecture == "dynamicconv"
                stack_options["conv-type"] = "dynamic" if is_dynamic else "lightweight"
            options |= {f"{stack}-{name}": value for name, value in stack_options.items()}
        return options

    def _get_architecture_options(self) -> dict[str, Any]:
        if self.is_convolutional:  # the two presets differ in gating and in input dropout
            is_large = self.size in ("base", "big")
            return {"arch": "lightconv_wmt_en_de" if is_large else "lightconv_iwslt_de_en"}
        if self.architecture == "relative":  # Shaw et al.'s distances for big and base
            distance = 8 if self.size == "big" else 16
            return {"arch": "relative_transformer", "max-relative-distance": distance}
        if self.positions == "rotary":
            return {"arch": "rotary_transformer", "recurrences": self.recurrences}
        if self.recurrences > 1:
            return {"arch": "rs_transformer", "recurrences": self.recurrences}
        return {"arch": "transformer"}
