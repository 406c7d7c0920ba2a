"""A job's result, its speed, and the most memory that it held on its device."""

from __future__ import annotations

import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from benchmarks.gpu.paths import Job
from capnet.errors import optional
from capnet.runtime.devices import backend


@dataclass(frozen=True)
class Measurement:
    result: Any
    count: int
    seconds: float
    peak_bytes: int


def measure(job: Job, device: torch.device) -> Measurement:
    backend(device).synchronize(device)
    with _peak_memory(device) as peak:
        began = time.perf_counter()
        result = job.run()
        backend(device).synchronize(device)
        return Measurement(result, job.count, time.perf_counter() - began, peak())


@contextmanager
def _peak_memory(device: torch.device) -> Iterator[Callable[[], int]]:
    if device.type == "cuda":
        gc.collect()
        torch.cuda.reset_peak_memory_stats(device)
        yield lambda: torch.cuda.max_memory_allocated(device)
    elif device.type == "mps":
        gc.collect()
        torch.mps.empty_cache()
        yield torch.mps.driver_allocated_memory  # it counts what was freed since then, too
    else:
        with _sampled_process_memory() as samples:
            yield lambda: max(samples)


@contextmanager
def _sampled_process_memory() -> Iterator[list[int]]:
    process, done = optional("psutil", "dev").Process(), threading.Event()
    samples = [process.memory_info().rss]

    def sample() -> None:
        while not done.wait(0.02):
            samples.append(process.memory_info().rss)

    (thread := threading.Thread(target=sample)).start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()
