"""What all formats share that keep each caption with its photo."""

import errno
import functools
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from capnet.captions import Caption, DoubtPolicy
from capnet.errors import CapnetError
from capnet.outputs.lines import one_line
from capnet.photos.find import is_media_name, is_photo_name
from capnet.photos.pairs import Listings
from capnet.photos.raw import is_raw
from capnet.storage.writing import remove_partial_files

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
            if self._options.overwrite or not (why := self._why_keep(photo, before_writing=False)):
                return True
            self._keep(why)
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
                if not self._options.overwrite and (why := self._why_keep(photo, True)):
                    self._keep(why)
                elif self._write_one(photo, text, keywords):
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

    def _keep(self, why: str) -> None:
        if self._options.skip_existing or self._options.refresh:
            self.kept += 1
        else:
            self._skip(why)

    def _stop_or_skip(self, error: CapnetError) -> None:
        if getattr(error.__cause__, "errno", 0) in (errno.ENOSPC, errno.EDQUOT):
            raise error
        self._skip(error)

    def _skip(self, why: object) -> None:
        self.skipped += 1
        log.warning("skipped %s", why)


def sidecar_path(photo: Path, suffix: str, naming: str | None, listings: Listings) -> Path:
    """photo.jpg.EXT if `naming` is "full", or if photo.EXT would be another photo's as well.

    With no `naming`, also if that file is there already.
    """
    is_there = naming is None and any(
        os.path.isfile(f"{photo}{s}") for s in (suffix, suffix.upper())
    )
    is_full = naming == "full" or is_there or shares_name(photo, listings)
    name = photo.name if is_full else photo.stem
    path, upper_case = photo.parent / (name + suffix), photo.parent / (name + suffix.upper())
    return upper_case if os.path.exists(upper_case) and not os.path.exists(path) else path


def shares_name(photo: Path, listings: Listings) -> bool:
    others = set(listings.namesakes(photo)) - set(listings.partners(photo))
    return any(is_photo_name(file.name) or is_raw(file) for file in others)


def warn_if_name_is_shared(photo: Path, suffix: str, listings: Listings) -> None:
    if shares_name(photo, listings):
        path = sidecar_path(photo, suffix, "full", listings)
        log.warning("another photo is named %s, so this caption goes in %s", photo.stem, path)


def check_not_photo(path: Path) -> None:
    if is_media_name(os.path.realpath(path)):
        raise CapnetError(f"{path}: it is a link to a photo")
