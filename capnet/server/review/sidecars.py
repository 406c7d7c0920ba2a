"""Where edits are kept: a photo's XMP sidecars, or its text file."""

import os
from abc import ABC, abstractmethod
from pathlib import Path

from capnet.errors import CapnetError, reason
from capnet.outputs.descriptions import write_description
from capnet.outputs.lines import xml_safe
from capnet.outputs.sidecars import check_not_photo, sidecar_path
from capnet.photos.descriptions import PhotoDescription, read_description
from capnet.photos.pairs import current_listings
from capnet.server.review.entries import checked_path
from capnet.storage.files import MAX_DOCUMENT_BYTES, decode_text, read_bytes, write_bytes


class Sidecars(ABC):
    suffix: str
    has_keywords: bool

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, photo: Path) -> PhotoDescription:
        check_links(photo, self._folder, self.suffix)
        return self._read(photo)

    def write(self, photo: Path, description: PhotoDescription) -> None:
        check_links(photo, self._folder, self.suffix)
        self._write(photo, description)

    def exists(self, photo: Path) -> bool:
        return any(map(os.path.lexists, _possible_sidecars(photo, self.suffix)))

    @abstractmethod
    def _read(self, photo: Path) -> PhotoDescription: ...

    @abstractmethod
    def _write(self, photo: Path, description: PhotoDescription) -> None: ...


class XmpSidecars(Sidecars):
    suffix, has_keywords = ".xmp", True

    def _read(self, photo: Path) -> PhotoDescription:
        return read_description(photo)

    def _write(self, photo: Path, description: PhotoDescription) -> None:
        write_description(photo, description)


class TextSidecars(Sidecars):
    """A text file holds only the caption, and does not say who wrote it."""

    suffix, has_keywords = ".txt", False

    def _read(self, photo: Path) -> PhotoDescription:
        path = self._path(photo)
        content = read_bytes(path, MAX_DOCUMENT_BYTES) if os.path.isfile(path) else b""
        text = decode_text(content, path)[0] if content else ""
        return PhotoDescription(text="\n".join(text.strip().splitlines()))

    def _write(self, photo: Path, description: PhotoDescription) -> None:
        path = self._path(photo)
        if description.text:
            write_bytes(path, f"{xml_safe(description.text)}\n".encode())
            return
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise CapnetError(f"{path}: cannot delete: {reason(error)}") from error

    def _path(self, photo: Path) -> Path:
        path = sidecar_path(photo, self.suffix, "stem", current_listings(photo.parent))
        check_not_photo(path)
        return path


FORMATS: dict[str, type[Sidecars]] = {"xmp": XmpSidecars, "txt": TextSidecars}


def check_links(photo: Path, folder: Path, suffix: str) -> None:
    """Refuse a photo if any file that may hold its description lies outside `folder`."""
    checked_path(photo, folder)
    for file in (photo, *current_listings(photo.parent).partners(photo)):
        for path in filter(os.path.islink, [str(file), *_possible_sidecars(file, suffix)]):
            checked_path(Path(path), folder)


def _possible_sidecars(photo: Path, suffix: str) -> list[str]:
    starts = (str(photo), os.path.splitext(photo)[0])
    return [start + ending for start in starts for ending in (suffix, suffix.upper())]
