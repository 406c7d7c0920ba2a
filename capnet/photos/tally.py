"""Naming the photos that fail, and counting for the exit status."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, TypeVar

from capnet.errors import CapnetError, PhotoError
from capnet.photos.find import find_photos
from capnet.runtime.processes import Shard
from capnet.runtime.progress import progress

log = logging.getLogger(__name__)

T = TypeVar("T")


class Tally:
    def __init__(self) -> None:
        self.done = self.skipped = 0

    def successes(self, results: Iterable[T | PhotoError], label: str) -> Iterator[T]:
        for result in progress(results, label, "photo"):
            if isinstance(result, PhotoError):
                self.skipped += 1
                log.warning("skipped %s", result)
            else:
                self.done += 1
                yield result
        if self.skipped and not self.done:
            raise CapnetError("no photo could be read")

    @property
    def status(self) -> int:
        return int(self.skipped > 0)


def photos_of_shard(paths: list[Any], shard: str | None) -> Iterator[Any]:
    """This process's share of the photos. It is an error if there are none to share."""

    def all_photos() -> Iterator[Any]:
        photos = find_photos(paths)
        if (first := next(photos, None)) is None:
            raise CapnetError(f"no photos in {', '.join(map(str, paths)) or 'standard input'}")
        yield from chain([first], photos)

    return (Shard.of_job() if shard is None else Shard.parse(shard)).share(all_photos())
