"""Getting an encoder's weights file from its publisher, the model hub or the user's disk."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from capnet.encoders.tower_files import PUBLISHED, tower_file
from capnet.errors import CapnetError, reason
from capnet.storage.downloads import (
    hub_commit,
    hub_file,
    is_hub_id,
    local_copy,
    placed_by_hand,
    url_file,
)
from capnet.storage.encoder_spec import Weights
from capnet.storage.files import file_digest, parse_json, read_bytes, user_path
from capnet.storage.notes import recall, remember

_HUB_WEIGHTS = "model.safetensors"
_FOR_TRAINING = ("config.json", "tokenizer.json")  # small, and not needed for captioning
_SLOW_TO_HASH = 20_000_000  # bytes

Description = Callable[[], Mapping[str, Any]]  # gives the weights' config.json, fetched if need be


def identify(source: str) -> tuple[Weights, Description]:
    """Pin down the weights that a config names, with the config.json that describes them."""
    if source.startswith("https://"):
        path = url_file(source)
        return Weights(origin="url", source=source, filename=path.name, sha256=_digest(path)), dict
    if is_hub_id(source):
        published = PUBLISHED.get(source)
        revision = published.revision if published else None
        if published and not local_copy(source, _HUB_WEIGHTS, revision):
            sha256 = published.sha256  # each tower is fetched when it is first needed
        else:
            path = hub_file(source, _HUB_WEIGHTS, revision, _FOR_TRAINING)
            revision, sha256 = revision or hub_commit(source, path), _digest(path)
        weights = Weights(
            origin="hub", source=source, filename=_HUB_WEIGHTS, revision=revision, sha256=sha256
        )
        return weights, lambda: _description(beside(weights, "config.json"))
    source = os.path.join(source, _HUB_WEIGHTS) if user_path(source).is_dir() else source
    path = user_path(source).absolute()
    weights = Weights(origin="file", source=source, filename=path.name, sha256=_digest(path))
    if not os.path.isabs(source):
        remember("weights", weights.sha256, str(path))  # to find it from any folder
    config = path.with_name("config.json")
    return weights, lambda: _description(config) if config.is_file() else {}


def beside(weights: Weights, filename: str) -> Path:
    """Another file of the same repository or folder."""
    if weights.origin == "hub":
        return hub_file(weights.source, filename, weights.revision)
    return locate(weights).with_name(filename)


def locate(weights: Weights, tower: str | None = None) -> Path:
    """The very file that `weights` was made from, downloaded if need be; or just one `tower`."""
    expected, published = weights.sha256, PUBLISHED.get(weights.source)
    if weights.origin == "hub":
        place = weights.source, weights.filename, weights.revision
        if tower and published and published.sha256 == expected and not local_copy(*place):
            expected = published.towers[tower]
            path = tower_file(weights, tower, expected)
        else:
            path = hub_file(*place, _FOR_TRAINING)
    elif weights.origin == "url":
        path = url_file(weights.source)
    else:
        by_hand = placed_by_hand(weights.filename)
        places = [weights.source, recall("weights", weights.sha256), by_hand]
        files = [path for place in places if place and (path := user_path(place)).is_file()]
        if not files:
            raise CapnetError(
                f"{weights.source}: the encoder weights that this model was trained with are not "
                f"there. Put that file back, or at {by_hand}"
            )
        path = next((file for file in files if _digest(file) == weights.sha256), files[0])
    if (digest := _digest(path)) != expected:
        advice = "" if weights.origin == "file" else f". Delete {path.resolve()} to fetch it again"
        raise CapnetError(
            f"{path}: damaged, or not the encoder weights that this model was trained with "
            f"(SHA-256 {digest[:12]}, expected {expected[:12]}){advice}"
        )
    return path


def read_state_dict(path: Path) -> Mapping[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        # torchvision publishes this format only. `weights_only` admits tensors and runs no code.
        tensors = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise CapnetError(f"{path}: damaged, or not a file of plain weights") from error
    if not isinstance(tensors, Mapping) or not all(map(torch.is_tensor, tensors.values())):
        raise CapnetError(f"{path}: not a state dict (names and tensors)")
    return tensors


def _description(path: Path) -> Mapping[str, Any]:
    content = parse_json(read_bytes(path), path)
    return content if isinstance(content, dict) else {}


def _digest(path: Path) -> str:
    """Its SHA-256. That of a large file is remembered until anything writes to the file."""
    try:
        status = path.stat()
        if status.st_size < _SLOW_TO_HASH:
            return file_digest(path)
        state = [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if remembered := recall("digest", state):
            return remembered
        digest = file_digest(path)
    except OSError as error:
        raise CapnetError(f"{path}: cannot read encoder weights: {reason(error)}") from error
    remember("digest", state, digest)
    return digest
