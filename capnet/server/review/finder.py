"""Searching the photos that have been encoded so far."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from capnet.errors import CapnetError, PhotoError
from capnet.photos.find import LEADS_OUT
from capnet.search.library import Hit, Library
from capnet.server.review.entries import Entry
from capnet.server.review.saving import check_links

_QUICK_SECONDS = 0.5
_REST = 10  # after a slower update, the next one waits this many times as long


class Finder:
    def __init__(
        self,
        open_library: Callable[..., Library],
        folder: Path,
        entries: Callable[[], Sequence[Entry]],
    ) -> None:
        self._open_library, self._folder, self._entries = open_library, folder, entries
        self._library: Library | None = None
        self._lock = threading.Lock()
        self._indexed: object = None
        self._rest_until = 0.0

    def search(self, query: str, top: int, only_fitting: bool, state: object) -> list[Hit]:
        """The index is brought up to date if `state` is not what it was the last time."""
        with self._lock:
            if self._library and time.monotonic() < self._rest_until:
                return self._library.search(query, top, only_fitting=only_fitting)
            return self._updated(state).search(query, top, only_fitting=only_fitting)

    def update(self, state: object) -> None:
        """Indexed photos keep their features, which a large folder would push out of the cache."""
        with self._lock, suppress(CapnetError):  # a search will say what is wrong
            self._updated(state)

    def _updated(self, state: object) -> Library:
        if self._library is None:
            self._library = self._open_library(self._folder, select=self._select)
        if state != self._indexed:
            began = time.monotonic()
            self._library.update()
            took = time.monotonic() - began
            self._indexed = state
            self._rest_until = began + _REST * took if took > _QUICK_SECONDS else 0.0
        return self._library

    def _select(self, indexed: Sequence[str]) -> Iterator[Path]:
        names, entries = set(indexed), self._entries()
        with_links = {entry.path.parent for entry in entries if entry.unreadable == LEADS_OUT}
        for entry in entries:
            if not entry.unreadable and (entry.choices or entry.name in names):
                with suppress(PhotoError):
                    if with_links and entry.path.parent in with_links:
                        check_links(entry.path, self._folder, ".xmp")  # search reads sidecars
                    yield entry.path
