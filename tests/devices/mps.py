"""The operators that have kernels for the CPU and CUDA, but none for MPS.

With the oldest torch that capnet allows, `python -m tests.devices.mps` writes the list again.
"""

from importlib.resources import files
from pathlib import Path

import torch
import yaml

LIST = Path(__file__).with_name("not_on_mps.txt")


def installed_version():
    return ".".join(torch.__version__.split(".")[:2])


def listed():
    """The version of torch that the list is of, and its operators."""
    heading, *operators = LIST.read_text().splitlines()
    return heading.split()[-1], set(operators)


def in_installed_torch():
    """From the table of operators that torch's wheel carries."""
    table = files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    entries = {e["func"].split("(")[0]: e for e in yaml.load(table.read_text(), yaml.CSafeLoader)}
    missing = set()
    for name, entry in entries.items():
        kernels = entries[entry.get("structured_delegate", name)].get("dispatch", {})
        backends = set(", ".join([*kernels, *entry.get("dispatch", {})]).split(", "))
        is_generic = any(key.startswith("Composite") for key in backends)
        if backends >= {"CPU", "CUDA"} and "MPS" not in backends and not is_generic:
            missing.add(name)
    return missing


if __name__ == "__main__":
    lines = [f"# Not on MPS in torch {installed_version()}", *sorted(in_installed_torch())]
    LIST.write_text("\n".join(lines) + "\n")
