"""Photos to features, through the cache. Training, evaluation and captioning all come here.

Threads hash, look up and load the photos. On a CPU each also encodes its photo, on one core: that
is faster than all cores on one photo. A GPU encodes in batches while the threads load the next.
"""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image

from capnet.datasets import Example
from capnet.datasets.files import with_shards_opened
from capnet.encoders import Encoder
from capnet.encoders.spec import Features, Pixels
from capnet.errors import CapnetError, PhotoError
from capnet.features.cache import FeatureCache
from capnet.model.folder import TrainedModel
from capnet.photos.find import find_photos
from capnet.photos.load import InMemory, Photo, pixel_revision, read_photo_bytes
from capnet.photos.tally import with_results
from capnet.runtime.devices import exclusive, to_device
from capnet.runtime.processes import Shard
from capnet.runtime.workers import workers

# Photos between writes to the cache. A kill loses these and the ones being read ahead.
CHUNK = 32

T = TypeVar("T")


def open_encoder(
    model: TrainedModel, device: torch.device, speed: str | None = None, no_cache: bool = False
) -> Encoder:
    return Encoder(model.encoder, device, speed, model.tuned, no_cache=no_cache)


def photos_of_shard(paths: list[Any], shard: str | None) -> Iterator[Any]:
    """This process's share of the photos. It is an error if there are none to share."""

    def all_photos() -> Iterator[Any]:
        photos = find_photos(with_shards_opened(paths))
        if (first := next(photos, None)) is None:
            raise CapnetError(f"no photos in {', '.join(map(str, paths)) or 'standard input'}")
        yield from chain([first], photos)

    return (Shard.of_job() if shard is None else Shard.parse(shard)).share(all_photos())


def in_chunks(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, CHUNK)):
        yield chunk


@dataclass(frozen=True)
class Encoded:
    photo: Photo
    digest: str  # empty for an image in memory, which is never cached
    features: Features
    was_cached: bool
    revision: int = 0  # its `pixel_revision`


@dataclass(frozen=True)
class Chunk:
    results: list[Encoded | PhotoError]
    cores_busy: bool  # whether the CPU was still encoding later photos when this came out


@dataclass(frozen=True)
class _Loaded:
    photo: Photo
    digest: str
    pixels: Pixels
    revision: int = 0

    def with_features(self, features: Features) -> Encoded:
        return Encoded(self.photo, self.digest, features, False, self.revision)


_Stage = Encoded | _Loaded | PhotoError


class Extractor:
    def __init__(
        self, encoder: Encoder, *, need_cache: bool = True, hold: bool | None = None
    ) -> None:
        """Without `need_cache`, a cache that fails (a full disk, say) is only a warning.

        With `hold`, its photos stay in the cache for as long as it lives, whatever the limit.
        That is the default with `need_cache`.
        """
        hold = need_cache if hold is None else hold
        self.encoder = encoder
        self.cache = FeatureCache(
            encoder.spec, encoder.shape, required=need_cache, hold=hold, no_cache=encoder.no_cache
        )
        workers(encoder.device)  # started now, before any other thread can share this object

    def chunks(self, photos: Iterable[Photo | PhotoError]) -> Iterator[Chunk]:
        """One result for each photo, in order, a few at a time. Any number of threads may call."""
        pools = workers(self.encoder.device)
        waiting: deque[Future[_Stage]] = deque()
        try:
            for photo in photos:
                waiting.append(self._begin(pools.encoding, photo))
                if len(waiting) >= CHUNK + max(CHUNK, 2 * pools.threads):
                    yield self._finish(waiting)
            while waiting:
                yield self._finish(waiting)
        finally:
            for future in waiting:
                future.cancel()

    def each(self, photos: Iterable[Photo | PhotoError]) -> Iterator[Encoded | PhotoError]:
        for chunk in self.chunks(photos):
            yield from chunk.results

    def readable(
        self, examples: Sequence[Example], label: str
    ) -> Iterator[tuple[Example, Encoded]]:
        """The examples whose photos can be read, with their features. The others are named."""
        return with_results(examples, self.each(example.photo for example in examples), label)

    def stack(self, photos: Sequence[Encoded]) -> torch.Tensor:
        """Their features as one tensor on the device."""
        features = torch.from_numpy(np.array([photo.features for photo in photos]))
        with exclusive(self.encoder.device):
            return to_device(features, self.encoder.device).float()

    def _begin(self, pool: ThreadPoolExecutor, photo: Photo | PhotoError) -> Future[_Stage]:
        # An image in memory is read now: its owner may close it, or seek to the next frame.
        if isinstance(photo, Image.Image):
            return pool.submit(self._encode, self._load(photo))
        return pool.submit(lambda: self._encode(self._load(photo)))

    def _load(self, photo: Photo | PhotoError) -> _Stage:
        if isinstance(photo, PhotoError):
            return photo
        try:
            if isinstance(photo, InMemory):
                return _Loaded(photo, "", self.encoder.pixels(photo))
            content = read_photo_bytes(photo)  # once, because the file may change at any time
            digest, revision = hashlib.sha256(content).hexdigest(), pixel_revision(content)
            if (cached := self.cache.get([digest], revision).get(digest)) is not None:
                return Encoded(photo, digest, cached, was_cached=True, revision=revision)
            return _Loaded(photo, digest, self.encoder.pixels(photo, content), revision)
        except PhotoError as error:
            return PhotoError(error.photo, error.cause)  # without the frames that hold its pixels

    def _encode(self, item: _Stage) -> _Stage:
        if isinstance(item, _Loaded) and self.encoder.device.type == "cpu":
            (features,) = self.encoder.encode([item.pixels])
            return item.with_features(features)
        return item

    def _finish(self, waiting: deque[Future[_Stage]]) -> Chunk:
        items = [waiting.popleft().result() for _ in range(min(CHUNK, len(waiting)))]
        batch = iter(self.encoder.encode([i.pixels for i in items if isinstance(i, _Loaded)]))
        results = [i.with_features(next(batch)) if isinstance(i, _Loaded) else i for i in items]
        files = [result for result in results if isinstance(result, Encoded) and result.digest]
        fresh = {file.digest: file.features for file in files if not file.was_cached}
        hits = {file.digest: file.features for file in files if file.was_cached}
        self.cache.put(fresh, hits, {file.digest: file.revision for file in files})
        is_new = (isinstance(result, Encoded) and not result.was_cached for result in results)
        cores_encode = any(is_new) and self.encoder.device.type == "cpu"
        return Chunk(results, cores_busy=cores_encode and not all(f.done() for f in waiting))
