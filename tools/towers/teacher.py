"""The full tower's features of each view, worked out once and kept for every student."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from capnet.encoders import Encoder
from capnet.encoders.preprocessing import normalise, to_square
from capnet.runtime.progress import progress
from capnet.runtime.workers import workers
from capnet.storage.encoder_spec import Preprocessing
from capnet.storage.files import content_hash
from capnet.storage.writing import atomic_write
from tools.towers.pictures import view

SHARD = 128  # views in a file
_BATCH = 4


def as_batch(images: Sequence[Image.Image], steps: Preprocessing, size: int | None) -> Tensor:
    pixels = np.stack([to_square(image, steps, size) for image in images])
    return normalise(torch.from_numpy(pixels), steps)


def with_exact_gelu(network: nn.Module) -> nn.Module:
    """A CPU takes four times as long over the tanh form, and the two differ by under 0.0005."""
    for module in network.modules():
        if isinstance(module, nn.GELU):
            module.approximate = "none"
    return network


class Teacher:
    def __init__(
        self, encoder: Encoder, pictures: list[Path], folder: Path, dtype: torch.dtype
    ) -> None:
        self.encoder, self.pictures, self.dtype = encoder, pictures, dtype
        names = [path.parts[-2:] for path in pictures]
        self._folder = folder / f"teacher-{content_hash([names, encoder.spec.identity()])[:16]}"

    def prepare(self, views: int) -> None:
        """Encode those of the first `views` that are not on disk yet."""
        missing = [n for n in range(0, views, SHARD) if not self._path(n).exists()]
        if not missing:
            return
        device, steps = self.encoder.device, self.encoder.spec.preprocessing
        network = with_exact_gelu(self.encoder.network()).to(device, self.dtype)

        @torch.inference_mode()
        def encode(first: int) -> Tensor:
            images = [view(self.pictures, number) for number in range(first, first + _BATCH)]
            return network(as_batch(images, steps, None).to(device, self.dtype)).half().cpu()

        for start in progress(missing, "encoding views", "shard"):
            parts = workers().encoding.map(encode, range(start, start + SHARD, _BATCH))
            with atomic_write(self._path(start)) as file:
                np.save(file, torch.cat(list(parts)).numpy())

    def features(self, views: Sequence[int]) -> Tensor:
        rows = [_mapped(self._path(number))[number % SHARD] for number in views]
        return torch.from_numpy(np.stack(rows)).to(self.encoder.device).float()

    def _path(self, number: int) -> Path:
        return self._folder / f"{number // SHARD:05}.npy"


@cache
def _mapped(path: Path) -> np.ndarray:
    return np.load(path, mmap_mode="r")
