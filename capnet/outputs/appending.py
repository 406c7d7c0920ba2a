"""A file of lines that grows photo by photo, and that several processes may share.

For each result a writer takes the file's lock, reads what the others have added, and adds its own
unless the photo is there by now. The start of a record that is seen under the lock is therefore
a dead writer's. It is the only thing that is ever removed from the file.
"""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from capnet.captions import Caption
from capnet.errors import CapnetError
from capnet.outputs.lines import DoubtPolicy, FileFormat
from capnet.outputs.streams import KEEP_BYTES, Recorded, parse_existing
from capnet.storage.files import read_bytes
from capnet.storage.writing import locked, writing

log = logging.getLogger(__name__)

# Appending takes milliseconds. Whoever holds the lock this long is replacing the whole file.
WAIT_SECONDS = 20.0
_ANCHOR_BYTES = 256


class AppendingWriter:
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
            self._append(caption)
        self._append(None)  # a run without new photos leaves a whole file too

    def _append(self, caption: Caption | None) -> None:
        with locked(self._path, WAIT_SECONDS), writing(self._path), open(self._path, "a+b") as file:
            self._catch_up(file)
            text = self._separator if self._size else self._format.head()
            images = [caption.image or ""] if caption else []
            if images and images[0] in self._in_file:
                self.kept += 1
            elif caption:
                self._in_file.note_folder(images[0])
                text += self._format.record(caption, self._doubt)
                self.written += 1
            self._write_or_undo(file, content := text.encode(errors="replace"))
        self._advance(content, images, "")

    def _catch_up(self, file: IO[bytes]) -> None:
        file.seek(self._size - len(self._anchor))
        if not self._size or file.read(len(self._anchor)) != self._anchor:  # it has been edited
            file.seek(0)
            self._start_from(file.read())
        elif added := file.read():
            start = (self._format.head() or "\n").encode()  # so that it parses as later lines do
            results = parse_existing(self._format, start + added, self._path)
            if whole := results.text.encode(errors=KEEP_BYTES).removeprefix(start):
                self._advance(whole, results.images, results.separator)
        if file.tell() > self._size:
            file.seek(self._size)
            rest = file.read().decode(errors="replace")
            log.warning("%s: its last line was cut short, and is dropped: %r", self._path, rest)
            file.truncate(self._size)

    def _write_or_undo(self, file: IO[bytes], content: bytes) -> None:
        """A full disk leaves only whole results."""
        try:
            while content:  # unbuffered, or closing the file would write the rest after the undo
                content = content[os.write(file.fileno(), content) :]
        except OSError:
            with suppress(OSError):
                file.truncate(self._size)
            raise

    def _start_from(self, content: bytes) -> None:
        results = parse_existing(self._format, content, self._path)
        if not self._format.is_own(results):
            raise CapnetError(
                f"{self._path}: cannot go on with this file, which capnet did not write"
            )
        self._in_file = Recorded(self._path, results.images)
        self._size = 0  # of the whole results that have been read or written
        self._anchor = b""  # their last bytes
        self._advance(results.text.encode(errors=KEEP_BYTES), [], results.separator)

    def _advance(self, content: bytes, images: list[str], separator: str) -> None:
        self._in_file.add(images)
        self._size += len(content)
        self._anchor = (self._anchor + content[-_ANCHOR_BYTES:])[-_ANCHOR_BYTES:]
        self._separator = separator
