"""Threads that each use one core. They last as long as the process, and every job shares them."""

import functools
import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import torch

from capnet.runtime.processes import Shard

_MOST_LOADERS = 32  # more would only queue for the interpreter's lock
_starting = threading.Lock()


class Workers(NamedTuple):
    threads: int
    encoding: ThreadPoolExecutor
    decoding: ThreadPoolExecutor  # apart, so that a batch need not queue behind the next photos


def workers(device: torch.device | None = None) -> Workers:
    """As many as torch has threads. A forked process inherits no thread, so it starts its own.

    For a GPU they only load photos, and take this process's share of all cores: `torchrun` leaves
    torch a single thread, which could not keep up.
    """
    count = torch.get_num_threads()
    if device is not None and device.type != "cpu":
        cores = (os.cpu_count() or 1) // Shard.of_machine().count
        count = max(count, min(cores, _MOST_LOADERS))
    with _starting:
        return _start(count, os.getpid())


@functools.cache
def _start(count: int, process: int) -> Workers:
    threads = torch.get_num_threads()
    try:
        return Workers(count, _one_core_pool(count), _one_core_pool(max(1, count // 4)))
    finally:
        # torch keeps a count for each thread, but gives new threads the last one that was set.
        torch.set_num_threads(threads)


def _one_core_pool(size: int) -> ThreadPoolExecutor:
    pool, all_started = ThreadPoolExecutor(size, "capnet"), threading.Barrier(size)

    def use_one_core() -> None:
        torch.get_num_threads()  # or the thread's first operation would undo the next line
        torch.set_num_threads(1)
        all_started.wait()

    wait([pool.submit(use_one_core) for _ in range(size)])
    return pool
