"""Where edits are kept: a photo's XMP sidecars, or its text file."""

import logging
import os
import re
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path

from capnet.outputs.lines import xml_safe
from capnet.outputs.sidecars import check_not_photo, sidecar_path
from capnet.outputs.xmp_edits import Edit, KeywordEdit, edit_sidecar, sidecars_of_shot
from capnet.photos.descriptions import PhotoDescription, read_description, read_places, summary
from capnet.photos.find import is_media_name, walk
from capnet.photos.pairs import current_listings
from capnet.server.review.entries import checked_path
from capnet.storage.files import MAX_DOCUMENT_BYTES, decode_text, read_bytes
from capnet.storage.writing import write_bytes

log = logging.getLogger(__name__)

_MOST_NAMED = 10  # sidecars in one warning
_NOT_A_SIDECAR = re.compile(r"(?i)readme|licen[cs]e|copying")


class Sidecars(ABC):
    """`read` and `paths` refuse a photo if a link would take them out of the folder."""

    suffix: str
    has_keywords: bool

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @abstractmethod
    def read(self, photo: Path) -> PhotoDescription: ...

    @abstractmethod
    def write(self, photo: Path, after: PhotoDescription) -> None: ...

    @abstractmethod
    def paths(self, photo: Path) -> list[Path]:
        """The files that `write` may change or make."""

    def exists(self, photo: Path) -> bool:
        return any(map(os.path.lexists, _possible_sidecars(photo, self.suffix)))

    def warn_of_those_without_photos(self) -> None:
        folder, suffix = self._folder, self.suffix
        files = [str(file) for file in walk(folder, confined=True) if isinstance(file, Path)]
        photos = [file.casefold() for file in files if is_media_name(file)]
        owners = {*photos, *(os.path.splitext(photo)[0] for photo in photos)}
        lone = [
            os.path.relpath(file, folder)
            for file in files
            if file.lower().endswith(suffix) and file[: -len(suffix)].casefold() not in owners
            if not _NOT_A_SIDECAR.match(os.path.basename(file))
        ]
        if lone:
            more = f" and {len(lone) - _MOST_NAMED} more" * (len(lone) > _MOST_NAMED)
            log.warning(
                "%d sidecar(s) have no photo: %s", len(lone), ", ".join(lone[:_MOST_NAMED]) + more
            )


class XmpSidecars(Sidecars):
    suffix, has_keywords = ".xmp", True

    def read(self, photo: Path) -> PhotoDescription:
        check_links(photo, self._folder, self.suffix)
        return read_description(photo)

    def write(self, photo: Path, after: PhotoDescription) -> None:
        """Only the text that was shown is replaced. A person's other texts stay."""
        listings = current_listings(photo.parent)
        places = read_places(photo, listings)
        before = summary(places)
        edit = Edit(text=after.text, fields=(), digest=None)
        if (after.text, after.is_capnets) != (before.text, before.is_capnets) or after.is_cleared:
            edit = Edit.of_description(
                xml_safe(after.text),
                is_capnets=after.is_capnets or after.is_cleared,
                sets_alt_text=not before.alt_text,
            )
        by_people = {text for place in places for text in place.by_people(place.texts)}
        edit = replace(edit, spared=frozenset(by_people - {before.text}))
        keywords = KeywordEdit(
            add=tuple(k for k in after.keywords if k not in before.keywords),
            remove=tuple(k for k in before.keywords if k not in after.keywords),
            inherited=before.keywords,
            record=after.capnets_keywords + after.removed_keywords,
        )
        recorded = before.capnets_keywords + before.removed_keywords
        if keywords.add or keywords.remove or keywords.record != recorded:
            edit = replace(edit, keywords=keywords)
        if not (edit.fields or edit.keywords):
            return
        keywords_only = replace(edit, fields=(), digest=None)
        for path, owner in sidecars_of_shot(photo, listings).items():
            own = [text for p in places if p.path == path for text in p.by_people(p.texts)]
            has_other_text = own and before.text not in own
            edit_sidecar(path, owner, keywords_only if has_other_text else edit)

    def paths(self, photo: Path) -> list[Path]:
        check_links(photo, self._folder, self.suffix)
        return list(sidecars_of_shot(photo, current_listings(photo.parent)))


class TextSidecars(Sidecars):
    """A text file holds only the caption, and does not say who wrote it."""

    suffix, has_keywords = ".txt", False

    def read(self, photo: Path) -> PhotoDescription:
        (path,) = self.paths(photo)
        if not os.path.isfile(path):
            return PhotoDescription()
        content = read_bytes(path, MAX_DOCUMENT_BYTES)
        text = decode_text(content, path)[0] if content else ""
        return PhotoDescription(text="\n".join(text.strip().splitlines()), is_cleared=not content)

    def write(self, photo: Path, after: PhotoDescription) -> None:
        before, (path,) = self.read(photo), self.paths(photo)
        if (after.text, after.is_cleared) != (before.text, before.is_cleared):
            write_bytes(path, f"{after.text}\n".encode() if after.text else b"")

    def paths(self, photo: Path) -> list[Path]:
        check_links(photo, self._folder, self.suffix)
        path = sidecar_path(photo, self.suffix, None, current_listings(photo.parent))
        check_not_photo(path)
        return [path]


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
