"""The small updates that make a cheap tower give the full one's features."""

from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from capnet.errors import CapnetError
from capnet.storage.tensors import read_tensors, write_tensors

# A released file is never changed or removed: models, caches and indexes refer to it by name.
FOLDER = Path(__file__).parents[1] / "assets" / "towers"

# Within a block: the layers that can be smoothed, with those that read their outputs.
READERS = {
    "layer_norm1": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "self_attn.v_proj": ("self_attn.out_proj",),
    "layer_norm2": ("mlp.fc1",),
}

_FORMAT, _VERSION = "tower-updates", 1


def save_updates(updates: Mapping[str, Tensor], path: Path) -> None:
    write_tensors(path, _FORMAT, _VERSION, updates, {})


def shipped_updates(name: str) -> dict[str, Tensor]:
    path = FOLDER / f"{name}.safetensors"
    if not path.is_file():
        raise CapnetError(f"this capnet lacks the tower {name!r}. Install a later capnet")
    return read_tensors(path, _FORMAT, _VERSION)[0]


def with_updates(tensors: Mapping[str, Tensor], updates: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """`tensors` of `siglip.Tower`, as distillation left them.

    An update is added to the tensor of its name, and a layer's `up @ down` to its weight. A layer's
    `centre` and `spread` standardise its outputs, for `_smooth`.
    """
    updated, updates = dict(tensors), {name: update.float() for name, update in updates.items()}
    for name, update in updates.items():
        layer, _, part = name.rpartition(".")
        if name in tensors:
            updated[name] = tensors[name] + update
        elif part == "up":
            change = update @ updates[f"{layer}.down"]
            updated[f"{layer}.weight"] = tensors[f"{layer}.weight"] + change
    for name, spread in updates.items():
        if (layer := name.removesuffix(".spread")) != name:
            _smooth(updated, layer, updates[f"{layer}.centre"], spread)
    return updated


def _smooth(tensors: dict[str, Tensor], layer: str, centre: Tensor, spread: Tensor) -> None:
    """Even out the outputs of `layer`, and undo that in its readers (Xiao et al. 2023).

    In floating point nothing changes. In 8 bits, a few large channels no longer set the step.
    """
    weight, bias = tensors[f"{layer}.weight"], tensors[f"{layer}.bias"]
    tensors[f"{layer}.weight"] = weight / (spread if weight.ndim == 1 else spread[:, None])
    tensors[f"{layer}.bias"] = (bias - centre) / spread
    _, number, name = layer.split(".", 2)
    for reader in (f"layers.{number}.{reader}" for reader in READERS[name]):
        weight = tensors[f"{reader}.weight"]
        tensors[f"{reader}.weight"] = weight * spread
        tensors[f"{reader}.bias"] = tensors[f"{reader}.bias"] + weight @ centre
