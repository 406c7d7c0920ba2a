"""Getting an encoder's weights file from its publisher, the model hub or the user's disk."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from capnet.encoders.tower_files import PUBLISHED, download_tower, tower_path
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


def identify(source: str) -> Weights:
    """Pin down the weights that a config names."""
    if source.startswith("https://"):
        path = url_file(source)
        return Weights(origin="url", source=source, filename=path.name, sha256=_digest(path))
    if is_hub_id(source):
        published = PUBLISHED.get(source)
        revision = published.revision if published else None
        if published and not local_copy(source, _HUB_WEIGHTS, revision):
            sha256 = published.sha256  # each tower is fetched when it is first needed
        else:
            path = hub_file(source, _HUB_WEIGHTS, revision, _FOR_TRAINING)
            revision, sha256 = revision or hub_commit(source, path), _digest(path)
        return Weights(
            origin="hub", source=source, filename=_HUB_WEIGHTS, revision=revision, sha256=sha256
        )
    source = os.path.join(source, _HUB_WEIGHTS) if user_path(source).is_dir() else source
    path = user_path(source).absolute()
    sha256 = _digest(path)
    if not os.path.isabs(source):
        remember("weights", sha256, str(path))  # to find it from any folder
    return Weights(origin="file", source=source, filename=path.name, sha256=sha256)


def published_config(weights: Weights) -> dict[str, Any]:
    """The config.json beside weights that `identify` gave, fetched if need be. It may be empty."""
    if weights.origin == "hub":
        path = beside(weights, "config.json")
    else:
        path = user_path(weights.source).absolute().with_name("config.json")
    if weights.origin == "url" or not path.is_file():
        return {}
    content = parse_json(read_bytes(path), path)
    return content if isinstance(content, dict) else {}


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
            path = _tower_file(weights, tower, expected)
        else:
            path = hub_file(*place, _FOR_TRAINING)
    elif weights.origin == "url":
        path = url_file(weights.source)
    else:
        path = _users_file(weights)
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


def _tower_file(weights: Weights, tower: str, sha256: str) -> Path:
    path = tower_path(weights, tower)
    if not path.is_file():
        download_tower(weights, tower, sha256)
        with suppress(OSError):  # `_digest` reports a file that cannot be read
            remember("digest", _state(path), sha256)  # the download has just checked it
    return path


def _users_file(weights: Weights) -> Path:
    """Of the places where it may be, the first with the right digest, or else the first."""
    by_hand = placed_by_hand(weights.filename)
    places = [weights.source, recall("weights", weights.sha256), by_hand]
    files = [path for place in places if place and (path := user_path(place)).is_file()]
    if not files:
        raise CapnetError(
            f"{weights.source}: the encoder weights that this model was trained with are not "
            f"there. Put that file back, or at {by_hand}"
        )
    return next((file for file in files if _digest(file) == weights.sha256), files[0])


def _digest(path: Path) -> str:
    """Its SHA-256. That of a large file is remembered until anything writes to the file."""
    try:
        if path.stat().st_size < _SLOW_TO_HASH:
            return file_digest(path)
        state = _state(path)
        if remembered := recall("digest", state):
            return remembered
        digest = file_digest(path)
    except OSError as error:
        raise CapnetError(f"{path}: cannot read encoder weights: {reason(error)}") from error
    remember("digest", state, digest)
    return digest


def _state(path: Path) -> list[str | int]:
    status = path.stat()
    return [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
