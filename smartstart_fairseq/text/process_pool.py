"""Ordered parallel map over a stream, in forked processes and in constant memory."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import TypeVar

from ..errors import SmartStartError

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

_BATCH_SIZE = 2000
_SERIAL_ITEM_COUNT = 10_000  # shorter inputs do not amortize the workers' start-up
_MAX_WORKERS = 16


def split_into_batches(
    items: Iterable[ItemT], batch_size: int | None = None
) -> Iterator[list[ItemT]]:
    iterator = iter(items)
    return iter(lambda: list(islice(iterator, batch_size or _BATCH_SIZE)), [])


def _get_worker_count() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    return min(len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1, _MAX_WORKERS)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _initialize_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # not the handler inherited from the parent
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _map_batch(function: Callable[[ItemT], ResultT], batch: list[ItemT]) -> list[ResultT]:
    return list(map(function, batch))


def map_in_processes(
    function: Callable[[ItemT], ResultT], items: Iterable[ItemT]
) -> Iterator[ResultT]:
    """Like `map`, for a picklable `function`.

    Workers are forked: a new interpreter would import torch again, with the working directory on
    `sys.path`. They inherit the caches that `function` filled on the first items.
    """
    iterator, worker_count = iter(items), _get_worker_count()
    yield from map(function, islice(iterator, _SERIAL_ITEM_COUNT if worker_count > 1 else None))
    # Unlike multiprocessing.Pool, the executor raises instead of hanging when a worker is killed.
    context = multiprocessing.get_context("fork")
    pending: deque[Future[list[ResultT]]] = deque()
    executor = None
    try:
        for batch in split_into_batches(iterator):
            executor = executor or ProcessPoolExecutor(worker_count, context, _initialize_worker)
            pending.append(executor.submit(_map_batch, function, batch))
            if len(pending) > 2 * worker_count:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()
    except BrokenProcessPool:
        raise SmartStartError("a worker process was killed, possibly for lack of memory") from None
    finally:
        if executor:
            executor.shutdown(cancel_futures=True)
