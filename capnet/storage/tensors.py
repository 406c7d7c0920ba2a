"""Safetensors files that say which stored format they are, and carry a checksum."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import xxhash
from torch import Tensor

from capnet.errors import CapnetError, reason
from capnet.storage.files import stamp, unstamp_versioned
from capnet.storage.writing import write_bytes


def write_tensors(
    path: Path, kind: str, version: int, tensors: Mapping[str, Tensor], notes: dict[str, Any]
) -> None:
    # Copies, because cuDNN keeps an LSTM's tensors in one buffer and safetensors refuses those.
    apart = {name: t.detach().to("cpu", copy=True).contiguous() for name, t in tensors.items()}
    notes = {**notes, "checksum": _checksum(apart)}
    header = {"capnet": stamp(kind, version, notes).decode()}
    write_bytes(path, safetensors.torch.save(apart, header))


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the notes, with the `checksum` and the `version` that it was stored in."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            stored, notes = unstamp_versioned(
                kind, version, (file.metadata() or {}).get("capnet", "{}"), path
            )
            # Copies, so that the file is not held open and can be replaced.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, safetensors.SafetensorError) as error:
        raise CapnetError(f"{path}: missing or damaged: {reason(error)}") from error
    checksum = _checksum(tensors)
    if notes.setdefault("checksum", checksum) != checksum:  # version 1 may have none
        raise CapnetError(f"{path}: damaged: its contents do not match their checksum")
    return tensors, notes | {"version": stored}


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    checksum = xxhash.xxh3_64()
    for name, tensor in sorted(tensors.items()):
        checksum.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        if tensor.numel():
            checksum.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return checksum.hexdigest()
