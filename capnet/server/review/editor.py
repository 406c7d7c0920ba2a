"""Saving and undoing edits, never over what another program has written meanwhile."""

import threading
from collections.abc import Sequence
from dataclasses import astuple, replace

from capnet.errors import CapnetError
from capnet.photos.descriptions import PhotoDescription
from capnet.server.review.entries import Entry, Step
from capnet.server.review.sidecars import Sidecars
from capnet.storage.files import content_hash


class ConflictError(CapnetError):
    """The description on disk is not the one that the person saw."""


def version(description: PhotoDescription | None) -> str:
    return content_hash(astuple(description))[:16] if description else ""


class Editor:
    def __init__(self, sidecars: Sidecars) -> None:
        self.sidecars = sidecars
        self.changes = 0  # how often a description was seen to change
        self._lock = threading.RLock()

    def refresh(self, entry: Entry) -> None:
        """Read what is on disk now. A fault is noted in `entry`."""
        if entry.state is None:
            return
        with self._lock:
            before = entry.saved
            try:
                entry.saved, entry.sidecar_problem = self.sidecars.read(entry.path), ""
            except CapnetError as error:
                entry.saved, entry.sidecar_problem = None, str(error)
            self.changes += before is not None and before != entry.saved

    def save(
        self, entry: Entry, seen: str, text: str, keywords: Sequence[str], accept: bool
    ) -> None:
        """`seen` is the `version` that was edited. To `accept` makes the text the person's own."""
        with self._lock:
            before = self._current(entry)
            if version(before) != seen:
                raise ConflictError("another program or page changed this description meanwhile")
            # A keyword stays capnet's own until the person has accepted the photo.
            capnets = before.capnets_keywords + tuple(set(entry.keywords) - set(before.keywords))
            edited = replace(
                before,
                text=text,
                is_capnets=not (accept or entry.is_reviewed),
                keywords=tuple(keywords),
                capnets_keywords=() if accept else capnets,
            )
            if (after := self._write(entry, edited)) != before:
                entry.history.append(Step(before, after))

    def undo(self, entry: Entry) -> None:
        with self._lock:
            if not entry.history:
                raise CapnetError("this photo has no edit to undo")
            if self._current(entry) != entry.history[-1].after:
                entry.history.clear()
                raise ConflictError("another program has changed this description since")
            restored = self._write(entry, entry.history[-1].before)
            entry.history.pop()
            if entry.history and restored != entry.history[-1].after:
                entry.history.clear()

    def _current(self, entry: Entry) -> PhotoDescription:
        if not entry.path.is_file():
            raise CapnetError(f"{entry.path}: the photo is no longer there")
        self.refresh(entry)
        if entry.saved is None:
            raise CapnetError(entry.problem)
        return entry.saved

    def _write(self, entry: Entry, description: PhotoDescription) -> PhotoDescription:
        try:
            self.sidecars.write(entry.path, description)
        except CapnetError as error:
            entry.failed_save = str(error)
            raise
        entry.failed_save = ""
        return self._current(entry)
