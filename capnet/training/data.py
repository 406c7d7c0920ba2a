"""Training's view of a dataset: word ids in memory, and features read from the cache by batch."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from capnet.datasets import Dataset, Example
from capnet.errors import CapnetError, PhotoError
from capnet.extraction import Extractor
from capnet.features import CacheError, FeatureCache
from capnet.images import photo_digest
from capnet.text import Vocabulary, tokenize
from capnet.training.config import TextConfig

log = logging.getLogger(__name__)

_MOST_UNKNOWN = 0.05  # of the running words
_CPU_CAPTIONS = 50

Photos = list[tuple[Example, str]]  # each with its digest


@dataclass(frozen=True)
class Padded:
    """Captions that go through the LSTM together."""

    owner: Tensor  # [captions]: which of the batch's photos each describes
    words: Tensor  # [captions, time]: from the start token on
    keep: Tensor  # [captions, time]: False on padding
    targets: Tensor  # [kept]: the word that follows, as an index


@dataclass(frozen=True)
class Batch:
    vectors: Tensor  # [photos, dim]
    captions: list[Padded]

    @property
    def word_count(self) -> int:
        return sum(len(group.targets) for group in self.captions)


class Split:
    def __init__(
        self, photos: Photos, cache: FeatureCache, vocabulary: Vocabulary, text: TextConfig
    ) -> None:
        self.examples = [example for example, _ in photos]
        self._cache = cache
        self._slots = cache.slots([digest for _, digest in photos])
        self._captions: list[list[list[int]]] = []
        self.cut = 0
        for example in self.examples:
            own = []
            for caption in example.captions:
                ids = vocabulary.encode(tokenize(caption, letters_only=text.letters_only))
                too_long = len(ids) > text.max_length
                self.cut += too_long
                # A cut caption gets no end token, or the model would learn to stop mid-sentence.
                ids = ids[: text.max_length] if too_long else [*ids, Vocabulary.END]
                own.append([Vocabulary.START, *ids])
            self._captions.append(own)

    def __len__(self) -> int:
        return len(self.examples)

    def vectors(self, photos: Sequence[int]) -> Tensor:
        vectors = self._cache.read(self._slots[list(photos)])
        if np.isnan(vectors).any():
            raise CacheError(f"{self._cache.folder}: cleared while in use. Go on with --resume")
        return torch.from_numpy(vectors)

    def groups(self, size: int, *, shuffle: bool = False) -> list[list[int]]:
        order = torch.randperm(len(self)) if shuffle else torch.arange(len(self))
        return [group.tolist() for group in order.split(size)]

    def batch(self, photos: Sequence[int], device: torch.device, *, shift: int = 0) -> Batch:
        """With `shift`, each photo's captions get the image of the photo that much further on."""
        owned = [
            (i, caption) for i, photo in enumerate(photos) for caption in self._captions[photo]
        ]
        owned.sort(key=lambda pair: len(pair[1]))
        # A CPU pays for padding, which is half of a batch unless like lengths go together.
        size = _CPU_CAPTIONS if device.type == "cpu" else len(owned)
        groups = [_padded(owned[at : at + size], device) for at in range(0, len(owned), size)]
        vectors = self.vectors([(photo + shift) % len(self) for photo in photos])
        return Batch(vectors.to(device), groups)

    def unit_vectors(self) -> Iterator[Tensor]:
        for group in self.groups(256):
            yield torch.nn.functional.normalize(self.vectors(group).double(), dim=-1)


def _padded(owned: Sequence[tuple[int, list[int]]], device: torch.device) -> Padded:
    longest = max(len(caption) for _, caption in owned)
    ids = torch.tensor([c + [Vocabulary.PAD] * (longest - len(c)) for _, c in owned])
    keep = ids[:, 1:] != Vocabulary.PAD
    parts = torch.tensor([owner for owner, _ in owned]), ids[:, :-1], keep, ids[:, 1:][keep]
    return Padded(*(part.to(device) for part in parts))


def encode_dataset(dataset: Dataset, extractor: Extractor) -> tuple[Photos, Photos, int]:
    """The training and dev photos, now cached, and how many could not be read."""
    if not (dataset.train and dataset.dev):
        raise CapnetError(
            f"{dataset.root}: training needs at least two photos outside the test split, one to "
            "learn from and one to check on"
        )
    train, dev = (
        [(example, photo.digest) for example, photo in extractor.readable(examples, label)]
        for examples, label in ((dataset.train, "encoding train"), (dataset.dev, "encoding dev"))
    )
    unreadable = len(dataset.train) + len(dataset.dev) - len(train) - len(dev)
    held_out = {digest for _, digest in dev}
    for example in dataset.test:
        with suppress(PhotoError):  # evaluation names it
            held_out.add(photo_digest(example.photo))
    if copies := [example.photo for example, digest in train if digest in held_out]:
        log.warning(
            "not training on %d photo(s) that are also in dev or test, such as %s",
            len(copies),
            copies[0],
        )
        train = [(example, digest) for example, digest in train if digest not in held_out]
    if not (train and dev):
        raise CapnetError(
            f"{dataset.root}: no usable {'dev' if train else 'training'} photo is left"
        )
    return train, dev, unreadable


def grow_vocabulary(known: Vocabulary, train: Photos, text: TextConfig) -> Vocabulary:
    """`known` and the training captions' words, with a threshold that suits their number."""
    counts = Counter(
        word
        for example, _ in train
        for caption in example.captions
        for word in tokenize(caption, letters_only=text.letters_only)[: text.max_length]
    )
    if not counts:
        raise CapnetError("the training captions hold no words")
    new = Counter(count for word, count in counts.items() if word not in known)
    min_count, unknown = text.min_count, 0
    for count in sorted(count for count in new if count < text.min_count):
        unknown += count * new[count]
        if unknown > _MOST_UNKNOWN * counts.total():
            min_count = count
            log.info("text.min_count is lowered to %d, or too many words would be unknown", count)
            break
    return known.extended(counts, min_count)
