"""What fixes a photo's features: the network, its weights and the way pixels reach it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from pydantic import PositiveInt
from torch import Tensor, nn

from capnet.devices import to_device
from capnet.settings import Settings

Speed = Literal["fast", "balanced", "best"]
SPEEDS = get_args(Speed)

GRID = 7  # patch features are pooled to this many a side

Pixels = NDArray[np.uint8]  # [size, size, 3]
Features = NDArray[np.floating]  # a photo's are [dim], or that row and then one for each patch


class Preprocessing(Settings):
    """Resize the short side to `resize` and crop the middle; with no `resize`, squash."""

    size: PositiveInt
    resize: PositiveInt | None
    interpolation: Literal["bilinear", "bicubic"]
    mean: tuple[float, float, float]
    std: tuple[float, float, float]

    @property
    def min_side(self) -> int:
        """How small a large JPEG may be decoded: twice what is needed keeps resizing smooth."""
        return 2 * (self.resize or self.size)

    def square(self, image: Image.Image, size: int | None = None) -> Pixels:
        resample = Image.Resampling[self.interpolation.upper()]
        size = size or self.size
        return np.array(image.resize((size, size), resample, box=self._box(*image.size)))

    def scale(self, pixels: Tensor) -> Tensor:
        """Bytes [batch, size, size, 3] to what the network takes, [batch, 3, size, size]."""
        mean, std = to_device(torch.tensor([self.mean, self.std]), pixels.device)
        return ((pixels.float() / 255 - mean) / std).permute(0, 3, 1, 2)

    def _box(self, width: int, height: int) -> tuple[float, float, float, float] | None:
        # The crop, mapped back onto the photo: enlarging all of a thin strip first can take GBs.
        if self.resize is None:
            return None

        def span(side: int) -> tuple[float, float]:
            resized = int(side * (self.resize or 0) / min(width, height))
            start = round((resized - self.size) / 2)
            return start * side / resized, (start + self.size) * side / resized

        (left, right), (top, bottom) = span(width), span(height)
        return left, top, right, bottom


class Weights(Settings):
    """Where a weights file came from. Only `sha256` is its identity."""

    origin: Literal["hub", "url", "file"]
    source: str  # a repository id, an address or an absolute path
    filename: str
    revision: str | None = None
    sha256: str


class Variant(Settings):
    """How much work the encoder does. A model stores the numbers, not the name of a speed."""

    precision: Literal["fp32", "fp16", "int8"] = "fp32"
    size: PositiveInt | None = None  # of the picture, if it is not the published one
    tokens: tuple[PositiveInt, ...] = ()  # how many are left after each of the first layers


class EncoderSpec(Settings):
    name: str
    weights: Weights
    preprocessing: Preprocessing
    variant: Variant = Variant()
    output: Literal["pooled", "patches", "text"] = "pooled"
    tuned: str | None = None  # the SHA-256 of the tensors that a model trained in their place

    @property
    def dtype(self) -> np.dtype[Any]:
        """Patches are fifty times the numbers, and are kept in half the bytes."""
        return np.dtype("<f2" if self.output == "patches" else "<f4")

    def identity(self) -> dict[str, Any]:
        """Two specs with the same identity give the same features."""
        return {**self.model_dump(mode="json"), "weights": self.weights.sha256}

    def cache_name(self) -> str:
        key = hashlib.sha256(json.dumps(self.identity(), sort_keys=True).encode()).hexdigest()
        return f"{self.name}-{key[:16]}"


@dataclass(frozen=True)
class Architecture:
    """One row of the encoder table."""

    dim: int
    # The hub id or address of the publisher's weights.
    default_weights: Callable[[], str]
    # The published preprocessing, given the weights' SHA-256 and the config.json beside them.
    preprocessing: Callable[[str, Mapping[str, Any]], Preprocessing]
    # A network from pixels [batch, 3, size, size] to vectors [batch, dim], with these weights.
    build: Callable[[Mapping[str, Tensor], Preprocessing, Variant], nn.Module]
    # If so, the network gives [batch, 1 + GRID², dim]: the pooled vector, then the patches by rows.
    has_patches: bool = False
    # The speeds that it has besides `best`.
    speeds: Mapping[str, Variant] = field(default_factory=dict)
    # How many of its last layers only pool. They are tuned along with any block.
    pooling_layers: int = 0
    # Its text tower, if it has one: from a sentence to a vector [dim].
    text: Callable[[EncoderSpec, torch.device], Callable[[str], Features]] | None = None


def fill(network: nn.Module, tensors: Mapping[str, Tensor]) -> nn.Module:
    """Give `network` every one of its tensors, so that none stays random."""
    wanted = network.state_dict()
    for name, tensor in wanted.items():
        if name not in tensors and not name.endswith("num_batches_tracked"):
            raise ValueError(f"it has no tensor {name}")
        if name in tensors and tensors[name].shape != tensor.shape:
            raise ValueError(f"{name} is {list(tensors[name].shape)}, not {list(tensor.shape)}")
    # A deeper network's file holds every tensor of a shallower one, and more in the same blocks.
    blocks = {name.split(".")[0] for name in wanted} - {"classifier"}
    for name in tensors:
        if name not in wanted and name.split(".")[0] in blocks and "position_ids" not in name:
            raise ValueError(f"it has a tensor too many, {name}")
    found = {
        name: tensors[name].to(like.dtype) if name in tensors else torch.tensor(0)
        for name, like in wanted.items()
    }
    network.load_state_dict(found, assign=True)
    return network
