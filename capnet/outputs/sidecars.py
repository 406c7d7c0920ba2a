"""A file beside each photo: how it is named, which photos get one, and the plain text kind."""

import errno
import functools
import logging
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from capnet.captions import Caption, DoubtPolicy
from capnet.errors import CapnetError
from capnet.outputs.lines import one_line
from capnet.photos.find import is_media_name, is_photo_name
from capnet.photos.formats import is_raw
from capnet.photos.pairs import Listings
from capnet.storage.files import MAX_DOCUMENT_BYTES, read_bytes
from capnet.storage.writing import remove_partial_files, write_bytes

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    """The output flags of `capnet caption`."""

    overwrite: bool = False
    skip_existing: bool = False
    refresh: bool = False
    append: bool = False
    embed: bool = False
    sidecar_name: str | None = None  # "full" is photo.jpg.EXT, and "stem" is photo.EXT
    sidecar_extension: str | None = None
    keywords: int | None = None
    template: str | None = None


class SidecarWriter(ABC):
    def __init__(self, options: WriteOptions, doubt: DoubtPolicy) -> None:
        self._options, self._doubt = options, doubt
        self._listings = Listings()
        self._tidy = functools.cache(remove_partial_files)
        self._seen_raw_files: set[Path] = set()
        self.written = self.kept = self.skipped = 0

    @abstractmethod
    def _why_keep(self, photo: Path, before_writing: bool) -> str | None:
        """What the photo has already that a caption must not replace, if anything."""

    @abstractmethod
    def _write_one(self, photo: Path, text: str, keywords: tuple[str, ...]) -> bool:
        """False if that changed nothing."""

    def wants(self, photo: Path | str) -> bool:
        photo = Path(photo)
        self._tidy(photo.parent)
        if photo in self._seen_raw_files:  # it gets the caption of its JPEG
            return False
        self._seen_raw_files.update(filter(is_raw, self._listings.partners(photo)))
        try:
            return self._may_write(photo, before_writing=False)
        except CapnetError as error:
            self._stop_or_skip(error)
            return False

    def write(self, captions: Iterable[Caption]) -> None:
        for caption in captions:
            photo, text = Path(caption.image or ""), one_line(self._doubt.shown_text(caption))
            if self._doubt.is_doubtful(caption):
                log.warning("%s: doubtful%s", photo, "" if text else ", so nothing is written")
            if not text.strip():
                continue
            keywords = caption.keywords if self._options.keywords else ()
            try:
                # Asked again, since another program may have written a description meanwhile.
                if not self._may_write(photo, before_writing=True):
                    continue
                if self._write_one(photo, text, keywords):
                    self.written += 1
                else:
                    self.kept += 1
            except CapnetError as error:
                self._stop_or_skip(error)
        if self.skipped and not (self.written or self.kept):
            raise CapnetError("no caption was written")
        log.info("wrote %d caption(s)", self.written)

    def close(self) -> None:  # noqa: B027
        pass

    def _may_write(self, photo: Path, before_writing: bool) -> bool:
        """A photo with a description is counted as kept if the options say so, or else refused."""
        why = None if self._options.overwrite else self._why_keep(photo, before_writing)
        if why is None:
            return True
        if not (self._options.skip_existing or self._options.refresh):
            raise CapnetError(why)
        self.kept += 1
        return False

    def _stop_or_skip(self, error: CapnetError) -> None:
        if getattr(error.__cause__, "errno", 0) in (errno.ENOSPC, errno.EDQUOT):
            raise error
        self.skipped += 1
        log.warning("skipped %s", error)

    def _warn_if_name_is_shared(self, photo: Path, suffix: str) -> None:
        if _shares_name(photo, self._listings):
            path = sidecar_path(photo, suffix, "full", self._listings)
            log.warning("another photo is named %s, so this caption goes in %s", photo.stem, path)


