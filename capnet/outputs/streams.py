"""All captions in one place: standard output, a file that is replaced, or a file that grows."""

import logging
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from capnet.captions import Caption, DoubtPolicy
from capnet.errors import CapnetError
from capnet.outputs.lines import ExistingResults, FileFormat
from capnet.runtime.progress import around_bars
from capnet.storage.files import read_bytes
from capnet.storage.notes import recall, remember
from capnet.storage.writing import atomic_write, locked, writing

log = logging.getLogger(__name__)

# Appending takes milliseconds. Whoever holds the lock this long is replacing the whole file.
WAIT_SECONDS = 20.0
_ANCHOR_BYTES = 256

# A CSV file may hold a photo's name as bytes that are not UTF-8.
_KEEP_BYTES = "surrogateescape"
_KEPT_BYTE = re.compile("[\udc80-\udcff]")


class Recorded:
    """The photos that a file has results for. Relative paths start where the file was begun."""

    def __init__(self, path: Path | None, images: list[str]) -> None:
        self._path, self._paths = path, set[str]()
        self._folder: str | None = None
        # That folder is noted in the cache, since in the file it would give away an absolute path.
        if path and not all(map(os.path.isabs, images)):
            self._folder = recall("results", os.path.realpath(path))
        self.add(images)

    def __contains__(self, photo: Path | str) -> bool:
        if self._folder not in (None, os.getcwd()) and not os.path.isabs(photo):
            raise CapnetError(
                f"{self._path}: it was begun in another folder, {os.path.relpath(self._folder)}, "
                "where its paths start. Run capnet there, or give absolute paths"
            )
        return os.path.abspath(photo) in self._paths

    def add(self, images: Iterable[str]) -> None:
        """A copy between systems may have composed or decomposed a name's accents."""
        for image in (os.path.join(self._folder or "", image) for image in images):
            self._paths.add(os.path.abspath(image))
            if not (image.isascii() or os.path.lexists(image)):
                for form in ("NFC", "NFD"):
                    name = unicodedata.normalize(form, image)
                    with suppress(UnicodeError):  # UTF-8 on disk, whatever the locale says
                        on_disk = os.fsdecode(name.encode(errors=_KEEP_BYTES))
                        self._paths.add(os.path.abspath(on_disk))

    def note_folder(self, image: str) -> None:
        """Remember the working folder when the first relative path is written."""
        if self._path and not (self._folder or os.path.isabs(image)):
            self._folder = os.getcwd()
            remember("results", os.path.realpath(self._path), self._folder)


class StreamWriter:
    """Standard output, or a file that appears once it is whole."""

    skipped = 0

    def __init__(
        self, kind: FileFormat, path: Path | None, doubt: DoubtPolicy, skip_existing: bool
    ) -> None:
        """The caller holds the lock of `path`."""
        self._format, self._path, self._doubt = kind, path, doubt
        self._skip_existing = skip_existing
        content = read_bytes(path) if skip_existing and path and path.exists() else b""
        self._existing = _parse_existing(kind, content, path)
        self._done = Recorded(path, self._existing.images)
        self.written = self.kept = 0

    def wants(self, photo: Path | str) -> bool:
        if self._skip_existing and photo in self._done:
            self.kept += 1
            return False
        if self._skip_existing:
            self._done.add([os.fspath(photo)])
        return True

    def write(self, captions: Iterable[Caption]) -> None:
        if self._path:
            with atomic_write(self._path) as file:
                file.write(self._existing.text.encode(errors=_KEEP_BYTES))
                file.writelines(self._pieces(captions))
            return
        for piece in self._pieces(captions):
            with around_bars():
                sys.stdout.buffer.write(piece)
                sys.stdout.buffer.flush()

    def _pieces(self, captions: Iterable[Caption]) -> Iterator[bytes]:
        """What follows the existing text. The head waits for the first result."""
        before = self._existing.separator if self._existing.text else self._format.head
        for caption in captions:
            if record := self._format.record(caption, self._doubt):
                self._done.note_folder(caption.image or "")
                yield (before + record).encode(errors="replace")
                before = self._format.separator
                self.written += 1
        tail = self._existing.tail or self._format.tail
        yield (before.removesuffix(self._format.separator) + tail).encode()


