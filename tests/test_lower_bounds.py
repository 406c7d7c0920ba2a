"""The oldest libraries that `pyproject.toml` allows are ones that work."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support import ROOT


def lower_bounds():
    """Of all that a user can install. Each must have one."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [lines for name, lines in project["optional-dependencies"].items() if name != "dev"]
    requirements = [
        Requirement(line) for lines in (project["dependencies"], *extras) for line in lines
    ]
    return {
        canonicalize_name(requirement.name): next(
            (Version(s.version) for s in requirement.specifier if s.operator == ">="), None
        )
        for requirement in requirements
        if requirement.name != "capnet"
    }


def install_oldest(folder):
    """An environment in `folder`. Gives its Python."""

    def uv(*arguments):
        return subprocess.check_output([sys.executable, "-m", "uv", *arguments], cwd=ROOT)

    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", python, "--resolution", "lowest-direct", "-e", ".[dev]")
    listed = json.loads(uv("pip", "list", "--python", python, "--format", "json"))
    installed = {canonicalize_name(row["name"]): Version(row["version"]) for row in listed}
    # A bound that the others do not allow has not been tried.
    assert {name: installed.get(name) for name in lower_bounds()} == lower_bounds()
    if english := find_spec("en_core_web_sm"):  # it is not on PyPI
        for part in Path(english.origin).parents[1].glob("en_core_web_sm*"):
            shutil.copytree(part, next(folder.rglob("site-packages")) / part.name)
    return python


def test_every_dependency_has_a_lower_bound():
    assert [name for name, bound in lower_bounds().items() if bound is None] == []


@pytest.mark.slow
def test_the_suite_passes_with_every_dependency_at_its_lower_bound(tmp_path):
    python = install_oldest(tmp_path / "venv")
    done = subprocess.run([python, "-m", "pytest"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-10_000:]
