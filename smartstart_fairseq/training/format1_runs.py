"""Resuming the runs of format 1, whose defaults differ from the current ones."""

from collections.abc import Callable
from typing import Any

from ..config.settings import Settings
from .resolved_config import ResolvedConfig

# The settings that format 1 lacked, with the values that it implied.
IMPLIED_SETTINGS = {"optimizer": "adam", "positions": "sinusoidal", "lossless": False}
_SMALL_DROPOUT = 0.2  # without R-Drop


def restore_missing_config(
    settings: Settings, resolve_fn: Callable[[Settings], ResolvedConfig]
) -> ResolvedConfig:
    """For a run that the printed commands trained, for which format 1 wrote no plan.json."""
    values: dict[str, Any] = dict(IMPLIED_SETTINGS)
    if not (settings.decoding_order or settings.init):
        values["decoding_order"] = "smart"
    config = resolve_fn(settings.model_copy(update=values))
    stored = config.model_dump(by_alias=True, exclude={"epochs"})
    if settings.dropout is None and config.model.size == "small" and not config.agreement:
        stored["dropout"] = max(config.dropout, _SMALL_DROPOUT)
    return ResolvedConfig.model_validate(stored)
