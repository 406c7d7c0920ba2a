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
from capnet.outputs.locks import hidden_beside
from capnet.runtime.progress import around_bars
from capnet.storage.files import atomic_write, read_bytes

# Version 0.1 wrote a name that is not UTF-8 into CSV as it was, and such a file is continued.
KEEP_BYTES = "surrogateescape"
_KEPT_BYTE = re.compile("[\udc80-\udcff]")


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
        self._done = set(recorded_paths(self._existing.images))
        self.written = self.kept = 0

    def wants(self, photo: Path | str) -> bool:
        if not self._skip_existing:
            return True
        if (name := os.path.abspath(photo)) in self._done:
            self.kept += 1
            return False
        self._done.add(name)
        return True

    def write(self, captions: Iterable[Caption]) -> None:
        if self._path:
            # With a fixed name, what a killed run left is used again instead of piling up.
            with atomic_write(self._path, hidden_beside(self._path, ".partial").name) as file:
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
                yield (before + record).encode(errors="replace")
                before = self._format.separator
                self.written += 1
        yield (before.removesuffix(self._format.separator) + self._format.tail()).encode()


def recorded_paths(images: Iterable[str]) -> Iterator[str]:
    """Absolute paths. A copy between systems may have composed or decomposed a name's accents."""
    for image in images:
        yield os.path.abspath(image)
        if not (image.isascii() or os.path.lexists(image)):
            for form in ("NFC", "NFD"):
                name = unicodedata.normalize(form, image)
                with suppress(UnicodeError):  # UTF-8 on disk, whatever the locale says
                    yield os.path.abspath(os.fsdecode(name.encode(errors=KEEP_BYTES)))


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