class AppendingWriter:
    """A file of lines that grows photo by photo, and that several processes may share.

    For each result a writer takes the file's lock, reads what the others have added, and adds its
    own unless the photo is there by now. The start of a record that is seen under the lock is
    therefore a dead writer's. It is the only thing that is ever removed from the file.
    """

    skipped = 0

    def __init__(self, kind: FileFormat, path: Path, doubt: DoubtPolicy) -> None:
        self._format, self._path, self._doubt = kind, path, doubt
        self._asked_for: set[str] = set()
        self.written = self.kept = 0
        with locked(path, WAIT_SECONDS):
            content = read_bytes(path) if path.exists() else b""
        self._start_from(content)  # without the lock, since a long file takes seconds

    def wants(self, photo: Path | str) -> bool:
        name = os.path.abspath(photo)
        if photo in self._in_file or name in self._asked_for:
            self.kept += 1
            return False
        self._asked_for.add(name)
        return True

    def write(self, captions: Iterable[Caption]) -> None:
        for caption in captions:
            image = caption.image or ""
            with self._opened() as file:
                if image in self._in_file:
                    self.kept += 1
                    continue
                self._in_file.note_folder(image)
                self._append(file, self._format.record(caption, self._doubt))
                self._in_file.add([image])
                self.written += 1
        with self._opened() as file:
            self._append(file, "")  # a run without new photos leaves a whole file too

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        """The file under its lock, once what the other writers have added has been read."""
        with locked(self._path, WAIT_SECONDS), writing(self._path), open(self._path, "a+b") as file:
            self._catch_up(file)
            yield file

    def _catch_up(self, file: IO[bytes]) -> None:
        file.seek(self._size - len(self._anchor))
        if not self._size or file.read(len(self._anchor)) != self._anchor:  # it has been edited
            file.seek(0)
            self._start_from(file.read())
        elif added := file.read():
            start = (self._format.head or "\n").encode()  # so that it parses as later lines do
            results = _parse_existing(self._format, start + added, self._path)
            if whole := results.text.encode(errors=_KEEP_BYTES).removeprefix(start):
                self._in_file.add(results.images)
                self._advance(whole, results.separator)
        if file.tell() > self._size:
            file.seek(self._size)
            rest = file.read().decode(errors="replace")
            log.warning("%s: its last line was cut short, and is dropped: %r", self._path, rest)
            file.truncate(self._size)

    def _append(self, file: IO[bytes], record: str) -> None:
        """A write that fails is undone, so a full disk leaves only whole results."""
        before = self._separator if self._size else self._format.head
        content = rest = (before + record).encode(errors="replace")
        try:
            while rest:  # unbuffered, or closing the file would write the rest after the undo
                rest = rest[os.write(file.fileno(), rest) :]
        except OSError:
            with suppress(OSError):
                file.truncate(self._size)
            raise
        self._advance(content, separator="")

    def _start_from(self, content: bytes) -> None:
        results = _parse_existing(self._format, content, self._path)
        if not self._format.is_own(results):
            raise CapnetError(
                f"{self._path}: cannot go on with this file, which capnet did not write"
            )
        self._in_file = Recorded(self._path, results.images)
        self._size = 0  # of the whole results that have been read or written
        self._anchor = b""  # their last bytes, by which an edit is noticed
        self._advance(results.text.encode(errors=_KEEP_BYTES), results.separator)

    def _advance(self, content: bytes, separator: str) -> None:
        self._size += len(content)
        self._anchor = (self._anchor + content[-_ANCHOR_BYTES:])[-_ANCHOR_BYTES:]
        self._separator = separator


def _parse_existing(kind: FileFormat, content: bytes, path: Path | None) -> ExistingResults:
    refusal = f"{path}: cannot go on with this file, which is not as capnet wrote it"
    try:
        text = content.decode(errors=_KEEP_BYTES)
        if "\0" in text[:100]:
            raise ValueError("it is not UTF-8")
        existing = kind.read_existing(text) if text else ExistingResults([], "")
    except (ValueError, RecursionError) as error:
        raise CapnetError(f"{refusal}: {error}") from error
    # Other bytes than those of a photo's name mean that a spreadsheet saved it in a code page.
    names = filter(_KEPT_BYTE.search, existing.images)
    whole_results = text if kind.tail else existing.text
    if _KEPT_BYTE.search(whole_results) and not any(map(os.path.lexists, names)):
        raise CapnetError(f"{refusal}: it is not UTF-8")
    return existing
