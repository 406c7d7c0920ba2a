"""Photos to vectors, through the cache. Training, evaluation and captioning all come here."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from PIL import Image
from torch import Tensor

from capnet.datasets import Example
from capnet.encoders import Encoder
from capnet.errors import PhotoError
from capnet.features import CacheError, FeatureCache, Vectors
from capnet.images import Photo, photo_digest
from capnet.progress import progress

log = logging.getLogger(__name__)

# Photos between writes to the cache: the most work that a kill can lose.
CHUNK = 32

T = TypeVar("T")


def in_chunks(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, CHUNK)):
        yield chunk


@dataclass(frozen=True)
class Encoded:
    photo: Photo
    digest: str  # empty for an image in memory, which is never cached
    vector: Vectors
    was_cached: bool


class Extractor:
    def __init__(self, encoder: Encoder, *, need_cache: bool = True) -> None:
        """Without `need_cache`, a cache that fails (a full disk, say) is only a warning."""
        self.encoder = encoder
        self.cache = FeatureCache(encoder.spec, encoder.dim)
        self._need_cache = need_cache
        self._cache_works = True

    def chunks(self, photos: Iterable[Photo | PhotoError]) -> Iterator[list[Encoded | PhotoError]]:
        """One result for each photo, in order, a few at a time."""
        return map(self._extract, in_chunks(photos))

    def each(self, photos: Iterable[Photo | PhotoError]) -> Iterator[Encoded | PhotoError]:
        for chunk in self.chunks(photos):
            yield from chunk

    def readable(
        self, examples: Sequence[Example], label: str
    ) -> Iterator[tuple[Example, Encoded]]:
        """The examples whose photos can be read, with their vectors. The others are named."""
        results = self.each(example.photo for example in examples)
        shown = progress(results, label, "photo", len(examples))
        for example, result in zip(examples, shown, strict=True):
            if isinstance(result, PhotoError):
                log.warning("skipped %s", result)
            else:
                yield example, result

    def _extract(self, photos: list[Photo | PhotoError]) -> list[Encoded | PhotoError]:
        results: dict[int, Encoded | PhotoError] = {}
        readable: dict[int, tuple[Photo, str]] = {}
        for i, photo in enumerate(photos):
            if isinstance(photo, PhotoError):
                results[i] = photo
                continue
            try:
                readable[i] = photo, "" if isinstance(photo, Image.Image) else photo_digest(photo)
            except PhotoError as error:
                results[i] = error

        cached = self._get([digest for _, digest in readable.values() if digest])
        pixels: dict[int, Tensor] = {}
        for i, (photo, digest) in readable.items():
            if digest in cached:
                results[i] = Encoded(photo, digest, cached[digest], was_cached=True)
                continue
            try:
                pixels[i] = self.encoder.pixels(photo)
            except PhotoError as error:
                results[i] = error.with_traceback(None)

        fresh: dict[str, Vectors] = {}
        for i, vector in zip(pixels, self.encoder.encode(list(pixels.values())), strict=True):
            photo, digest = readable[i]
            results[i] = Encoded(photo, digest, vector, was_cached=False)
            if digest:
                fresh[digest] = vector
        self._put(fresh)
        return [results[i] for i in range(len(photos))]

    def _get(self, digests: list[str]) -> dict[str, Vectors]:
        try:
            return self.cache.get(digests) if digests and self._cache_works else {}
        except CacheError as error:
            self._give_up_cache(error)
            return {}

    def _put(self, vectors: dict[str, Vectors]) -> None:
        try:
            if vectors and self._cache_works:
                self.cache.put(vectors)
        except CacheError as error:
            self._give_up_cache(error)

    def _give_up_cache(self, error: CacheError) -> None:
        if self._need_cache:
            raise error
        log.warning("going on without the feature cache. %s", error)
        self._cache_works = False
