"""Timing jobs side by side, and printing each figure with its target and the hardware."""

from __future__ import annotations

import os
import platform
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import torch

from capnet.runtime.devices import pick_device
from capnet.storage.files import cache_root

# By a figure's label: the least or the most that it should be.
AT_LEAST = {
    "Photos to captions, balanced / eager fp32": 3,
    "Photos to captions, fast / eager fp32": 5.5,
    "Photos to captions, fast / SmolVLM-256M": 50,
    "Dev CIDEr, fast / best": 0.88,
    "CIDEr, exported file / capnet": 0.95,
    "Named exactly, exported file / capnet": 0.95,
    "Dev CIDEr, balanced / best": 0.97,
    "Throughput, 12-megapixel JPEG / 224 pixels": 0.75,
}
AT_MOST = {
    "One photo, cold process / import torch": 1.5,
    "One photo, cold exported file / import torch": 0.6,
    "Megabytes of the exported file": 140,
    "Megabytes with onnxruntime, numpy and Pillow": 350,
    "Megabytes downloaded for a first caption": 380,
    "Encoded photos, busy machine / idle": 2.5,
    "New photos, busy machine / idle": 2.5,
    "Time, 1,000 photos / 100": 11,
    "Peak memory, 1,000 photos / 100": 1.25,
    "Time of an epoch, all captions / a tenth": 11,
    "Minutes to train the news config": 15,
}


def side_by_side(jobs: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each job's median seconds. The jobs take turns, so that a drifting machine slows all."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            began = time.perf_counter()
            job()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            times[name].append(time.perf_counter() - began)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def report(label: str, figure: float, detail: str) -> None:
    """Print a figure and, if it has a target, whether that is met."""
    if label in AT_LEAST:
        verdict = "met" if figure >= AT_LEAST[label] else "MISSED"
        detail = f"[at least {AT_LEAST[label]}: {verdict}] {detail}"
    elif label in AT_MOST:
        verdict = "met" if figure <= AT_MOST[label] else "MISSED"
        detail = f"[at most {AT_MOST[label]}: {verdict}] {detail}"
    print(f"{label:<58}{figure:7.2f}   {detail}", flush=True)


def report_times(label: str, seconds: float, baseline: float) -> None:
    report(label, seconds / baseline, f"{seconds:.2f} s against {baseline:.2f} s")


@contextmanager
def no_features() -> Iterator[None]:
    """A cache with the user's graphs and weights, and no photo's features."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("graphs", "weights"):
            (cache_root() / name).mkdir(parents=True, exist_ok=True)
            Path(folder, name).symlink_to(cache_root() / name)
        with mock.patch.dict(os.environ, CAPNET_CACHE=folder):
            yield


def hardware(device: torch.device | None = None) -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    device = device or pick_device()
    parts = [
        named[1] if named else platform.processor(),
        torch.backends.cpu.get_cpu_capability(),
        f"{torch.get_num_threads()} cores",
        torch.cuda.get_device_name(device) if device.type == "cuda" else f"on {device}",
        *(f"{name} {version(name)}" for name in ("torch", "onnxruntime", "pillow")),
    ]
    return ", ".join(parts)
