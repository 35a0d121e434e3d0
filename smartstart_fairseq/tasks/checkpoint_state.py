"""The task's entry in a checkpoint: `task_state["smartstart"]`."""

from typing import Any, NamedTuple

from ..errors import SmartStartError
from ..method.target_layout import DECODING_ORDERS, ROTATING_ORDERS, DecodingOrder

CHECKPOINT_FORMAT = 1


class SpecialSymbolConfig(NamedTuple):
    """What determines the symbols that are appended to the dictionaries."""

    order: DecodingOrder
    tags: list[str]

    def is_extension_of(self, other: "SpecialSymbolConfig") -> bool:
        """Whether every embedding row of a model with `other` keeps its meaning under this one."""
        is_rotating = self.order in ROTATING_ORDERS
        if other.order != self.order and not (is_rotating and other.order in ROTATING_ORDERS):
            return other.order == "l2r" and not (other.tags and is_rotating)
        return self.tags[: len(other.tags)] == other.tags

    def format_flags(self) -> str:
        tags = f" --lang-tags {','.join(self.tags)}" if self.tags else ""
        return f"--decoding-order {self.order}{tags}"


def serialize_task_state(symbols: SpecialSymbolConfig, dictionary_digest: str) -> dict[str, Any]:
    state = {"format": CHECKPOINT_FORMAT, "order": symbols.order, "tags": symbols.tags}
    return {"smartstart": state | {"dictionaries": dictionary_digest}}


def parse_task_state(
    task_state: dict[str, Any], dictionary_digest: str, checkpoint_name: str, data_directory: str
) -> SpecialSymbolConfig:
    """`dictionary_digest` is that of the dictionaries in `data_directory`, and has to match."""
    state = task_state.get("smartstart")
    if state is None:
        return SpecialSymbolConfig("l2r", [])  # trained by stock fairseq
    if state["format"] > CHECKPOINT_FORMAT:
        raise SmartStartError(
            f"{checkpoint_name} has format {state['format']}, from a newer smartstart_fairseq: "
            "upgrade to load it"
        )
    if state["order"] not in DECODING_ORDERS:
        raise SmartStartError(f"{checkpoint_name} is damaged: its order is {state['order']!r}")
    if state["dictionaries"] != dictionary_digest:
        raise SmartStartError(
            f"{checkpoint_name} was trained with other dictionaries than those in {data_directory}"
        )
    return SpecialSymbolConfig(state["order"], list(state.get("tags", [])))
