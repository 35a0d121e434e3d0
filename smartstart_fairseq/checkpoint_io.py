"""Reading fairseq checkpoints without running code, and writing them atomically."""

import argparse
import ast
import collections
import os
import pickle
import re
import threading
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .atomic_write import write_atomically
from .errors import SmartStartError

Checkpoint = dict[str, Any]

# The settings of text models that fairseq passes to eval() when they are strings.
_EVALUATED_SETTING = re.compile(
    r"\w*(xformers_att_config|xformers_blocksparse_layout|_cutoff|character_filters|coder_layers"
    r"|coder_attention|self_attention|project_input|gated_attention|downsample|pretrained"
    r"|conv_feature_layers)"
)
_LITERAL_NODES = (
    *(ast.Expression, ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.Add, ast.Mult, ast.USub),
)
_safe_globals_lock = threading.RLock()  # torch has one allow-list for all threads


def check_torch_version() -> None:
    """Before 2.10, a crafted file runs code despite `weights_only` (CVE-2026-24747)."""
    if torch.__version__ < "2.10":
        raise SmartStartError(
            f"torch {torch.__version__} lets a checkpoint run code when it is loaded: upgrade with "
            "pip install torch==2.10.0 torchaudio==2.10.0, whose default build supports the V100"
        )


def list_checkpoint_types() -> list[Any]:
    """The plain data types that fairseq saves and `weights_only` rejects by default."""
    from fairseq.logging import meters

    rebuild_array: Any = np.zeros(0).__reduce__()[0]
    rebuild_scalar: Any = np.float64(0).__reduce__()[0]
    return [
        argparse.Namespace,
        collections.defaultdict,
        dict,
        # Before version 0.10, fairseq pickled its meters, under another module name.
        *(
            (meter, f"fairseq.meters.{meter.__name__}")
            for meter in (meters.AverageMeter, meters.StopwatchMeter, meters.TimeMeter)
        ),
        # --eval-bleu's meters hold arrays. numpy 1 and 2 pickle them under different names.
        np.ndarray,
        np.dtype,
        *(type(np.dtype(name)) for name in ("int32", "int64", "float32", "float64")),
        *(
            (function, f"numpy.{core}.multiarray.{name}")
            for function, name in ((rebuild_array, "_reconstruct"), (rebuild_scalar, "scalar"))
            for core in ("core", "_core")
        ),
    ]


@contextmanager
def allow_checkpoint_types() -> Iterator[None]:
    """Add `list_checkpoint_types` to torch's allow-list for the duration of the block."""
    with _safe_globals_lock:
        # On exit torch removes all that it was given, including what the host program had allowed.
        allowed = torch.serialization.get_safe_globals()
        missing = [entry for entry in list_checkpoint_types() if entry not in allowed]
        with torch.serialization.safe_globals(missing):
            yield


def load_checkpoint(path: str | os.PathLike[str], lazy: bool = False) -> Checkpoint:
    """Load a checkpoint onto the CPU. If `lazy`, its tensors are memory-mapped.

    Raises SmartStartError if the file is damaged, or if loading or using it would run code.
    """
    check_torch_version()
    with open(path, "rb") as file, allow_checkpoint_types():
        try:
            is_mapped = lazy and zipfile.is_zipfile(path)  # torch's older format cannot be mapped
            source = os.fspath(path) if is_mapped else file
            checkpoint = torch.load(source, map_location="cpu", weights_only=True, mmap=is_mapped)
        except MemoryError:
            raise
        except Exception as error:  # a damaged pickle can raise anything
            call = re.search(r"GLOBAL (\S+)", str(error))
            if call and isinstance(error, pickle.UnpicklingError):
                raise SmartStartError(
                    f"{path} is refused: unpickling it would call {call[1]}"
                ) from None
            raise SmartStartError(f"{path} is damaged, truncated, or not a checkpoint") from None
    if not (isinstance(checkpoint, dict) and isinstance(checkpoint.get("model"), Mapping)):
        raise SmartStartError(f"{path} is not a fairseq checkpoint: it has no weights")
    for name, value in _iterate_string_settings([checkpoint.get("args"), checkpoint.get("cfg")]):
        if _EVALUATED_SETTING.fullmatch(name) and not _is_literal(value):
            raise SmartStartError(f"{path} is refused: its setting {name} would call {value!r}")
    return checkpoint


def _iterate_string_settings(configs: list[Any]) -> Iterator[tuple[str, str]]:
    """Yield the name and value of every string in `configs`, at any depth."""
    visited_ids = set()
    while configs:
        config = configs.pop()
        config = vars(config) if isinstance(config, argparse.Namespace) else config
        if isinstance(config, Mapping) and id(config) not in visited_ids:
            visited_ids.add(id(config))
            configs += config.values()
            yield from ((str(key), text) for key, text in config.items() if isinstance(text, str))


def _is_literal(text: str) -> bool:
    if "${" in text:  # omegaconf would interpolate another setting here
        return False
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError):
        return True  # eval() cannot run it either
    return all(isinstance(node, _LITERAL_NODES) for node in ast.walk(tree))


@contextmanager
def report_write_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn a failure to write the checkpoint `path` into a SmartStartError."""
    try:
        yield
    except (OSError, RuntimeError) as error:  # torch's writer raises RuntimeError
        raise SmartStartError(
            f"cannot write {path} ({str(error).partition(os.linesep)[0]}): is the disk full? "
            "Earlier checkpoints are intact"
        ) from error


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    with report_write_errors(path), write_atomically(path) as temp_path, temp_path.open("wb") as f:
        torch.save(checkpoint, f)
