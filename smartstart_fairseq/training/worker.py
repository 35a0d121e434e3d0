"""fairseq-train as a child process, which reports a failure as a record and ends with its parent.

Usage: python -m MODULE WORKING_DIRECTORY FAILURE_PATH [fairseq-train's arguments]
"""

import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.distributed import utils as distributed_utils
from fairseq.trainer import Trainer
from fairseq_cli import train

from ..patches import apply_command_patches
from .failure import FailureRecord


def _exit_with_parent() -> None:
    """The parent keeps standard input open and writes nothing. All ranks share a process group."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


def _raise_out_of_memory(_trainer: Trainer, error: Exception) -> None:
    """Replaces `Trainer._log_oom`, after which fairseq would drop the batch."""
    raise MemoryError(str(error)) from error


def _run_rank(cfg: Any, working_directory: str, failure_path: str) -> None:
    # Only now: Python puts the directory that a process starts in on sys.path.
    os.chdir(working_directory)
    apply_command_patches()  # a spawned rank has not called `run_worker`
    Trainer._log_oom = _raise_out_of_memory
    try:
        train.main(cfg)
    except Exception as error:
        traceback.print_exc()
        # The first rank to fail has the cause. The others only lose their connection to it.
        with suppress(FileExistsError), Path(failure_path).open("x", encoding="utf-8") as file:
            file.write(FailureRecord.from_exception(error).model_dump_json())
        os._exit(1)  # a normal exit would wait for the other ranks


def _report_argument_error(failure_path: str, message: str) -> NoReturn:
    """The user's `fairseq_flags` may be invalid."""
    record = FailureRecord(kind="error", message=message)
    Path(failure_path).write_text(record.model_dump_json(), encoding="utf-8")
    sys.exit(message)


def run_worker(working_directory: str, failure_path: str, *arguments: str) -> None:
    apply_command_patches()
    parser = options.get_training_parser()
    parser.error = partial(_report_argument_error, failure_path)
    parsed = options.parse_args_and_arch(parser, list(arguments))
    distributed_utils.call_main(
        convert_namespace_to_omegaconf(parsed),
        _run_rank,
        working_directory=working_directory,
        failure_path=failure_path,
    )


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    run_worker(*sys.argv[1:])
