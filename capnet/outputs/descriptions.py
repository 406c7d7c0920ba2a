"""Putting a description and keywords into a photo's XMP sidecars. All else in them stays."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from capnet.errors import CapnetError, reason
from capnet.outputs.lines import one_line, xml_safe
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
class KeywordEdit:
    add: tuple[str, ...]
    remove: tuple[str, ...]
    inherited: tuple[str, ...]  # from the photo's other files, which a new list would hide
    record: tuple[str, ...]  # those to mark as added by capnet

    def applied(self, keywords: Sequence[str]) -> list[str]:
        kept = [keyword for keyword in keywords if keyword not in self.remove]
        present = {keyword.casefold() for keyword in kept}
        return kept + [keyword for keyword in self.add if keyword.casefold() not in present]


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A change to each of a photo's files."""

    text: str  # empty to remove the description
    fields: tuple[xmp.Property, ...]  # that get the text
    digest: str
    keywords: KeywordEdit | None = None

    @classmethod
    def of_description(
        cls, text: str, *, is_capnets: bool, sets_alt_text: bool, keywords: KeywordEdit | None
    ) -> Self:
        alt_text = [xmp.ALT_TEXT] if sets_alt_text else []
        fields = (xmp.DESCRIPTION, xmp.IMAGE_DESCRIPTION, *alt_text)
        digest = caption_digest(text) if is_capnets else NO_DIGEST
        return cls(text=text, fields=fields, digest=digest if text else "", keywords=keywords)


def write_description(photo: Path, description: PhotoDescription) -> None:
    """Give `photo` this text and these keywords, in the sidecars that it has or in a new one.

    To undo that, write what `read_description` gave before. A sidecar that is left with nothing in
    it is deleted. The photo itself is not changed, nor is an alt text that a person wrote.
    """
    listings = current_listings(photo.parent)
    places = read_places(photo, listings)
    before = summary(places)
    edit = Edit.of_description(
        xml_safe(description.text).strip(),
        is_capnets=description.is_capnets,
        sets_alt_text=not before.alt_text,
        keywords=_keyword_difference(before, description),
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


def edit_sidecar(path: Path, photo: Path, edit: Edit) -> bool:
    """Whether it changed. A new sidecar starts as a copy of the one that it would hide."""
    check_not_photo(path)
    exists = os.path.isfile(path)
    source = path if exists else next(iter(existing_sidecars(photo)), None)
    packet = read_sidecar(source) if source else xmp.Packet(b"", path)
    before = packet.to_bytes()
    for field in edit.fields:
        packet.set_text(field, edit.text)
    packet.set_value(xmp.CAPTION_DIGEST, edit.digest)
    if edit.keywords:
        subject = edit.keywords.applied(packet.values(xmp.SUBJECT) or edit.keywords.inherited)
        packet.set_list(xmp.SUBJECT, subject)
        packet.set_list(xmp.ADDED_KEYWORDS, edit.keywords.record)
    content = packet.to_bytes()
    if len(content) > MAX_DOCUMENT_BYTES:
        raise CapnetError(f"{path}: it would be over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB")
    if exists and content == before:
        return False
    if packet.is_empty():
        _delete(path)
    else:
        write_bytes(path, content)
    return True


def _keyword_difference(before: PhotoDescription, after: PhotoDescription) -> KeywordEdit | None:
    keywords = distinct(one_line(keyword).strip() for keyword in after.keywords)
    record = tuple(keyword for keyword in keywords if keyword in after.capnets_keywords)
    if (keywords, record) == (before.keywords, before.capnets_keywords):
        return None
    return KeywordEdit(
        add=tuple(keyword for keyword in keywords if keyword not in before.keywords),
        remove=tuple(keyword for keyword in before.keywords if keyword not in keywords),
        inherited=before.keywords,
        record=record,
    )


def _has_other_text(path: Path, places: Sequence[Place], replaced: str) -> bool:
    """Whether a person wrote something in this sidecar that whoever replaces a text never saw."""
    texts = [text for p in places if p.path == path for text in p.by_people(p.texts)]
    return bool(texts) and replaced not in texts


def _delete(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise CapnetError(f"{path}: cannot delete: {reason(error)}") from error
