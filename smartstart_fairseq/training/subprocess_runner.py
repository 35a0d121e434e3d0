"""Running the training worker, with its output in a log file and its progress on the console."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from ..config.devices import Hardware
from ..errors import SmartStartError, import_extra
from ..patches import limit_thread_spinning
from ..storage.checkpoints import LAST_CHECKPOINT
from ..storage.records import read_record
from .failure import FailureRecord, OutOfMemoryError
from .fairseq_arguments import PLUGIN_DIRECTORY, TrainerCommand
from .log_parser import parse_log_line
from .progress import TrainingProgress

_WORKER_MODULE = f"{__package__}.worker"
_LAUNCHER_VARIABLES = ("RANK", "WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def run_training(
    command: TrainerCommand,
    hardware: Hardware,
    working_directory: Path,
    log_path: Path,
    console: Console,
) -> None:
    """Run `command`. Whenever memory runs out, resume with smaller passes and the same batch."""
    if command.settings.tensorboard:  # without it, fairseq only logs a warning
        import_extra("tensorboard", "tensorboard", "the setting tensorboard")
    metric_name = "BLEU" if command.has_spaced_words else "subword BLEU"
    last_path = working_directory / command.checkpoint_directory / LAST_CHECKPOINT
    while True:
        arguments = command.build_arguments(hardware)
        console.print(
            f"{'Resuming' if last_path.exists() else 'Training'} a {command.config.model.size} "
            f"model on {hardware} in {hardware.precision}, for up to {command.update_count:,} "
            f"updates; fairseq's log is {log_path}"
        )
        progress = TrainingProgress(console, command.last_update, metric_name)
        try:
            return _run_attempt(arguments, hardware, working_directory, log_path, progress)
        except OutOfMemoryError:
            command = _halve_pass_size(command, hardware, log_path, console)


def _halve_pass_size(
    command: TrainerCommand, hardware: Hardware, log_path: Path, console: Console
) -> TrainerCommand:
    max_tokens, _ = command.split_batch(hardware)
    settings = command.settings.model_copy(update={"device_tokens": max_tokens // 2})
    command = replace(command, settings=settings)
    new_max_tokens, _ = command.split_batch(hardware)
    if new_max_tokens == max_tokens:
        raise SmartStartError(
            f"out of memory with {max_tokens:,} tokens in a pass, the least that max_length="
            f"{settings.max_length} allows: lower max_length, size or start_samples; "
            f"the log is {log_path}"
        )
    console.print(
        f"Out of memory with {max_tokens:,} tokens in a pass. Continuing with device_tokens="
        f"{new_max_tokens}; an update still has batch_tokens={command.config.batch_tokens}"
    )
    return command


def _run_attempt(
    arguments: list[str],
    hardware: Hardware,
    working_directory: Path,
    log_path: Path,
    progress: TrainingProgress,
) -> None:
    """Paths in `arguments` are relative to `working_directory`: fairseq splits paths at colons."""
    with tempfile.TemporaryDirectory() as temp_directory:
        failure_path = Path(temp_directory, "failure.json")
        worker_arguments = [str(working_directory.resolve()), str(failure_path), *arguments]
        environment = _build_environment(hardware)
        exit_code = run_worker_process(worker_arguments, environment, log_path, progress)
        failure = read_record(failure_path, FailureRecord)
    if exit_code:
        cause = f"killed by signal {-exit_code}" if exit_code < 0 else f"exit status {exit_code}"
        if exit_code == -signal.SIGKILL:
            cause += ", perhaps for lack of memory: try a lower device_tokens"
        raise (failure or FailureRecord(kind="error", message=cause)).to_exception(log_path)


def _build_environment(hardware: Hardware) -> dict[str, str]:
    # With a launcher's variables, fairseq would wait for the launcher's other ranks.
    environment = {name: os.environ[name] for name in os.environ.keys() - _LAUNCHER_VARIABLES}
    environment |= {"PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1", "LOGLEVEL": "INFO"}
    limit_thread_spinning(environment)
    if search_path := environment.get("PYTHONPATH"):  # the worker starts in another directory
        entries = search_path.split(os.pathsep)
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, entries))
    if hardware.device == "cpu":  # fairseq would still allocate on a GPU, which may be full
        environment["CUDA_VISIBLE_DEVICES"] = ""
    if hardware.rank_count > 1:
        environment["OMP_NUM_THREADS"] = str(hardware.threads_per_rank)
    return environment


def run_worker_process(
    arguments: list[str], environment: dict[str, str], log_path: Path, progress: TrainingProgress
) -> int:
    """Run the worker to its end, with its output appended to the log. Returns its exit code."""
    with (
        log_path.open("a", encoding="utf-8", buffering=1) as log_file,
        subprocess.Popen(
            [sys.executable, "-m", _WORKER_MODULE, *arguments],
            cwd=PLUGIN_DIRECTORY.parent,  # it goes on sys.path, so it must not be the user's
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process,
        progress.bar,
    ):
        try:
            for line in process.stdout or ():
                log_file.write(line)
                if metrics := parse_log_line(line):
                    progress.show_metrics(metrics)
            return process.wait()
        finally:
            with suppress(ProcessLookupError, PermissionError):  # every process has ended
                os.killpg(process.pid, signal.SIGKILL)
