"""The served folder: its photos, and the jobs that list, caption and index them."""

import functools
import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from capnet.captioner import Captioner, caption_job
from capnet.search.library import Library
from capnet.server.review.captioning import Captioning
from capnet.server.review.editor import Editor
from capnet.server.review.entries import Entry, find_entries
from capnet.server.review.finder import Finder
from capnet.server.review.notices import Notices
from capnet.server.review.sidecars import FORMATS
from capnet.server.review.teaching import Teacher
from capnet.server.service import Service

log = logging.getLogger(__name__)

_INDEX_SECONDS = 120  # between updates of the search index, while photos are being captioned


class Collection:
    def __init__(
        self,
        folder: Path,
        sidecar_format: str,
        service: Service,
        captioner: Captioner,
        loading: Mapping[str, Any],
    ) -> None:
        """`loading` has the arguments with which `captioner` was loaded."""
        self.folder = Path(os.path.realpath(folder))
        self.notices = Notices()
        self.editor = Editor(FORMATS[sidecar_format](self.folder))
        self.captioning = Captioning(self.folder, service, self._note_captioned)
        self.teacher = Teacher(self.folder, captioner, loading, self._use)
        self.listings = 0  # how often the list of photos has changed
        self._service = service
        self._entries: dict[str, Entry] = {}
        self._captioned, self._indexed_at = 0, time.monotonic()
        self._is_listed, self._wants_listing = threading.Event(), threading.Event()
        self._is_closed = False
        request, extractor = caption_job(captioner)
        self.can_teach = bool(request.model.vocabulary.names)
        open_library = functools.partial(
            Library,
            model=request.model,
            device=extractor.encoder.device,
            speed=loading.get("speed"),
            no_cache=extractor.encoder.no_cache,
        )
        self._finder = Finder(open_library, self.folder, self.entries)
        with self.notices.collecting():
            self.teacher.recall()
        self.list_again()
        self._threads = [self._start(self._list), self._start(self.captioning.run)]

    def entries(self) -> list[Entry]:
        self._is_listed.wait()
        return list(self._entries.values())

    def entry(self, photo_id: str) -> Entry | None:
        self._is_listed.wait()
        return self._entries.get(photo_id)

    def search(self, query: str, top: int) -> list[tuple[Entry, float]]:
        by_path = {str(entry.path): entry for entry in self.entries()}
        hits = self._finder.search(query, top, self._state())
        return [(by_path[hit.image], hit.score) for hit in hits if hit.image in by_path]

    def list_again(self) -> None:
        """In the background, take in photos that were added, changed or deleted."""
        self._wants_listing.set()

    def close(self) -> None:
        self._is_closed = True
        self._wants_listing.set()
        self.captioning.stop()
        for thread in self._threads:
            thread.join()

    def _start(self, job: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            with self.notices.collecting():
                try:
                    job()
                except Exception as error:
                    log.exception("a fault in capnet stopped the work on the folder: %r", error)
                finally:
                    self._is_listed.set()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _list(self) -> None:
        while not self._is_closed and self._wants_listing.wait() and not self._is_closed:
            entries = [self._kept(entry) for entry in find_entries(self.folder)]
            self._wants_listing.clear()  # this listing also serves whoever asked while it was made
            if entries != list(self._entries.values()):
                self._entries = {entry.id: entry for entry in entries}
                self.listings += 1
                self.captioning.take(entries)
            self._is_listed.set()
            for entry in entries:  # so that what was reviewed before is counted at once
                if not self._is_closed and (entry.problem or self._may_be_edited(entry)):
                    self.editor.refresh(entry)

    def _may_be_edited(self, entry: Entry) -> bool:
        return entry.is_reviewed or self.editor.sidecars.exists(entry.path)

    def _kept(self, found: Entry) -> Entry:
        """The known entry if its file is as it was. An unreadable photo is tried again."""
        known = self._entries.get(found.id)
        if known and (known.state, known.unreadable) == (found.state, found.unreadable):
            return known
        return found

    def _use(self, captioner: Captioner) -> None:
        self._service.use(captioner)
        self.captioning.again()

    def _note_captioned(self, entry: Entry) -> None:
        self.editor.refresh(entry)
        self._captioned += 1
        if self.captioning.is_idle or time.monotonic() > self._indexed_at + _INDEX_SECONDS:
            self._finder.update(self._state())
            self._indexed_at = time.monotonic()

    def _state(self) -> object:
        return self.listings, self._captioned, self.editor.changes
