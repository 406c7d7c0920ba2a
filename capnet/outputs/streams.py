"""All captions on standard output, or in a file that appears once it is whole."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from capnet.captions import Caption
from capnet.errors import CapnetError
from capnet.outputs.lines import DoubtPolicy, ExistingResults, FileFormat
from capnet.runtime.progress import around_bars
from capnet.storage.files import read_bytes
from capnet.storage.notes import recall, remember
from capnet.storage.writing import atomic_write

# A CSV file may hold a photo's name as bytes that are not UTF-8.
KEEP_BYTES = "surrogateescape"
_KEPT_BYTE = re.compile("[\udc80-\udcff]")


class Recorded:
    """The photos that a file has results for. Their paths start where the file was begun."""

    def __init__(self, path: Path | None, images: list[str]) -> None:
        self._path, self._paths = path, set[str]()
        # The file itself does not say where, since that would give away an absolute path.
        has_relative = path and not all(map(os.path.isabs, images))
        self._folder = recall("results", os.path.realpath(path or "")) if has_relative else None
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
                        self._paths.add(
                            os.path.abspath(os.fsdecode(name.encode(errors=KEEP_BYTES)))
                        )

    def note_folder(self, image: str) -> None:
        """Called as `image` is written."""
        if self._path and not (self._folder or os.path.isabs(image)):
            self._folder = os.getcwd()
            remember("results", os.path.realpath(self._path), self._folder)


class StreamWriter:
    skipped = 0

    def __init__(
        self, kind: FileFormat, path: Path | None, doubt: DoubtPolicy, skip_existing: bool
    ) -> None:
        """The caller holds the lock of `path`."""
        self._format, self._path, self._doubt = kind, path, doubt
        self._skip_existing = skip_existing
        content = read_bytes(path) if skip_existing and path and path.exists() else b""
        self._existing = parse_existing(kind, content, path)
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
                file.write(self._existing.text.encode(errors=KEEP_BYTES))
                file.writelines(self._pieces(captions))
            return
        for piece in self._pieces(captions):
            with around_bars():
                sys.stdout.buffer.write(piece)
                sys.stdout.buffer.flush()

    def _pieces(self, captions: Iterable[Caption]) -> Iterator[bytes]:
        """What follows the existing text. The head waits for the first result."""
        before = self._existing.separator if self._existing.text else self._format.head()
        for caption in captions:
            if record := self._format.record(caption, self._doubt):
                self._done.note_folder(caption.image or "")
                yield (before + record).encode(errors="replace")
                before = self._format.separator
                self.written += 1
        tail = self._existing.tail or self._format.tail()
        yield (before.removesuffix(self._format.separator) + tail).encode()


def parse_existing(kind: FileFormat, content: bytes, path: Path | None) -> ExistingResults:
    refusal = f"{path}: cannot go on with this file, which is not as capnet wrote it"
    try:
        text = content.decode(errors=KEEP_BYTES)
        if "\0" in text[:100]:
            raise ValueError("it is not UTF-8")
        existing = kind.read_existing(text) if text else ExistingResults([], "")
    except (ValueError, RecursionError) as error:
        raise CapnetError(f"{refusal}: {error}") from error
    # Other bytes than those of a photo's name mean that a spreadsheet saved it in a code page.
    names = filter(_KEPT_BYTE.search, existing.images)
    whole_results = text if kind.tail() else existing.text
    if _KEPT_BYTE.search(whole_results) and not any(map(os.path.lexists, names)):
        raise CapnetError(f"{refusal}: it is not UTF-8")
    return existing
