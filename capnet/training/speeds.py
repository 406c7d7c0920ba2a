"""Training photos at several speeds, so that the head learns the features of each tower."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from capnet.datasets import Example
from capnet.encoders import Encoder
from capnet.encoders.spec import Features
from capnet.features.photos import Encoded, Extractor


class MixedSpeeds:
    """Each photo is encoded once, at one speed. It is read as a `FeatureCache` is."""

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
        encoder = self._extractors[0].encoder
        features = np.empty((len(slots), *encoder.shape), encoder.spec.dtype)
        for number in np.unique(slots[:, 0]):
            is_its = slots[:, 0] == number
            features[is_its] = self._extractors[number].cache.read(slots[is_its, 1])
        return features
