"""Measuring a command's wall time and peak memory."""

import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import torch

ON_GPU = torch.cuda.is_available()
ROOT = Path(__file__).parents[1]
TASK_ARGS = f"--user-dir {shlex.quote(str(ROOT / 'smartstart_fairseq'))} --task smartstart"
# Baselines never import smartstart_fairseq, which would apply its allocator and cache settings.
BASELINE_ARGS = f"--user-dir {shlex.quote(str(ROOT / 'benchmarks' / 'baselines'))}"
STOCK_TRAINING_ARGS = f"{BASELINE_ARGS} --criterion label_smoothed_cross_entropy"
_TUNING_VARIABLES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")


@dataclass(frozen=True)
class CommandResult:
    seconds: float
    peak_megabytes: int  # resident, on the host
    timed_lines: list[tuple[float, str]]  # each output line, with the seconds since the start

    @property
    def output(self) -> str:
        return "".join(line for _, line in self.timed_lines)


def _read_peak_megabytes(pid: int) -> int:
    """rusage would report this process's own peak where that is higher."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("VmHWM:"):
            return int(line.split()[1]) // 1024
    return 0


def run_command(
    command: str, cwd: Path, stdin: Path | None = None, **variables: str
) -> CommandResult:
    inherited = {name: value for name, value in os.environ.items() if name not in _TUNING_VARIABLES}
    environment = {
        **inherited,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        # This checkout's package, and the reference loss in tests/support.
        "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'tests'}",
        "PYTHONUNBUFFERED": "1",
        **variables,
    }
    timed_lines: list[tuple[float, str]] = []
    peak_megabytes, last_sample_time, start_time = 0, 0.0, time.perf_counter()
    with (
        open(stdin or os.devnull, "rb") as input_file,
        subprocess.Popen(
            shlex.split(command),
            cwd=cwd,
            env=environment,
            stdin=input_file,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        ) as process,
    ):
        for line in process.stdout or ():
            now = time.perf_counter()
            timed_lines.append((now - start_time, line))
            if now - last_sample_time > 0.02:
                peak_megabytes = max(peak_megabytes, _read_peak_megabytes(process.pid))
                last_sample_time = now
    result = CommandResult(time.perf_counter() - start_time, peak_megabytes, timed_lines)
    if process.returncode:
        raise RuntimeError(f"{command} failed ({process.returncode}):\n{result.output[-2000:]}")
    return result
