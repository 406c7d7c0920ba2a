"""`python -m benchmarks --only gpu`"""

import os
import subprocess
import sys

import pytest
import torch

from benchmarks import gpu
from benchmarks.gpu.paths import DevicePath, Job, Paths, Sizes
from capnet.training.board import Board
from tests.devices.fake_gpu import DEVICE
from tests.support import ROOT

TINY = Sizes(
    width=64,
    depth=4,
    photos=10,
    compared=1,
    repeats=1,
    words=40,
    steps=1,
    batch=4,
    goal_photos=10,
    goal_epochs=1,
)


def verdicts(output):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines()]
    return {row[0]: row[-1] for row in [row for row in rows if row][2:]}


@pytest.fixture
def quick(monkeypatch):
    """Inductor has no kernels for the fake GPU, and each run here takes few steps."""
    monkeypatch.setattr(torch, "compile", lambda function, dynamic: function)
    monkeypatch.setattr("capnet.training.trainer._FEWEST_STEPS", 1)
    monkeypatch.setattr(Board, "add", lambda *_: None)


def test_every_path_agrees_on_the_fake_gpu(activity, quick, capsys, cache):
    passed = gpu.check(DEVICE, TINY)
    output = capsys.readouterr().out
    table = verdicts(output)
    assert "8 photos in" in table.pop("JPEGs to a trained gated model"), output
    assert passed, output
    assert len(table) == 24
    assert set(table.values()) <= {"ok", "no time left"}
    assert list(cache.iterdir()) == []


def test_a_path_that_differs_or_fails_is_shown_and_the_rest_still_run(quick, capsys, monkeypatch):
    def path(name, result):
        job = Job(lambda: 1 / result, count=1)
        return DevicePath(name, lambda device: job, min, 1, reference=lambda: Job(lambda: 1, 1))

    monkeypatch.setattr(Paths, "__iter__", lambda _: iter(map(path, "abc", [2, 0, 1])))
    assert not gpu.check(torch.device("cpu"), TINY)
    table = verdicts(capsys.readouterr().out)
    assert (table["a"], table["c"]) == ("DIFFERS", "ok")
    assert table["b"].startswith("FAILS at test_machine_check.py")
    assert "ZeroDivisionError" in table["b"]


@pytest.mark.slow
def test_the_command_runs_offline_on_the_cpu(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "--only", "gpu", "--device", "cpu"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    output = subprocess.check_output(command, cwd=ROOT, env=offline, text=True)
    assert "21 of 21 paths pass" in output
    assert set(verdicts(output).values()) <= {"ok", "no time left"}
