"""Running an encoder: 8-bit or fp32 on a CPU, half precision on a GPU."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn

from capnet.encoders import graphs, tower_files, weights
from capnet.encoders.preprocessing import joined, normalise, to_square, to_tiles
from capnet.encoders.spec import Embed, Features, Pixels
from capnet.encoders.table import architecture, at_speed, encoders_with
from capnet.errors import CapnetError
from capnet.photos.load import Photo, decode_photo, is_long, load_photo
from capnet.runtime.devices import exclusive, in_halves, to_device, without_tf32
from capnet.storage.encoder_spec import GRID, EncoderSpec, Variant

_ACCELERATOR_BATCH = 32


class Encoder:
    """Photos to features. The network is loaded when the first photo needs it.

    Any number of threads may call `pixels` and `encode` at once.
    """

    def __init__(
        self,
        spec: EncoderSpec,
        device: torch.device,
        speed: str | None = None,
        tuned: Mapping[str, torch.Tensor] | None = None,
        *,
        no_cache: bool = False,
    ) -> None:
        """`tuned` holds the tensors that take the place of the published ones.

        With `no_cache`, whoever runs this encoder keeps its features out of the feature cache.
        """
        self.no_cache = no_cache
        self._tuned = tuned or {}
        spec = at_speed(spec, speed)
        precision: str = spec.variant.precision
        if device.type == "cuda" and speed != "best":
            precision = "fp16"
        elif device.type != "cpu":
            precision = "fp32"
        variant = spec.variant.model_copy(update={"precision": precision})
        self.spec = spec.model_copy(update={"variant": variant})  # as it runs on this device
        self.device = device
        dim = architecture(spec).dim
        if spec.output == "patches" and not architecture(spec).has_patches:
            raise CapnetError(
                f"{spec.name} gives no patches to attend to; choose {encoders_with('has_patches')}"
            )
        self.shape = (dim,) if spec.output == "pooled" else (1 + GRID**2, dim)
        self._batch = _ACCELERATOR_BATCH
        self._runner: Any = None
        self._loading, self._accelerator = threading.Lock(), threading.Lock()

    def network(self) -> nn.Module:
        """A new fp32 network on the CPU."""
        spec = self.spec
        path = weights.locate(spec.weights, tower_files.IMAGE)
        tensors = weights.read_state_dict(path)
        try:
            network = architecture(spec).build(tensors, spec.preprocessing, spec.variant)
        except ValueError as error:
            raise CapnetError(f"{path}: not {spec.name} weights: {error}") from error
        copies = {name: tensor.clone() for name, tensor in self._tuned.items()}
        network.load_state_dict(copies, strict=False, assign=True)
        return network.eval()

    def text(self) -> tuple[EncoderSpec, Embed]:
        """The text tower, with the spec under which its vectors are cached."""
        if (tower := architecture(self.spec).text) is None:
            raise CapnetError(f"{self.spec.name} has no text tower; choose {encoders_with('text')}")
        variant = Variant(precision="int8" if self.device.type == "cpu" else "fp32")
        spec = self.spec.model_copy(update={"output": "text", "variant": variant, "tuned": None})
        return spec, tower(spec, self.device)

    def unload(self) -> None:
        self._runner = None

    def pixels(self, photo: Photo, content: bytes | None = None) -> Pixels:
        """`content` is the photo's file, if that has been read already."""
        if content is None or isinstance(photo, Image.Image):
            image = load_photo(photo, self.spec.min_side)
        else:
            image = decode_photo(content, photo, self.spec.min_side)
        steps = self.spec.preprocessing
        cut = to_tiles if steps.resize is None and is_long(image) else to_square
        return cut(image, steps, self.spec.variant.size)

    def encode(self, pixels: Sequence[Pixels]) -> Features:
        """[photos, *shape], the same to the bit whatever photos are encoded together.

        Kernels round differently at different batch sizes, and 8-bit scales come from a whole
        call. So a CPU takes one photo a call, and a GPU a batch that is padded to one size.
        """
        features = np.empty((len(pixels), *self.shape), self.spec.dtype)
        squares = [photo.reshape(-1, *photo.shape[-3:]) for photo in pixels]
        encoded = self._encode_squares([square for of_photo in squares for square in of_photo])
        for number, (photo, count) in enumerate(zip(pixels, map(len, squares), strict=True)):
            tiles, encoded = encoded[:count], encoded[count:]
            features[number] = tiles[0] if count == 1 else joined(tiles, rows=len(photo))
        return features

    def _encode_squares(self, squares: list[Pixels]) -> Features:
        outputs: list[Features] = []
        while len(outputs) < len(squares):
            with exclusive(self.device):
                outputs.extend(self._next_batch(squares[len(outputs) :]))
        if self.spec.output == "pooled":
            outputs = [output[0] if output.ndim == 2 else output for output in outputs]
        features = np.array(outputs, self.spec.dtype)
        if not np.isfinite(features).all():
            advice = "" if self.spec.variant.precision == "fp32" else '. Try `speed="best"`'
            raise CapnetError(
                f"{self.spec.weights.source}: these weights give infinite features{advice}"
            )
        return features

    def _next_batch(self, squares: list[Pixels]) -> Iterable[Features]:
        """The network's outputs for as many of the first `squares` as it takes in one call."""
        with self._loading:
            self._runner = self._runner or self._load()
        if self.spec.variant.precision == "int8":
            return self._runner.run(None, {"pixels": squares[0]})
        size = 1 if self.device.type == "cpu" else self._batch
        padded = (squares + squares[:1] * size)[:size]
        one_at_a_time = nullcontext() if self.device.type == "cpu" else self._accelerator
        with one_at_a_time, without_tf32(self.device):
            parts = in_halves(self._forward, torch.from_numpy(np.stack(padded)))
        if len(parts) > 1:  # memory ran out, so later batches are of the size that fitted
            self._batch = len(parts[0])
        return np.concatenate(parts)[: len(squares)]

    @torch.inference_mode()
    def _forward(self, pixels: torch.Tensor) -> Features:
        scaled = normalise(to_device(pixels, self.device), self.spec.preprocessing)
        half = self.spec.variant.precision == "fp16"
        return self._runner(scaled.half() if half else scaled).float().cpu().numpy()

    def _load(self) -> Any:
        if self.spec.variant.precision == "int8":
            # One graph gives both the pooled vector and the patches.
            name = self.spec.model_copy(update={"output": "pooled"}).cache_name()
            return graphs.open_graph(name, self._graph)
        dtype = torch.float16 if self.spec.variant.precision == "fp16" else torch.float32
        return self.network().to(self.device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _graph(self) -> bytes:
        if (graph := architecture(self.spec).graph) is None:
            raise CapnetError(f"{self.spec.name} does not run in 8 bits")
        return graph(self.network(), self.spec.preprocessing)
