"""Choosing where tensors live."""

from __future__ import annotations

import torch

from capnet.errors import CapnetError


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The device asked for; by default CUDA, then MPS, then the CPU."""
    counts = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    present = [kind for kind, count in counts.items() if count]
    if name is None or name == "auto":
        return torch.device(present[0])
    kind, _, index = str(name).lower().partition(":")
    if kind not in present or (index and not (index.isdecimal() and int(index) < counts[kind])):
        raise CapnetError(f"device {str(name)!r} is not available; there is {', '.join(present)}")
    return torch.device(kind, int(index)) if index else torch.device(kind)
