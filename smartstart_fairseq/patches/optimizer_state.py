"""Resuming under another precision: --fp16 keeps one flat optimizer state for all parameters."""

from typing import Any

import torch


def has_other_layout(checkpoint: dict[str, Any], trainer: Any) -> bool:
    """Whether `checkpoint` has the state of the trainer's optimizer under another wrapper."""
    if not (checkpoint.get("cfg") and checkpoint.get("last_optimizer_state")):
        return False
    saved_cfg = checkpoint["cfg"]["optimizer"] or {}
    saved_cfg = saved_cfg if isinstance(saved_cfg, dict) else vars(saved_cfg)  # a legacy optimizer
    if saved_cfg.get("_name") != trainer.cfg.optimizer._name:
        return False
    saved_name = checkpoint["optimizer_history"][-1]["optimizer_name"]
    return bool(saved_name != type(trainer.optimizer).__name__)


def convert_layout(saved: dict[str, Any], parameters: list[torch.Tensor]) -> dict[str, Any]:
    """The optimizer state dict `saved`, with its moments split or concatenated for `parameters`."""
    if len(saved["param_groups"][0]["params"]) == len(parameters):  # neither is flat
        return saved
    saved_states = [saved["state"][index] for index in sorted(saved["state"])]
    states = [dict(saved_states[0]) if saved_states else {} for _ in parameters]
    sizes = [parameter.numel() for parameter in parameters]
    for name, value in list(states[0].items()):
        if torch.is_tensor(value) and value.dim():
            chunks = torch.cat([state[name].flatten() for state in saved_states]).split(sizes)
            for state, chunk, parameter in zip(states, chunks, parameters, strict=True):
                state[name] = chunk.view_as(parameter).clone()
    group = saved["param_groups"][0] | {"params": list(range(len(parameters)))}
    return {"state": dict(enumerate(states)), "param_groups": [group]}


def restore_converted_state(checkpoint: dict[str, Any], trainer: Any) -> None:
    """Restore the optimizer, scheduler and update count after the model's weights have loaded."""
    history = checkpoint["optimizer_history"][-1]
    trainer._build_optimizer()  # --fp16's fp32 copy of the weights must be of the loaded ones
    trainer.lr_scheduler.load_state_dict(history["lr_scheduler_state"])
    parameters = list(trainer.optimizer.params)
    state = convert_layout(checkpoint["last_optimizer_state"], parameters)
    trainer.optimizer.load_state_dict(state)
    trainer.set_num_updates(history["num_updates"])
