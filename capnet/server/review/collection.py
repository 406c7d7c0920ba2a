"""The served folder: its photos, and the jobs that list, watch, caption and index them."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from capnet.captioner import Captioner
from capnet.errors import CapnetError, PhotoError
from capnet.naming.folder_names import FILE_NAME
from capnet.photos.load import read_photo_bytes
from capnet.server.review.captioning import Captioning
from capnet.server.review.editor import Editor
from capnet.server.review.entries import Entry, checked_path, digest_of, find_entries
from capnet.server.review.finder import Finder
from capnet.server.review.notices import Notices
from capnet.server.review.saving import FORMATS
from capnet.server.review.teaching import Teacher
from capnet.server.review.watching import changes, shot_of
from capnet.server.service import Service

log = logging.getLogger(__name__)

_INDEX_SECONDS = 120  # between updates of the search index, while photos are being captioned


class Collection:
    def __init__(
        self, folder: Path, sidecar_format: str, service: Service, speed: str | None
    ) -> None:
        self.folder = Path(os.path.realpath(folder))
        self.notices = Notices()
        self.editor = Editor(self.folder, FORMATS[sidecar_format](self.folder))
        self.captioning = Captioning(self.folder, service, self._note_captioned)
        self.teacher = Teacher(self.folder, service.captioner, self.editor, self._use)
        self.can_teach = bool(service.captioner.model.vocabulary.names)
        self.listings = 0  # how often the list of photos has changed
        self.is_listed = threading.Event()
        self._wants_listing, self._is_closed = threading.Event(), threading.Event()
        self._service = service
        self._finder = Finder(self.folder, service.captioner, speed)
        self._entries: dict[str, Entry] = {}  # by id
        self._captioned, self._indexed_at = 0, time.monotonic()
        self.load_names()
        self.teacher.changed_names = set()  # so that merely starting writes no sidecar
        self.list_again()
        self._threads = list(map(self._start, (self._list, self._watch, self.captioning.run)))

    @property
    def revision(self) -> str:
        """It changes whenever anything that the page shows of a photo does."""
        return f"{self.listings}.{self._captioned}.{self.editor.changes}.{self.captioning.round}"

    def entries(self) -> list[Entry]:
        self.is_listed.wait()
        return list(self._entries.values())

    def entry(self, photo_id: str) -> Entry | None:
        """As the file is now, with its digest."""
        self.is_listed.wait()
        if not (entry := self._entries.get(photo_id)) or entry.state is None:
            return entry
        if not entry.digest:
            with suppress(PhotoError):  # captioning it will give the cause
                entry.digest = digest_of(read_photo_bytes(checked_path(entry.path, self.folder)))
        if (found := Entry.of(entry.name, entry.path)).state in (entry.state, None):
            return entry
        with self.editor.lock:
            self._take([found if known is entry else known for known in self._entries.values()])
        return self.entry(photo_id)

    def search(self, query: str, top: int, only_fitting: bool = False) -> list[tuple[Entry, float]]:
        self.is_listed.wait()  # for the revision
        return self._finder.search(self.revision, self.entries(), query, top, only_fitting)

    def shortened(self, message: str) -> str:
        """With paths from the folder down, so that no reply tells where it lies."""
        message = message.replace(f"{self.folder}{os.sep}", "")
        return message.replace(str(self.folder), self.folder.name)

    def load_names(self) -> None:
        with self.editor.lock, self.notices.collecting("names"):
            self.teacher.load()

    def list_again(self) -> None:
        """In the background, take in photos that were added, changed or deleted."""
        self._wants_listing.set()

    def close(self) -> None:
        self._is_closed.set()
        self._wants_listing.set()
        self.captioning.stop()
        for thread in self._threads:
            thread.join()

    def _start(self, job: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                job()
            except Exception as error:
                with self.notices.collecting(job.__name__):
                    log.exception("a fault in capnet stopped the work on the folder: %r", error)
                self.is_listed.set()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _list(self) -> None:
        while not self._is_closed.is_set() and self._wants_listing.wait():
            self._wants_listing.clear()
            with self.notices.collecting("listing"):
                found = find_entries(self.folder)
                with self.editor.lock:
                    self._take(found)
                self.is_listed.set()
                self.editor.sidecars.warn_of_those_without_photos()
            # So that what was reviewed before is counted at once.
            unread = (entry for entry in self.entries() if entry.saved is None)
            self._refresh(e for e in unread if e.problem or self.editor.sidecars.exists(e.path))

    def _watch(self) -> None:
        self.is_listed.wait()
        with self.notices.collecting("watching"):
            for paths in changes(self.folder, self._is_closed):
                if str(self.folder / FILE_NAME) in paths:
                    self.load_names()
                self.list_again()
                shots = set(map(shot_of, paths))
                self._refresh(e for e in self.entries() if shot_of(e.path) in shots)

    def _refresh(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if not self._is_closed.is_set():
                self.editor.refresh(entry)

    def _take(self, found: Sequence[Entry]) -> None:
        """A known entry stays for as long as its file is as it was."""
        old_names = {_identity(e): e.name for e in self._entries.values()}
        entries = []
        for entry in found:
            known = self._entries.get(entry.id)
            if known and _is_unchanged(known, entry):
                entry = known
            elif known and known.saved and known.saved.text:
                was_renamed = old_names.get(_identity(entry), entry.name) != entry.name
                entry.left_behind = known.saved if was_renamed else known.left_behind
            entries.append(entry)
        if entries != list(self._entries.values()):
            self._entries = {entry.id: entry for entry in entries}
            self.listings += 1
            self.captioning.take(entries)

    def _use(self, captioner: Captioner) -> None:
        self._service.captioner = captioner
        self.captioning.again(self._entries.values())

    def _note_captioned(self, entry: Entry) -> None:
        self.editor.refresh(entry)
        if self.teacher.changed_names and not self.captioning.is_pending(entry):
            try:
                self.editor.renew(entry, self.teacher.changed_names)
            except CapnetError as error:
                with self.notices.collecting("names"):
                    log.warning("a saved caption keeps its old name. %s", error)
        self._captioned += 1
        if self.captioning.is_idle or time.monotonic() > self._indexed_at + _INDEX_SECONDS:
            with self.notices.collecting("indexing"):
                self._finder.update(self.revision, self.entries())
            self._indexed_at = time.monotonic()


def _is_unchanged(known: Entry, found: Entry) -> bool:
    if found.state is None:
        return known.state is None and known.unreadable == found.unreadable
    return known.state == found.state


def _identity(entry: Entry) -> object:
    """What a file keeps when it is renamed."""
    return entry.state and entry.state[:3]
