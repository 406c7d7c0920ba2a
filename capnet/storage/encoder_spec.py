"""What fixes a photo's features. Models, caches and indexes all store this record."""

import hashlib
import json
from pathlib import PurePath
from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt, model_serializer

from capnet.storage.settings import Settings

GRID = 7  # patch features are pooled to this many a side


class _Record(Settings):
    @model_serializer(mode="wrap")
    def _without_unused(self, dump: Any) -> dict[str, Any]:
        """Only hub models set these fields. Unset, they stay out of files and cache keys."""
        unused = "exactly_as", "hub_model"
        return {key: value for key, value in dump(self).items() if value or key not in unused}


class Preprocessing(_Record):
    """Resize the short side to `resize` and crop the middle; with no `resize`, squash."""

    size: PositiveInt
    resize: PositiveInt | None
    interpolation: Literal["bilinear", "bicubic"]
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    exactly_as: Literal["timm", "transformers"] | None = None  # to the pixel, which is slower

    @property
    def min_side(self) -> int:
        """How small a large JPEG may be decoded: twice what is needed keeps resizing smooth."""
        return 2 * (self.resize or self.size)


class Weights(Settings):
    """Where a weights file came from. Only `sha256` is its identity."""

    origin: Literal["hub", "url", "file"]
    source: str  # a repository id, an address, or a path as the user gave it
    filename: str
    revision: str | None = None
    sha256: str


class Variant(Settings):
    """How much work the encoder does. A model stores the numbers, not the name of a speed."""

    precision: Literal["fp32", "fp16", "int8"] = "fp32"
    size: PositiveInt | None = None  # of the picture, if it is not the published one
    tokens: tuple[PositiveInt, ...] = ()  # how many are left after each of the first layers
    distilled: str | None = None  # the shipped updates that were trained for this shape


class HubModel(Settings):
    """A network that timm or transformers builds."""

    config: str  # its config.json
    dim: PositiveInt
    has_patches: bool
    pooling_layers: int


class EncoderSpec(_Record):
    name: str
    weights: Weights
    preprocessing: Preprocessing
    variant: Variant = Variant()
    output: Literal["pooled", "patches", "text"] = "pooled"
    tuned: str | None = None  # the SHA-256 of the tensors that a model trained in their place
    distilled_speeds: bool = False  # whether `--speed` picks a distilled tower or a published one
    hub_model: HubModel | None = None

    @property
    def min_side(self) -> int:
        """How small a large photo may be decoded. Released towers keep the pixels that they had."""
        if self.variant.distilled and self.variant.size:
            return 3 * self.variant.size // 2  # so that a phone's HEIC is read from its thumbnail
        return self.preprocessing.min_side

    @property
    def dtype(self) -> np.dtype[Any]:
        """Patches are fifty times the numbers, and are kept in half the bytes."""
        return np.dtype("<f2" if self.output == "patches" else "<f4")

    def identity(self) -> dict[str, Any]:
        """Two specs with the same identity give the same features."""
        fields = self.model_dump(mode="json", exclude={"distilled_speeds"})
        if not self.variant.distilled:  # stored keys of undistilled towers lack it
            del fields["variant"]["distilled"]
        return fields | {"weights": self.weights.sha256}

    def cache_name(self) -> str:
        key = hashlib.sha256(json.dumps(self.identity(), sort_keys=True).encode()).hexdigest()
        return f"{PurePath(self.name).name}-{key[:16]}"
