"""Saving and undoing edits: only for the picture and the description that the person saw."""

import os
import re
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from capnet.errors import CapnetError
from capnet.outputs.lines import one_line, xml_safe
from capnet.photos.descriptions import PhotoDescription, distinct
from capnet.server.review.entries import ConflictError, Entry
from capnet.server.review.saving import Sidecars
from capnet.storage.files import content_hash, read_bytes
from capnet.storage.writing import delete, write_bytes
from capnet.text.tokens import as_sentence

Files = dict[Path, bytes | None]  # None for one that is not there


@dataclass(eq=False)
class Step:
    """It keeps the bytes of the files that it changed, so that undoing it can put them back."""

    photo: str  # its id; empty for a change to the taught names
    digest: str  # of the photo's content
    before: Files
    after: Files


def version(description: PhotoDescription | None) -> str:
    return content_hash(astuple(description))[:16] if description else ""


class Editor:
    def __init__(self, folder: Path, sidecars: Sidecars) -> None:
        self.sidecars, self._folder = sidecars, folder
        self.steps: list[Step] = []  # that can be undone, oldest first
        self.changes = 0  # how often a description, or what is wrong with it, was seen to change
        self.lock = threading.RLock()

    def refresh(self, entry: Entry) -> None:
        """Read what is on disk now. A fault is noted in `entry`."""
        if entry.state is None:
            return
        with self.lock:
            before = entry.saved or PhotoDescription(), entry.sidecar_problem
            try:
                entry.saved, entry.sidecar_problem = self.sidecars.read(entry.path), ""
            except CapnetError as error:
                entry.saved, entry.sidecar_problem = None, str(error)
            self.changes += before != (entry.saved or PhotoDescription(), entry.sidecar_problem)

    def save(
        self,
        entry: Entry,
        seen_digest: str,
        seen_version: str,
        text: str,
        keywords: Sequence[str],
        accept: bool,
    ) -> None:
        """To `accept` makes the text the person's own, and with no text removes the caption."""
        with self.lock:
            entry.content(self._folder, seen_digest)
            self.refresh(entry)
            before = entry.saved
            if before is None:
                raise CapnetError(entry.problem)
            if version(before) != seen_version:
                raise ConflictError("another program or page changed this description meanwhile")
            kept = distinct(one_line(keyword).strip() for keyword in keywords)
            removed = (*before.removed_keywords, *entry.shown_keywords)
            # A keyword stays capnet's own until the person has accepted the photo.
            capnets = {*before.capnets_keywords, *(set(entry.keywords) - set(before.keywords))}
            text = before.text if text == before.text else xml_safe(text).strip()
            after = replace(
                before,
                text=text,
                is_capnets=not accept and (before.is_capnets or not before.text) and bool(text),
                is_cleared=not text and (accept or before.is_cleared),
                keywords=kept,
                capnets_keywords=() if accept else tuple(k for k in kept if k in capnets),
                removed_keywords=distinct(k for k in removed if k not in kept),
            )
            with self.recording(self.sidecars.paths(entry.path), entry.id, seen_digest):
                self.sidecars.write(entry.path, after)
            if accept:
                entry.left_behind = None
                self.changes += 1
            self.refresh(entry)

    def renew(self, entry: Entry, names: Collection[str]) -> None:
        """Save the model's caption over capnet's own, if they differ in one of these `names`."""

        def named(text: str) -> set[str]:
            return {n for n in names if re.search(rf"(?i)(?<!\w){re.escape(n)}(?!\w)", text)}

        with self.lock:
            if not (entry.choices and (saved := entry.saved) and saved.is_capnets):
                return
            if named(text := entry.choices[0].text) == named(saved.text):
                return
            if Entry.of(entry.name, entry.path).state != entry.state:
                return
            if saved.text == as_sentence(saved.text):
                text = as_sentence(text)
            theirs = [k for k in saved.keywords if k not in saved.capnets_keywords]
            offered = (k for k in entry.keywords if k not in (*theirs, *saved.removed_keywords))
            own = tuple(offered)[: len(saved.capnets_keywords)]
            renewed = replace(saved, text=text, keywords=(*theirs, *own), capnets_keywords=own)
            self.sidecars.write(entry.path, renewed)
            self.forget_steps(entry.id)
            self.refresh(entry)

    @contextmanager
    def recording(self, paths: Sequence[Path], photo: str = "", digest: str = "") -> Iterator[None]:
        """Make a step of a change to `paths`. If it fails half way, they are put back at once."""
        before = _read(paths)
        try:
            yield
        except CapnetError:
            _restore(before)
            raise
        if (after := _read(paths)) != before:
            self.steps.append(Step(photo, digest, before, after))

    def undo_edit(self, step: Step, entry: Entry) -> None:
        """Only while `entry` is the picture that was edited. The caller holds the lock."""
        try:
            entry.content(self._folder, step.digest)
            self.sidecars.paths(entry.path)  # which refuses a link out of the folder
        except CapnetError:
            self.forget_steps(step.photo)
            raise
        self.undo(step)
        self.refresh(entry)

    def undo(self, step: Step) -> None:
        if _read(step.after) != step.after:
            self.forget_steps(step.photo)
            raise ConflictError("another program has changed this since")
        _restore(step.before)
        self.steps.remove(step)

    def forget_steps(self, photo: str) -> None:
        self.steps = [step for step in self.steps if step.photo != photo]


def _read(paths: Iterable[Path]) -> Files:
    return {path: read_bytes(path) if os.path.isfile(path) else None for path in paths}


def _restore(files: Files) -> None:
    for path, content in _read(files).items():
        if (wanted := files[path]) != content:
            delete(path) if wanted is None else write_bytes(path, wanted)
