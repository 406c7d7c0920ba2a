"""Training's view of a dataset: word ids in memory, and features fetched for each batch."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from capnet.datasets import Example
from capnet.encoders import Encoder
from capnet.encoders.spec import Features
from capnet.features.cache import CacheError, FeatureCache
from capnet.features.photos import Encoded, Extractor
from capnet.model.parts import unit_vectors
from capnet.runtime.devices import backend, indices, to_device
from capnet.text.vocabulary import Vocabulary
from capnet.training.batches import CaptionedData
from capnet.training.config import TextConfig

Photos = list[tuple[Example, str]]  # each with its digest
T = TypeVar("T")


class MixedSpeeds:
    """Training photos at several speeds, so that the head learns the features of each tower.

    Each photo is encoded once, at one speed. It is read as a `FeatureCache` is.
    """

    def __init__(self, own: Extractor, others: Sequence[tuple[Encoder, float]]) -> None:
        """`others` has the encoder of each other speed, with its share of the photos."""
        self.own = own
        self._extractors = [own, *(Extractor(encoder) for encoder, _ in others)]
        shares = [share for _, share in others]
        self._shares = [max(0, 1 - sum(shares)), *shares]
        self._extractor_of: dict[str, int] = {}  # by digest
        self.folder, self.row_bytes = own.cache.folder, own.cache.row_bytes

    def parts(self, examples: Sequence[Example]) -> list[tuple[Extractor, list[Example]]]:
        """Each speed's extractor and examples: the same ones every time."""
        drawn = np.random.default_rng(0).choice(len(self._shares), len(examples), p=self._shares)
        return [
            (extractor, [examples[i] for i in np.flatnonzero(drawn == number).tolist()])
            for number, extractor in enumerate(self._extractors)
        ]

    def readable(
        self, examples: Sequence[Example], label: str
    ) -> Iterator[tuple[Example, Encoded]]:
        for number, (extractor, part) in enumerate(self.parts(examples)):
            for example, photo in extractor.readable(part, label):
                self._extractor_of[photo.digest] = number
                yield example, photo
            if number:
                extractor.encoder.unload()

    def slots(self, digests: Sequence[str]) -> NDArray[np.int64]:
        """[photos, 2]: each one's extractor, and its slot in that extractor's cache."""
        numbers = np.array([self._extractor_of[digest] for digest in digests], np.int64)
        slots = np.empty_like(numbers)
        for number in np.unique(numbers):
            places = np.flatnonzero(numbers == number).tolist()
            slots[places] = self._extractors[number].cache.slots([digests[i] for i in places])
        return np.stack([numbers, slots], axis=1)

    def read(self, slots: NDArray[np.int64]) -> Features:
        encoder = self.own.encoder
        features = np.empty((len(slots), *encoder.shape), encoder.spec.dtype)
        for number in np.unique(slots[:, 0]):
            is_its = slots[:, 0] == number
            features[is_its] = self._extractors[number].cache.read(slots[is_its, 1])
        return features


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


class Sample(NamedTuple):
    vectors: Tensor  # [photos, dim], at length 1, on the host
    examples: list[Example]
    captions: list[list[list[int]]]


def sample_of(splits: Sequence[Split], most: int) -> Sample:
    """Up to `most` photos of each split."""
    vectors, examples, captions = [], [], []
    for split in splits:
        vectors += list(split.unit_vectors(evenly_spaced(range(len(split)), most)))
        examples += evenly_spaced(split.examples, most)
        captions += evenly_spaced(split.captions, most)
    return Sample(torch.cat(vectors), examples, captions)


def evenly_spaced(items: Sequence[T], most: int) -> list[T]:
    return list(items[:: math.ceil(len(items) / most)])
