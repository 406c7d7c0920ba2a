"""Captions without photos as training data: with a blank photo, or with a made-up one.

An encoder's text tower puts a photo's captions near the photo, but not on it. A linear map, fitted
on the real photos, closes the gap, and noise like the map's errors stands for all that the captions
leave unsaid.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from capnet.encoders import Encoder
from capnet.features.texts import TextEmbedder
from capnet.model.parts import ImageProjection
from capnet.runtime.devices import indices
from capnet.text.tokens import tokenize
from capnet.text.vocabulary import Vocabulary
from capnet.training.batches import CaptionedData
from capnet.training.config import TextConfig
from capnet.training.splits import Split, sample_of

_MOST_PAIRS = 2400
_MOST_WORDS = 55  # of one text, which the text tower cuts at 64 tokens
_RIDGE = 3.0  # times the number of dimensions
_FEWEST_PHOTOS = 10  # a word that describes fewer is too rare to be learnt, and adds no variety

Groups = Sequence[Sequence[str]]


class TextOnly(CaptionedData):
    """Captions that all get the average photo, so that only their language is learnt."""

    def __init__(
        self, groups: Groups, image: ImageProjection, vocabulary: Vocabulary, text: TextConfig
    ) -> None:
        super().__init__(groups, vocabulary, text)
        self._image = image

    def features(self, photos: Sequence[int]) -> Tensor:
        return self._image.mean.expand(len(photos), -1)


class TextToImageMap:
    """From captions to the vectors that their photos might have."""

    def __init__(self, encoder: Encoder, photos: Sequence[Split]) -> None:
        self._embedder = TextEmbedder(encoder)
        pairs = sample_of(photos, _MOST_PAIRS // len(photos))
        image = pairs.vectors.double()
        text = self._embed([example.captions for example in pairs.examples])
        self._image_mean, self._text_mean = image.mean(0), text.mean(0)
        image, text = image - self._image_mean, text - self._text_mean
        # The ridge draws the map towards the identity, which holds for subjects that no pair has.
        identity = torch.eye(text.shape[1], dtype=text.dtype)
        slope = (text * image).sum() / text.square().sum().clamp(min=1e-12)
        ridge = _RIDGE * len(identity) * text.square().mean().clamp(min=1e-12) * identity
        self._map = torch.linalg.solve(text.T @ text + ridge, text.T @ image + slope * ridge)
        # Any mix of the errors with normal weights has their covariance.
        self.errors = torch.linalg.qr((image - text @ self._map) / len(text) ** 0.5).R.float()

    def expected(self, groups: Groups) -> Tensor:
        return ((self._embed(groups) - self._text_mean) @ self._map + self._image_mean).float()

    def _embed(self, groups: Groups) -> Tensor:
        """Each photo's captions as one text: that costs the same as one, and lands nearer."""
        return self._embedder([" ".join(group) for group in groups]).double()


class StandIns(CaptionedData):
    def __init__(
        self,
        groups: Groups,
        text_to_image: TextToImageMap,
        vocabulary: Vocabulary,
        text: TextConfig,
    ) -> None:
        groups = list(map(_read_by_text_tower, groups))
        super().__init__(groups, vocabulary, text)
        self._expected, self._errors = text_to_image.expected(groups), text_to_image.errors

    def move_to(self, device: torch.device) -> None:
        super().move_to(device)
        self._expected, self._errors = self._expected.to(device), self._errors.to(device)

    def features(self, photos: Sequence[int]) -> Tensor:
        expected = self._expected[indices(photos, self.device)]
        noise = torch.randn(len(photos), len(self._errors), device=self.device)
        return expected.addmm(noise, self._errors).float()


def _read_by_text_tower(captions: Sequence[str]) -> Sequence[str]:
    """Later captions are not in the vector, and would teach the model to invent what they say."""
    lengths = accumulate(len(caption.split()) for caption in captions)
    return captions[: max(1, sum(length <= _MOST_WORDS for length in lengths))]


def choose_varied(groups: Groups, count: int) -> Groups:
    """`count` of `groups`, drawn in favour of those with many captions and uncommon words."""
    words = [{word for caption in group for word in tokenize(caption)} for group in groups]
    photos = Counter(word for distinct in words for word in distinct)
    worth = [
        sum(sorted(photos[word] ** -0.5 for word in distinct if photos[word] >= _FEWEST_PHOTOS))
        for distinct in words
    ]
    # Efraimidis and Spirakis's keys, so that a larger count keeps every text of a smaller one.
    keys = np.random.default_rng(0).exponential(size=len(groups)) / (np.square(worth) + 1e-9)
    return [groups[i] for i in sorted(np.argsort(keys)[:count])]
