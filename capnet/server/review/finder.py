"""Searching the photos that have been encoded so far."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from capnet.captioner import Captioner
from capnet.errors import CapnetError, PhotoError
from capnet.photos.find import LEADS_OUT
from capnet.search.library import Library
from capnet.server.review.entries import Entry
from capnet.server.review.saving import check_links

_QUICK_SECONDS = 0.5
_REST = 10  # after a slower update, the next one waits this many times as long


class Finder:
    """The index is updated only when the collection's `revision` has changed."""

    def __init__(self, folder: Path, captioner: Captioner, speed: str | None) -> None:
        self._folder, self._captioner, self._speed = folder, captioner, speed
        self._lock = threading.Lock()
        self._indexed_revision = ""
        self._rest_until = 0.0

    def search(
        self, revision: str, entries: Sequence[Entry], query: str, top: int, only_fitting: bool
    ) -> list[tuple[Entry, float]]:
        with self._lock:
            if not len(self._library) or time.monotonic() >= self._rest_until:
                self._update(revision, entries)
            hits = self._library.search(query, top, only_fitting=only_fitting)
        by_path = {str(entry.path): entry for entry in entries}
        return [(by_path[hit.image], hit.score) for hit in hits if hit.image in by_path]

    def update(self, revision: str, entries: Sequence[Entry]) -> None:
        """Indexed photos keep their features, which a large folder would push out of the cache."""
        with self._lock, suppress(CapnetError):  # a search will say what is wrong
            self._update(revision, entries)

    @cached_property
    def _library(self) -> Library:
        """Opened on first use, so that a model that cannot search can still be served."""
        model, encoder = self._captioner.model, self._captioner.extractor.encoder
        return Library(self._folder, model, encoder.device, self._speed, encoder.no_cache)

    def _update(self, revision: str, entries: Sequence[Entry]) -> None:
        if revision == self._indexed_revision:
            return
        library, began = self._library, time.monotonic()
        library.update_to(self._searchable(entries, set(library.names)))
        took = time.monotonic() - began
        self._indexed_revision = revision
        self._rest_until = began + _REST * took if took > _QUICK_SECONDS else 0.0

    def _searchable(self, entries: Sequence[Entry], indexed: set[str]) -> Iterator[Path]:
        """The photos that need no encoding, since they are captioned or in the index already."""
        with_links = {entry.path.parent for entry in entries if entry.unreadable == LEADS_OUT}
        for entry in entries:
            if not entry.unreadable and (entry.choices or entry.name in indexed):
                with suppress(PhotoError):
                    if with_links and entry.path.parent in with_links:
                        check_links(entry.path, self._folder, ".xmp")  # search reads sidecars
                    yield entry.path
