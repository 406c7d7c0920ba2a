"""Putting a description and keywords into a photo's XMP sidecars. All else in them stays."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from capnet.errors import CapnetError
from capnet.outputs.sidecars import check_not_photo, sidecar_path
from capnet.photos import xmp
from capnet.photos.descriptions import (
    NO_DIGEST,
    caption_digest,
    distinct,
    existing_sidecars,
    read_sidecar,
)
from capnet.photos.pairs import Listings
from capnet.storage.files import MAX_DOCUMENT_BYTES
from capnet.storage.writing import write_bytes


@dataclass(frozen=True, kw_only=True)
class KeywordEdit:
    add: tuple[str, ...]
    remove: tuple[str, ...]
    inherited: tuple[str, ...]  # from the photo's other files, which a new list would hide
    record: tuple[str, ...]  # those to mark as added by capnet

    def changes(self, field: xmp.Property, listed: Sequence[str]) -> tuple[list[str], list[str]]:
        """What to add to one of the file's lists, and what to remove from it."""
        last = {tag: tag.rpartition(xmp.KEYWORD_LISTS[field])[2] for tag in listed}
        present = {keyword.casefold() for keyword in last.values()}
        wanted = distinct(self.add if listed else self.inherited + self.add)
        add = [k for k in wanted if k.casefold() not in present and k not in self.remove]
        return add, [tag for tag in listed if last[tag] in self.remove]


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A change to each of a photo's files."""

    text: str  # empty to remove the description
    fields: tuple[xmp.Property, ...]  # that get the text
    digest: str | None  # None leaves it
    keywords: KeywordEdit | None = None
    spared: frozenset[str] = frozenset()  # people's texts, which stay wherever they stand

    @classmethod
    def of_description(cls, text: str, *, is_capnets: bool, sets_alt_text: bool) -> Self:
        alt_text = [xmp.ALT_TEXT] if sets_alt_text else []
        fields = (xmp.DESCRIPTION, xmp.IMAGE_DESCRIPTION, *alt_text)
        return cls(
            text=text, fields=fields, digest=caption_digest(text) if is_capnets else NO_DIGEST
        )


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
        packet.set_text(field, edit.text, edit.spared)
    if edit.digest is not None:
        packet.set_value(xmp.CAPTION_DIGEST, edit.digest)
    if edit.keywords:
        # darktable and digiKam read their own list where there is one, and drop what it lacks.
        for field in xmp.KEYWORD_LISTS:
            if field == xmp.SUBJECT or packet.has(field):
                packet.edit_list(field, *edit.keywords.changes(field, packet.values(field)))
        old, new = packet.values(xmp.ADDED_KEYWORDS), edit.keywords.record
        packet.edit_list(xmp.ADDED_KEYWORDS, [k for k in new if k not in old], {*old} - {*new})
    content = packet.to_bytes()
    if len(content) > MAX_DOCUMENT_BYTES:
        raise CapnetError(f"{path}: it would be over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB")
    if exists and content == before:
        return False
    write_bytes(path, content, like=source)
    return True
