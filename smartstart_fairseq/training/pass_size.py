"""How many tokens one device processes in a pass."""

from ..config.devices import Hardware
from ..config.model_presets import PRESETS
from ..config.settings import Settings
from .resolved_config import ResolvedConfig

_DEFAULT_TOKENS = 2048  # on a CPU, and for a GPU of unknown size
_ACTIVATION_SHARE = 0.5  # of the memory; the rest is for weights, optimizer state and logits
# What a layer saves for the backward pass, in multiples of its width and its feed-forward width.
_SAVED_WIDTHS, _SAVED_FFN_WIDTHS = 24, 3


def select_device_tokens(settings: Settings, config: ResolvedConfig, hardware: Hardware) -> int:
    """The setting, or else a power of two whose activations fit a GPU's memory, by estimate."""
    if settings.device_tokens or not hardware.gpu_bytes:
        return settings.device_tokens or _DEFAULT_TOKENS
    model, preset = config.model, PRESETS[config.model.size]
    value_count = _SAVED_WIDTHS * preset.width + _SAVED_FFN_WIDTHS * preset.ffn_width
    layer_bytes = value_count * (2 if hardware.precision == "fp16" else 4) * model.recurrences
    view_count = 2 if config.agreement or config.order == "bidirectional" else 1
    row_count = view_count + (settings.start_samples - 1) * (config.order == "smart")
    layer_count = view_count * model.layers + row_count * (model.decoder_layers or model.layers)
    token_count = int(hardware.gpu_bytes * _ACTIVATION_SHARE) // (layer_bytes * layer_count)
    return 1 << max(token_count, 1).bit_length() - 1
