"""Whole commands: the first run, a cold start, a busy machine, and ten times the photos."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.timing import no_features, report, report_times, side_by_side
from capnet.datasets import Dataset
from capnet.runtime.workers import allowed_cores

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
    report_times("One photo, cold process / import torch", seconds["capnet"], seconds["torch"])


def first_download(dataset: Dataset) -> None:
    """All that a machine which has nothing keeps of the hub."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "hub")
        empty = {"HF_HOME": str(home), "CAPNET_CACHE": str(Path(folder, "cache"))}
        command = [sys.executable, "-m", "capnet", "caption", str(dataset.dev[0].photo)]
        subprocess.check_output(command, env=os.environ | empty)
        size = sum(path.lstat().st_size for path in home.rglob("*") if path.is_file())
    report("Megabytes downloaded for a first caption", size / 1e6, "")


def busy(dataset: Dataset) -> None:
    """With a busy loop on every core, a fair share would take twice as long."""
    command = [
        sys.executable,
        "-m",
        "capnet",
        "caption",
        *(str(e.photo) for e in dataset.dev[:250]),
    ]

    def caption(flags: list[str], loops: int) -> None:
        others = [
            subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(loops)
        ]
        try:
            subprocess.check_output(command + flags)
        finally:
            for other in others:
                other.kill()
                other.wait()

    caption([], 0)
    for name, flags, rounds in (("Encoded", [], 3), ("New", ["--no-cache"], 1)):
        jobs = {
            "idle": partial(caption, flags, 0),
            "busy": partial(caption, flags, allowed_cores()),
        }
        seconds = side_by_side(jobs, rounds)
        report_times(f"{name} photos, busy machine / idle", seconds["busy"], seconds["idle"])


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
