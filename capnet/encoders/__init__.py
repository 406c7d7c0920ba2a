"""Pretrained image encoders. A new one is an `Architecture` and a line in the table."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import field_validator
from torch import Tensor, nn

from capnet.encoders import convnets, siglip, weights
from capnet.encoders.spec import Architecture, EncoderSpec
from capnet.errors import CapnetError, reason
from capnet.images import Photo, load_photo
from capnet.settings import Settings

ENCODERS: dict[str, Architecture] = {
    "vgg19": convnets.VGG19,
    "resnet50": convnets.RESNET50,
    "resnet101": convnets.RESNET101,
    "resnet152": convnets.RESNET152,
    "inception_v3": convnets.INCEPTION_V3,
    "siglip": siglip.SIGLIP,
}

_ACCELERATOR_BATCH = 32


class EncoderConfig(Settings):
    name: str = "siglip"
    weights: str | None = None  # a hub id or a file; by default the publisher's

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in ENCODERS:
            raise ValueError(f"the encoders are {', '.join(ENCODERS)}")
        return name


def architecture(name: str) -> Architecture:
    if name not in ENCODERS:
        raise CapnetError(f"unknown encoder {name!r}; the encoders are {', '.join(ENCODERS)}")
    return ENCODERS[name]


def describe(name: str, source: str | None = None) -> EncoderSpec:
    """The spec of encoder `name` with weights from a hub id, a file or else its publisher."""
    row = architecture(name)
    pinned, config = weights.identify(source or row.default_weights())
    try:
        preprocessing = row.preprocessing(pinned.sha256, config)
    except (LookupError, TypeError, ValueError) as error:
        raise CapnetError(
            f"{pinned.source}: cannot read the preprocessing in its config.json: {reason(error)}"
        ) from error
    return EncoderSpec(name=name, weights=pinned, preprocessing=preprocessing)


class Encoder:
    """Photos to vectors. The network is loaded when the first photo needs it."""

    def __init__(self, spec: EncoderSpec, device: torch.device) -> None:
        self.spec = spec
        self.device = device
        self.dim = architecture(spec.name).dim

    @cached_property
    def network(self) -> nn.Module:
        path = weights.locate(self.spec.weights)
        tensors = weights.read_tensors(path)
        try:
            network = architecture(self.spec.name).build(tensors, self.spec.preprocessing)
        except ValueError as error:
            raise CapnetError(f"{path}: not {self.spec.name} weights: {error}") from error
        return network.eval().to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def pixels(self, photo: Photo) -> Tensor:
        return self.spec.preprocessing(load_photo(photo, self.spec.preprocessing.min_side))

    def encode(self, pixels: Sequence[Tensor]) -> NDArray[np.float32]:
        """Vectors [photos, dim].

        Kernels round differently at different batch sizes. Every call therefore has the same
        size, so that a photo's vector is the same to the bit whatever is encoded with it.
        """
        size = 1 if self.device.type == "cpu" else _ACCELERATOR_BATCH
        vectors = np.empty((len(pixels), self.dim), np.float32)
        for start in range(0, len(pixels), size):
            real = list(pixels[start : start + size])
            batch = torch.stack(real + real[:1] * (size - len(real)))
            network = self.network
            with torch.inference_mode():
                output = network(batch.to(self.device, memory_format=torch.channels_last))
            vectors[start : start + size] = output[: len(real)].cpu().numpy()
        if not np.isfinite(vectors).all():
            raise CapnetError(f"{self.spec.weights.source}: these weights give infinite features")
        return vectors