class TextSidecars(SidecarWriter):
    """The caption alone, as trainers of image models read it."""

    def __init__(self, options: WriteOptions, doubt: DoubtPolicy) -> None:
        super().__init__(options, doubt)
        extension = options.sidecar_extension
        self._suffix = ".txt" if extension is None else _checked_suffix(extension)

    def _why_keep(self, photo: Path, before_writing: bool) -> str | None:
        if self._options.append:
            return None
        path = self._path(photo)
        if not _read_losslessly(path)[0].strip("\ufeff \t\r\n"):
            return None
        advice = "Add `overwrite=True`, `append=True` or `skip_existing=True`"
        return f"{path}: it has a description. {advice}"

    def _write_one(self, photo: Path, text: str, keywords: tuple[str, ...]) -> bool:
        if self._options.sidecar_name != "full":
            self._warn_if_name_is_shared(photo, self._suffix)
        path = self._path(photo)
        before, codec = _read_losslessly(path) if self._options.append else ("", "utf-8")
        if "\0" in before:
            raise CapnetError(f"{path}: not text in an encoding that capnet reads")
        if not text.isascii() and re.search("[\udc80-\udcff]", before):
            raise CapnetError(f"{path}: it is not UTF-8, so only ASCII can be added to it")
        if (after := _with_caption(before, text)) != before:
            write_bytes(path, after.encode(codec, "surrogateescape"))
        return after != before

    def _path(self, photo: Path) -> Path:
        path = sidecar_path(photo, self._suffix, self._options.sidecar_name, self._listings)
        check_not_photo(path)
        return path


def sidecar_path(photo: Path, suffix: str, naming: str | None, listings: Listings) -> Path:
    """photo.jpg.EXT if `naming` is "full", or if photo.EXT would be another photo's as well.

    With no `naming`, also if that file is there already.
    """
    is_there = naming is None and any(
        os.path.isfile(f"{photo}{s}") for s in (suffix, suffix.upper())
    )
    is_full = naming == "full" or is_there or _shares_name(photo, listings)
    name = photo.name if is_full else photo.stem
    path, upper_case = photo.parent / (name + suffix), photo.parent / (name + suffix.upper())
    return upper_case if os.path.exists(upper_case) and not os.path.exists(path) else path


def _shares_name(photo: Path, listings: Listings) -> bool:
    others = set(listings.namesakes(photo)) - set(listings.partners(photo))
    return any(is_photo_name(file.name) or is_raw(file) for file in others)


def check_not_photo(path: Path) -> None:
    if is_media_name(os.path.realpath(path)):
        raise CapnetError(f"{path}: it is a link to a photo")


def _with_caption(text: str, caption: str) -> str:
    """On the first line, which is all that kohya's trainers read, unless `text` has it already."""
    if re.search(rf"(?<!\w){re.escape(caption.strip())}(?!\w)", text):
        return text
    first_line = re.search(r"[^\s\ufeff]([^\r\n]*\S)?", text)
    if first_line is None:
        return re.sub("^\ufeff?", lambda mark: f"{mark[0]}{caption}\n", text)
    separator = " " if first_line[0].endswith(tuple(",;:.!?")) else ", "
    end = first_line.end()
    return text[:end] + separator + caption + (text[end:] or "\n")


def _read_losslessly(path: Path) -> tuple[str, str]:
    """Its text, and a codec that gives every byte back. No encoding is guessed."""
    content = read_bytes(path, MAX_DOCUMENT_BYTES) if os.path.isfile(path) else b""
    codec = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(content[:2], "utf-8")
    try:
        return content.decode(codec, "surrogateescape"), codec
    except UnicodeError:
        return "\0", codec


def _checked_suffix(extension: object) -> str:
    if not (isinstance(extension, str) and re.fullmatch(r"\.?[\w-]+(\.[\w-]+)*", extension)):
        raise CapnetError(f"`sidecar_extension` is {extension!r}, but should be like .caption")
    suffix = "." + extension.removeprefix(".")
    if is_media_name(f"photo{suffix}") or suffix.lower().endswith(".xmp"):
        raise CapnetError(f"`sidecar_extension` is {extension!r}, which is not for text files")
    return suffix
