"""A check of one machine: every path on a device and on the CPU, as a table for a bug report."""

from __future__ import annotations

import logging
import os
import platform
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import torch

import capnet
from benchmarks.gpu import seeded
from benchmarks.gpu.measure import Measurement, measure
from benchmarks.gpu.paths import CPU, DevicePath, Paths, Sizes
from benchmarks.timing import hardware
from capnet.errors import reason
from capnet.runtime.devices import backend

_LAST_START = 300  # seconds; no compiling starts later, so that a slow machine ends in time
_GOAL = 60  # seconds
_COLUMNS = {"Path": 37, "Agreement": 9, "Least": 5, "CPU, a second": 13}
_COLUMNS |= {"Device, a second": 16, "Peak MB": 7, "Verdict": 7}


def check(device: torch.device, sizes: Sizes | None = None) -> bool:
    """Print the table, and say whether every path agrees. capnet does not compile, so a failure
    to compile is shown but does not count."""
    began, sizes = time.monotonic(), sizes or Sizes()
    half_type = backend(device).half_type(device) or torch.float32
    print(f"capnet {capnet.__version__}, {platform.platform()}, Python {platform.python_version()}")
    print(f"{hardware(device)}; training in {half_type}\n")
    _print_row(*_COLUMNS)
    _print_row(*("-" * width for width in _COLUMNS.values()))
    with _workspace(sizes) as paths:
        table = _Table(device)
        verdicts = [table.add(path) for path in paths]
        # Only CUDA is expected to do this in the time that the whole check has.
        if device.type not in ("cpu", "mps"):
            verdicts.append(table.add_goal(paths))
        for path in paths:
            if path.compiled and time.monotonic() - began < _LAST_START:
                table.add(path, compiled=True)
            elif path.compiled:
                _print_row(f"{path.name}, compiled", verdict="no time left")
    minutes = (time.monotonic() - began) / 60
    print(f"\n{sum(verdicts)} of {len(verdicts)} paths pass, in {minutes:.1f} minutes")
    return all(verdicts)


class _Table:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._on_cpu: dict[str, Measurement] = {}

    def add(self, path: DevicePath, compiled: bool = False) -> bool:
        name = f"{path.name}, compiled" if compiled else path.name
        with _failure_as_row(name), ExitStack() as patches:
            expected = self._reference(path)
            for owner, method in path.compiled if compiled else ():
                faster = torch.compile(getattr(owner, method), dynamic=True)
                patches.enter_context(mock.patch.object(owner, method, faster))
            ours = measure(path.job(self._device), self._device)
            agreement = path.agreement(ours.result, expected.result)
            agrees = agreement >= path.least
            figures = f"{agreement:.4f}", path.least, _rate(expected), _rate(ours), _peak(ours)
            _print_row(name, *figures, verdict="ok" if agrees else "DIFFERS")
            return agrees
        return False

    def add_goal(self, paths: Paths) -> bool:
        name = "JPEGs to a trained gated model"
        with _failure_as_row(name):
            ours = measure(paths.goal(self._device), self._device)
            verdict = f"{ours.count:,} photos in {ours.seconds:.0f} s; the goal is {_GOAL} s"
            _print_row(name, "", "", "", _rate(ours), _peak(ours), verdict=verdict)
            return True
        return False

    def _reference(self, path: DevicePath) -> Measurement:
        if path.name not in self._on_cpu:
            # With a cache of its own, so that the device has to encode for itself.
            cache = os.path.join(os.environ["CAPNET_CACHE"], "reference")
            with mock.patch.dict(os.environ, CAPNET_CACHE=cache):
                job = path.reference() if path.reference else path.job(CPU)
                self._on_cpu[path.name] = measure(job, CPU)
        return self._on_cpu[path.name]


@contextmanager
def _workspace(sizes: Sizes) -> Iterator[Paths]:
    """Nothing of the user's is read or written. Made-up captions would only draw warnings."""
    with (
        tempfile.TemporaryDirectory(prefix="capnet-", ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, CAPNET_CACHE=os.path.join(folder, "cache")),
        seeded.seeded_encoders(Path(folder), sizes.width, sizes.depth) as weights,
    ):
        logging.disable(logging.WARNING)
        try:
            yield Paths(Path(folder), weights, sizes)
        finally:
            logging.disable(logging.NOTSET)


@contextmanager
def _failure_as_row(name: str) -> Iterator[None]:
    """One path's failure must not hide the others."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [f for f in frames if Path(f.filename).is_relative_to(capnet.__path__[0])]
        last = (ours or frames)[-1]
        place = f"{Path(last.filename).name}, line {last.lineno}"
        _print_row(name, verdict=f"FAILS at {place}: {type(error).__name__}: {reason(error):.200}")


def _rate(measurement: Measurement) -> str:
    return f"{measurement.count / measurement.seconds:,.1f}"


def _peak(measurement: Measurement) -> str:
    return f"{measurement.peak_bytes / 1e6:,.0f}"


def _print_row(*cells: Any, verdict: str | None = None) -> None:
    """In Markdown."""
    if verdict is not None:
        cells = (*cells, *[""] * (len(_COLUMNS) - 1 - len(cells)), verdict)
    padded = (str(cell).ljust(width) for cell, width in zip(cells, _COLUMNS.values(), strict=True))
    print(f"| {' | '.join(padded)} |", flush=True)
