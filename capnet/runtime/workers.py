"""Threads that each use one core. They last as long as the process, and every job shares them.

torch's own threads split each operation, and spin until the slowest has its part done. That gains
little on a search's small matrices, and on a busy machine every operation waits for the scheduler.
"""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple, TypeVar

import joblib
import torch

from capnet.runtime.processes import Shard

T = TypeVar("T")

_MOST_LOADERS = 32  # more would only queue for the interpreter's lock
_starting = threading.Lock()
_this_thread = threading.local()  # a worker has the `count` of its pools


class Workers(NamedTuple):
    threads: int
    encoding: ThreadPoolExecutor
    decoding: ThreadPoolExecutor  # apart, so that a batch need not queue behind the next photos


@functools.cache
def allowed_cores() -> int:
    """torch counts the machine's cores, even in a container that may use only a few."""
    return int(joblib.cpu_count())


def workers(device: torch.device | None = None) -> Workers:
    """As many as torch has threads. A forked process inherits no thread, so it starts its own.

    For a GPU they only load photos, and take this process's share of all cores: `torchrun` leaves
    torch a single thread, which could not keep up.
    """
    count = getattr(_this_thread, "count", min(torch.get_num_threads(), allowed_cores()))
    if device is not None and device.type != "cpu":
        count = max(count, min(allowed_cores() // Shard.of_machine().count, _MOST_LOADERS))
    with _starting:
        return _start(count, os.getpid())


def on_one_core(device: torch.device, work: Callable[..., T], *arguments: Any) -> Future[T]:
    """For short work. For a GPU, or where torch has one thread, it is done before this returns."""
    if device.type == "cpu" and torch.get_num_threads() > 1:
        return workers().decoding.submit(work, *arguments)
    done: Future[T] = Future()
    done.set_result(work(*arguments))
    return done


@functools.cache
def _start(count: int, process: int) -> Workers:
    threads = torch.get_num_threads()
    try:
        return Workers(count, _one_core_pool(count), _one_core_pool(count))
    finally:
        # torch keeps a count for each thread, but gives new threads the last one that was set.
        torch.set_num_threads(threads)


def _one_core_pool(size: int) -> ThreadPoolExecutor:
    pool, all_started = ThreadPoolExecutor(size, "capnet"), threading.Barrier(size)

    def use_one_core() -> None:
        torch.get_num_threads()  # or the thread's first operation would undo the next line
        torch.set_num_threads(1)
        _this_thread.count = size
        all_started.wait()

    wait([pool.submit(use_one_core) for _ in range(size)])
    return pool
