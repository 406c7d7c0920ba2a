"""Training's view of a dataset: word ids in memory, and features fetched for each batch."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from capnet.datasets import Example
from capnet.features.cache import CacheError, FeatureCache
from capnet.model.parts import unit_vectors
from capnet.runtime.devices import backend, indices, to_device
from capnet.text.vocabulary import Vocabulary
from capnet.training.batches import Batch, make_batch
from capnet.training.config import TextConfig
from capnet.training.speeds import MixedSpeeds

Photos = list[tuple[Example, str]]  # each with its digest


class CaptionedData(ABC):
    """Photos, or whatever takes their place, each with its captions."""

    def __init__(
        self, captions: Iterable[Sequence[str]], vocabulary: Vocabulary, text: TextConfig
    ) -> None:
        self.device = torch.device("cpu")
        self.captions: list[list[list[int]]] = []
        self.cut = 0
        for texts in captions:
            encoded = []
            for caption in texts:
                ids = vocabulary.encode(vocabulary.tokenize(caption))
                too_long = len(ids) > text.max_length
                self.cut += too_long
                # A cut caption gets no end token, or the model would learn to stop mid-sentence.
                ids = ids[: text.max_length] if too_long else [*ids, Vocabulary.END]
                encoded.append([Vocabulary.START, *ids])
            self.captions.append(encoded)

    def __len__(self) -> int:
        return len(self.captions)

    @abstractmethod
    def features(self, photos: Sequence[int]) -> Tensor:
        """On the device."""

    def move_to(self, device: torch.device) -> None:
        self.device = device

    def groups(self, size: int) -> list[list[int]]:
        return [group.tolist() for group in torch.arange(len(self)).split(size)]

    def word_count(self, photos: Sequence[int]) -> int:
        return sum(len(caption) - 1 for photo in photos for caption in self.captions[photo])

    def batch(self, photos: Sequence[int], *, shift: int = 0) -> Batch:
        """With `shift`, each photo's captions get the image of the photo that much further on."""
        features = self.features([(photo + shift) % len(self) for photo in photos])
        return make_batch(features, [self.captions[photo] for photo in photos])


class Split(CaptionedData):
    """Photos whose features are in the cache."""

    def __init__(
        self,
        photos: Photos,
        cache: FeatureCache | MixedSpeeds,
        vocabulary: Vocabulary,
        text: TextConfig,
    ) -> None:
        self.examples = [example for example, _ in photos]
        super().__init__((example.captions for example in self.examples), vocabulary, text)
        self._cache = cache
        self._slots = cache.slots([digest for _, digest in photos])
        self._resident: Tensor | None = None

    def move_to(self, device: torch.device) -> None:
        """All features stay on a GPU if they fit with ease. If not, each batch is sent there."""
        super().move_to(device)
        size = len(self) * self._cache.row_bytes
        if size < backend(device).free_memory(device) / 2:
            first = self._read([0])
            self._resident = first.new_empty((len(self), *first.shape[1:]), device=device)
            for group in self.groups(256):
                self._resident[group[0] : group[-1] + 1] = self._read(group)

    def features(self, photos: Sequence[int]) -> Tensor:
        if self._resident is not None:
            return self._resident[indices(photos, self.device)].float()
        return to_device(self._read(photos), self.device).float()

    def unit_vectors(self, photos: Sequence[int] | None = None) -> Iterator[Tensor]:
        """On the host, a few at a time."""
        photos = range(len(self)) if photos is None else photos
        for start in range(0, len(photos), 256):
            yield unit_vectors(self._read(photos[start : start + 256]).float())

    def _read(self, photos: Sequence[int]) -> Tensor:
        features = self._cache.read(self._slots[list(photos)])
        if np.isnan(features.reshape(len(photos), -1)[:, 0]).any():
            raise CacheError(
                f"{self._cache.folder}: cleared while in use. Go on with `resume=True`"
            )
        return torch.from_numpy(features)
