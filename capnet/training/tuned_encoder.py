"""Training the encoder's last blocks: every step reads its photos again, cropped and relit."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import ImageEnhance
from torch import Tensor, nn

from capnet.encoders import Encoder, architecture
from capnet.encoders.preprocessing import normalise, to_square
from capnet.encoders.spec import Pixels, weighted_layers
from capnet.errors import CapnetError
from capnet.photos.load import load_photo
from capnet.runtime.devices import to_device
from capnet.runtime.workers import workers
from capnet.training.batches import CaptionedData
from capnet.training.splits import Split

# No mirroring and no change of hue: captions say "left" and "red".
_MOST_CROPPED = 0.25  # of each side
_MOST_RELIT = 0.2


class TunedEncoder:
    def __init__(self, encoder: Encoder, count: int) -> None:
        self.spec = encoder.spec
        self.network = encoder.network().requires_grad_(False).to(encoder.device)
        blocks = weighted_layers(self.network)
        pooling = architecture(self.spec).pooling_layers
        if count > len(blocks) - pooling:
            raise CapnetError(
                f"training.encoder_blocks is {count}, but {self.spec.name} has only "
                f"{len(blocks) - pooling}"
            )
        last = blocks[-count - pooling :]
        # A module's name may not hold a dot. `save_model` puts them back.
        self.blocks = nn.ModuleDict(
            {n.replace(".", "-"): self.network.get_submodule(n) for n in last}
        )
        self.blocks.requires_grad_(True)


class TunedSplit(CaptionedData):
    """Photos that go through the encoder as it is now."""

    def __init__(self, split: Split, encoder: TunedEncoder, *, augment: bool) -> None:
        self.examples, self.captions, self.cut = split.examples, split.captions, split.cut
        self._encoder = encoder
        self._augment = augment

    def features(self, photos: Sequence[int]) -> Tensor:
        draws = torch.rand(len(photos), 6).tolist() if self._augment else [[]] * len(photos)
        loaded = workers(self.device).encoding.map(self._pixels, photos, draws)
        pixels = torch.from_numpy(np.stack(list(loaded)))
        spec, network = self._encoder.spec, self._encoder.network.eval()  # batch norms stay put
        output = network(normalise(to_device(pixels, self.device), spec.preprocessing)).float()
        return output[:, 0] if spec.output == "pooled" and output.ndim == 3 else output

    def _pixels(self, photo: int, draws: Sequence[float]) -> Pixels:
        spec = self._encoder.spec
        image = load_photo(self.examples[photo].photo, spec.preprocessing.min_side)
        if draws:
            (width, height), (narrower, lower, x, y, brightness, contrast) = image.size, draws
            lost_x = int(width * _MOST_CROPPED * narrower)
            lost_y = int(height * _MOST_CROPPED * lower)
            left, top = int(lost_x * x), int(lost_y * y)
            image = image.crop((left, top, left + width - lost_x, top + height - lost_y))
            image = ImageEnhance.Brightness(image).enhance(1 + _MOST_RELIT * (2 * brightness - 1))
            image = ImageEnhance.Contrast(image).enhance(1 + _MOST_RELIT * (2 * contrast - 1))
        return to_square(image, spec.preprocessing, spec.variant.size)
