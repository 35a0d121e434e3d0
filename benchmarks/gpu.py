"""Updates and beam search in fp16 against stock fairseq, with and without CUDA graphs.

Without a GPU it runs a few steps of the small model in fp32, as a smoke test.
"""

from itertools import pairwise
from pathlib import Path
from statistics import median

from .decoding import parse_sentence_rate, write_untrained_models
from .process import BASELINE_ARGS, ON_GPU, STOCK_TRAINING_ARGS, TASK_ARGS, run_command
from .tables import print_table
from .training import parse_updates
from .workloads import build_training_command, prepare_workload

_MODEL = "iwslt" if ON_GPU else "small"
_PRECISION = "--fp16" if ON_GPU else ""
_PLUGIN = f"{TASK_ARGS} --criterion smartstart"
_TRAINING_FLAGS = {
    "stock": STOCK_TRAINING_ARGS,
    "l2r": f"{_PLUGIN} --decoding-order l2r",
    "l2r, graphs": f"{_PLUGIN} --decoding-order l2r --cuda-graphs",
    "soft, S = 8, graphs": f"{_PLUGIN} --start-samples 8 --cuda-graphs",
}
_DECODING_FLAGS = {"stock": BASELINE_ARGS, "l2r, graphs": f"{TASK_ARGS} --cuda-graphs"}
# By tokens in a batch. The second half is timed, when most shapes have been captured.
_UPDATE_COUNTS = {1024: 400, 8192: 160} if ON_GPU else {256: 4}
_LOG_INTERVAL = 20 if ON_GPU else 1
# By sentences in a batch: one in this many batches is decoded.
_SHARD_COUNTS = {1: 64, 32: 2, 128: 1} if ON_GPU else {32: 8}


def _time_update(directory: Path, token_count: int, flags: str) -> float:
    command = build_training_command(_MODEL, token_count, "max-tokens")
    options = f"--max-update {_UPDATE_COUNTS[token_count]} --log-interval {_LOG_INTERVAL} --no-save"
    # A loss scale of 1: an overflow would skip a batch in only some systems.
    result = run_command(f"{command} {flags} {options} {_PRECISION} --fp16-init-scale 1", directory)
    timestamps = [timestamp for timestamp, _ in parse_updates(result)]
    intervals = [end - begin for begin, end in pairwise(timestamps[len(timestamps) // 2 - 1 :])]
    return median(intervals) / _LOG_INTERVAL


def benchmark_gpu(data_directory: Path, work_directory: Path) -> None:
    directory = prepare_workload(data_directory, work_directory, _MODEL, "talks")
    for token_count in _UPDATE_COUNTS:
        seconds = {
            name: _time_update(directory, token_count, flags)
            for name, flags in _TRAINING_FLAGS.items()
            if token_count <= 1024 or name in ("stock", "l2r, graphs")
        }
        print_table(
            f"Update: {_MODEL} on IWSLT14, {token_count:,} tokens",
            ["", "ms", "speed / stock's"],
            ([n, f"{1000 * s:.1f}", f"{seconds['stock'] / s:.2f}"] for n, s in seconds.items()),
        )

    length, rows = write_untrained_models(directory, _MODEL, ["l2r"]), []
    for batch_size, shard_count in _SHARD_COUNTS.items():
        command = (
            f"fairseq-generate . --path l2r.pt --gen-subset valid --beam 5 --quiet {_PRECISION} "
            f"--batch-size {batch_size} --num-shards {shard_count} --num-workers 0 "
            f"--required-batch-size-multiple 1 --min-len {length} --max-len-b {length} "
            "--distributed-world-size 1"
        )
        stock, plugin = (
            parse_sentence_rate(run_command(f"{command} {flags}", directory))
            for flags in _DECODING_FLAGS.values()
        )
        rows.append([batch_size, f"{stock:.1f}", f"{plugin:.1f}", f"{plugin / stock:.2f}"])
    print_table(
        f"Beam 5, sentences a second: {_MODEL}, untrained, {length} tokens for each of IWSLT14",
        ["Batch", *_DECODING_FLAGS, "speed / stock's"],
        rows,
    )
