"""Training's view of a dataset: word ids in memory, and features read from the cache by batch."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from capnet.datasets import Dataset, Example
from capnet.devices import to_device
from capnet.errors import CapnetError, PhotoError
from capnet.extraction import Extractor
from capnet.features import CacheError, FeatureCache
from capnet.images import photo_digest
from capnet.processes import Shard, Team
from capnet.progress import progress
from capnet.text import Vocabulary, tokenize
from capnet.training.batches import Batch, make_batch
from capnet.training.config import TextConfig

log = logging.getLogger(__name__)

_MOST_UNKNOWN = 0.05  # of the running words

Photos = list[tuple[Example, str]]  # each with its digest


class Split:
    def __init__(
        self, photos: Photos, cache: FeatureCache, vocabulary: Vocabulary, text: TextConfig
    ) -> None:
        self.examples = [example for example, _ in photos]
        self._cache = cache
        self._slots = cache.slots([digest for _, digest in photos])
        self._device = torch.device("cpu")
        self._resident: Tensor | None = None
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

    def move_to(self, device: torch.device) -> None:
        """Batches will be on `device`. On CUDA all features stay there, if they fit with ease."""
        self._device = device
        size = len(self) * self._cache.row_bytes
        if device.type == "cuda" and size < torch.cuda.mem_get_info(device)[0] / 2:
            first = self._read([0])
            self._resident = first.new_empty((len(self), *first.shape[1:]), device=device)
            for group in self.groups(256):
                self._resident[group[0] : group[-1] + 1] = self._read(group)

    def features(self, photos: Sequence[int]) -> Tensor:
        if self._resident is not None:
            return self._resident[to_device(torch.tensor(photos), self._device)].float()
        return to_device(self._read(photos), self._device).float()

    def groups(self, size: int, *, shuffle: bool = False) -> list[list[int]]:
        order = torch.randperm(len(self)) if shuffle else torch.arange(len(self))
        return [group.tolist() for group in order.split(size)]

    def word_count(self, photos: Sequence[int]) -> int:
        return sum(len(caption) - 1 for photo in photos for caption in self._captions[photo])

    def batch(self, photos: Sequence[int], *, shift: int = 0) -> Batch:
        """With `shift`, each photo's captions get the image of the photo that much further on."""
        features = self.features([(photo + shift) % len(self) for photo in photos])
        return make_batch(features, [self._captions[photo] for photo in photos])

    def unit_vectors(self) -> Iterator[Tensor]:
        for group in self.groups(256):
            yield torch.nn.functional.normalize(self._read(group).double(), dim=-1)

    def _read(self, photos: Sequence[int]) -> Tensor:
        features = self._cache.read(self._slots[list(photos)])
        if np.isnan(features.reshape(len(photos), -1)[:, 0]).any():
            raise CacheError(f"{self._cache.folder}: cleared while in use. Go on with --resume")
        return torch.from_numpy(features)


def share_encoding(examples: Sequence[Example], extractor: Extractor, team: Team) -> None:
    """Each process encodes its share. Then machines with caches of their own fill their gaps."""
    for shard in dict.fromkeys((team.shard, Shard.of_machine())) if team.shard.count > 1 else ():
        photos = [example.photo for example in shard.share(examples)]
        for _ in progress(extractor.each(photos), "encoding", "photo", len(photos)):
            pass
        team.total([0])  # wait for the others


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
