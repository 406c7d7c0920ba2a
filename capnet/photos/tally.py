"""Naming the photos that fail, and counting for the exit status."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from capnet.errors import CapnetError, PhotoError
from capnet.runtime.progress import progress

log = logging.getLogger(__name__)

T = TypeVar("T")
Item = TypeVar("Item")


def with_results(
    items: Sequence[Item], results: Iterable[T | PhotoError], label: str
) -> Iterator[tuple[Item, T]]:
    """Each item whose photo could be read, with its result. The others are named."""
    for item, result in zip(items, progress(results, label, "photo", len(items)), strict=True):
        if isinstance(result, PhotoError):
            log.warning("skipped %s", result)
        else:
            yield item, result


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
