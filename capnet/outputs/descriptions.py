"""Putting a description and keywords into a photo's XMP sidecars. All else in them stays."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from capnet.errors import CapnetError, reason
from capnet.outputs.lines import xml_safe
from capnet.outputs.sidecars import check_not_photo, sidecar_path
from capnet.photos import xmp
from capnet.photos.descriptions import (
    NO_DIGEST,
    PhotoDescription,
    Place,
    caption_digest,
    distinct,
    existing_sidecars,
    read_places,
    read_sidecar,
    summary,
)
from capnet.photos.pairs import Listings, current_listings
from capnet.storage.files import MAX_DOCUMENT_BYTES, write_bytes


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A change to each of a photo's files."""

    text: str  # empty to remove the description
    is_capnets: bool
    sets_alt_text: bool
    keywords: tuple[str, ...] | None = None  # all that the photo is to have; None changes none
    added_keywords: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        if not self.text:
            return ""
        return caption_digest(self.text) if self.is_capnets else NO_DIGEST

    @property
    def text_fields(self) -> list[xmp.Property]:
        alt_text = [xmp.ALT_TEXT] if self.sets_alt_text else []
        return [xmp.DESCRIPTION, xmp.IMAGE_DESCRIPTION, *alt_text]


def write_description(photo: Path, description: PhotoDescription) -> None:
    """Give `photo` this text and these keywords, in the sidecars that it has or in a new one.

    To undo that, write what `read_description` gave before. A sidecar that is left with nothing in
    it is deleted. The photo itself is not changed, nor is an alt text that a person wrote.
    """
    listings = current_listings(photo.parent)
    places = read_places(photo, listings)
    before = summary(places)
    keywords = distinct(xml_safe(keyword).strip() for keyword in description.keywords)
    added = tuple(keyword for keyword in keywords if keyword in description.capnets_keywords)
    keeps_keywords = (keywords, added) == (before.keywords, before.capnets_keywords)
    edit = Edit(
        text=xml_safe(description.text).strip(),
        is_capnets=description.is_capnets,
        sets_alt_text=not before.alt_text,
        keywords=None if keeps_keywords else keywords,
        added_keywords=added,
    )
    photos = [photo, *listings.partners(photo)]
    targets = {path: file for file in photos for path in sidecars_to_write(file, listings)}
    for path, file in targets.items():
        if not _has_other_text(path, places, before.text):
            edit_sidecar(path, file, edit)


def sidecars_to_write(photo: Path, listings: Listings, naming: str | None = None) -> list[Path]:
    """Those that are this photo's alone, and a new one if there is none or `naming` asks for it."""
    full = sidecar_path(photo, ".xmp", "full", listings)
    stem = sidecar_path(photo, ".xmp", "stem", listings)  # the same, if that name is shared
    paths = [path for path in existing_sidecars(photo) if path in (full, stem)]
    if naming or not paths:
        paths.append(stem if naming == "stem" else full)
    return list(dict.fromkeys(paths))


def edit_sidecar(path: Path, photo: Path, edit: Edit) -> None:
    """A new sidecar starts as a copy of the one that it would hide."""
    check_not_photo(path)
    exists = os.path.isfile(path)
    source = path if exists else next(iter(existing_sidecars(photo)), None)
    packet = read_sidecar(source) if source else xmp.Packet(b"", path)
    before = packet.to_bytes()
    for field in edit.text_fields:
        packet.set_text(field, edit.text)
    packet.set_value(xmp.CAPTION_DIGEST, edit.digest)
    if edit.keywords is not None:
        packet.set_list(xmp.SUBJECT, edit.keywords)
        packet.set_list(xmp.ADDED_KEYWORDS, edit.added_keywords)
    content = packet.to_bytes()
    if len(content) > MAX_DOCUMENT_BYTES:
        raise CapnetError(f"{path}: it would be over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB")
    if packet.is_empty():
        _delete(path)
    elif content != before or not exists:
        write_bytes(path, content)


def _has_other_text(path: Path, places: Sequence[Place], replaced: str) -> bool:
    """Whether a person wrote something in this sidecar that whoever replaces a text never saw."""
    texts = [text for p in places if p.path == path for text in p.by_people(p.texts)]
    return bool(texts) and replaced not in texts


def _delete(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise CapnetError(f"{path}: cannot delete: {reason(error)}") from error
