"""Whole commands: the cold start, and time and memory as the photos grow tenfold."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from functools import partial

from benchmarks.timing import no_features, report, side_by_side
from capnet.datasets import Dataset

# Linux starts a child's peak memory at its parent's, so a small process stands between.
_MEASURE = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def cold_start(dataset: Dataset) -> None:
    jobs = {
        "torch": partial(_run, "-c", "import torch"),
        "capnet": partial(_run, "-m", "capnet", "caption", dataset.dev[0].photo),
    }
    jobs["capnet"]()  # builds the graph, if this machine never has
    seconds = side_by_side(jobs, rounds=7)
    detail = f"{seconds['capnet']:.2f} s against {seconds['torch']:.2f} s"
    report("One photo, cold process / import torch", seconds["capnet"] / seconds["torch"], detail)


def scaling(dataset: Dataset) -> None:
    seconds, peaks = [], []
    for count in (100, 1000):
        photos = [example.photo for example in dataset.test[:count]]
        began = time.perf_counter()
        peak = _run("-c", _MEASURE, sys.executable, "-m", "capnet", "caption", *photos)
        seconds.append(time.perf_counter() - began)
        peaks.append(int(peak) / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
    report("Time, 1,000 photos / 100", seconds[1] / seconds[0], f"{seconds[1]:.0f} s")
    report("Peak memory, 1,000 photos / 100", peaks[1] / peaks[0], f"{peaks[1]:.0f} MB")


def _run(*arguments: str | os.PathLike[str]) -> bytes:
    with no_features():
        return subprocess.check_output([sys.executable, *arguments])
