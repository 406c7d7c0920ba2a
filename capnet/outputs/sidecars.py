"""A file beside each photo."""

import errno
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from capnet.captions import Caption
from capnet.errors import CapnetError
from capnet.outputs.lines import DoubtPolicy, one_line
from capnet.photos.find import is_photo_name
from capnet.photos.pairs import Listings, is_raw
from capnet.storage.files import MAX_DOCUMENT_BYTES, decode_text, read_bytes, write_bytes

log = logging.getLogger(__name__)


class SidecarFormat(ABC):
    suffix: str
    naming: str  # by default: "full" is photo.jpg.EXT, and "stem" is photo.EXT

    @abstractmethod
    def has_description(self, content: bytes, path: Path) -> bool:
        """Whether an existing file has a description."""

    @abstractmethod
    def with_caption(self, content: bytes, path: Path, text: str, overwrite: bool) -> bytes:
        """`content` is empty if there is no file yet."""


class TextSidecar(SidecarFormat):
    suffix, naming = ".txt", "stem"

    def has_description(self, content: bytes, path: Path) -> bool:
        try:
            return bool(content and decode_text(content, path)[0].strip())
        except CapnetError:  # whatever it holds is not capnet's to replace unasked
            return True

    def with_caption(self, content: bytes, path: Path, text: str, overwrite: bool) -> bytes:
        return f"{text}\n".encode()


class SidecarWriter:
    def __init__(
        self,
        kind: SidecarFormat,
        naming: str,
        doubt: DoubtPolicy,
        overwrite: bool,
        skip_existing: bool,
    ) -> None:
        self._kind, self._naming, self._doubt = kind, naming, doubt
        self._overwrite, self._skip_existing = overwrite, skip_existing
        self._listings = Listings()
        self.kept = self.skipped = 0

    def wants(self, photo: Path | str) -> bool:
        path = self._path(Path(photo))
        try:
            if self._overwrite or not self._kind.has_description(_content(path), path):
                return True
            if self._skip_existing:
                self.kept += 1
            else:
                advice = "Add `overwrite=True` or `skip_existing=True`"
                self._skip(f"{path}: it has a description. {advice}")
        except CapnetError as error:
            self._skip(error)
        return False

    def write(self, captions: Iterable[Caption]) -> None:
        written = 0
        for caption in captions:
            photo, text = Path(caption.image or ""), one_line(self._doubt.shown_text(caption))
            if self._doubt.is_doubtful(caption):
                log.warning("%s: doubtful%s", photo, "" if text else ", so no file is written")
            try:
                if text and self._write_one(photo, text):
                    written += 1
            except CapnetError as error:
                if getattr(error.__cause__, "errno", 0) in (errno.ENOSPC, errno.EDQUOT):
                    raise
                self._skip(error)
        if self.skipped and not (written or self.kept):
            raise CapnetError(f"no {self._kind.suffix} file was written")
        log.info("wrote %d %s file(s)", written, self._kind.suffix)

    def _write_one(self, photo: Path, text: str) -> bool:
        path = self._path(photo)
        if self._naming == "stem" and path.stem != photo.stem:
            log.warning("another photo is named %s, so this caption goes in %s", photo.stem, path)
        content = _content(path)  # read again: another program may have written it meanwhile
        if self._kind.has_description(content, path) and not self._overwrite:
            return False
        write_bytes(path, self._kind.with_caption(content, path, text, self._overwrite))
        return True

    def _path(self, photo: Path) -> Path:
        return sidecar_path(photo, self._kind.suffix, self._naming, self._listings)

    def _skip(self, why: object) -> None:
        self.skipped += 1
        log.warning("skipped %s", why)


def sidecar_path(photo: Path, suffix: str, naming: str, listings: Listings) -> Path:
    """photo.jpg.EXT if `naming` is "full", or if photo.EXT would be another photo's as well."""
    name = photo.name
    if naming == "stem":
        others = set(listings.namesakes(photo)) - set(listings.partners(photo))
        if not any(is_photo_name(file.name) or is_raw(file) for file in others):
            name = photo.stem
    path, upper_case = photo.parent / (name + suffix), photo.parent / (name + suffix.upper())
    return upper_case if os.path.exists(upper_case) and not os.path.exists(path) else path


def check_not_photo(path: Path) -> None:
    target = Path(os.path.realpath(path))
    if is_photo_name(target.name) or is_raw(target):
        raise CapnetError(f"{path}: it is a link to a photo")


def _content(path: Path) -> bytes:
    check_not_photo(path)
    return read_bytes(path, MAX_DOCUMENT_BYTES) if os.path.isfile(path) else b""
