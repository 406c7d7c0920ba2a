"""Putting a description and keywords into a photo's XMP sidecars. All else in them stays.

An `Edit` is the change itself. `XmpSidecars` makes one from each caption.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from capnet.errors import CapnetError
from capnet.outputs.lines import one_line
from capnet.outputs.sidecars import SidecarWriter, check_not_photo, sidecar_path
from capnet.photos import xmp
from capnet.photos.descriptions import (
    NO_DIGEST,
    Place,
    caption_digest,
    distinct,
    existing_sidecars,
    read_places,
    read_sidecar,
    summary,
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


def sidecars_of_shot(
    photo: Path, listings: Listings, naming: str | None = None
) -> dict[Path, Path]:
    """Each sidecar to write, with the file that it describes: the photo or its RAW file."""
    owners = photo, *listings.partners(photo)
    return {path: owner for owner in owners for path in sidecars_to_write(owner, listings, naming)}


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


class XmpSidecars(SidecarWriter):
    """Captions for a photo library. What a person wrote is never hidden unasked."""

    def _why_keep(self, photo: Path, before_writing: bool) -> str | None:
        places, advice = self._places(photo, before_writing), "`skip_existing=True`"
        for place in places:
            if place.by_people(place.texts):
                if self._options.refresh:
                    self._uncover_edits(photo, places)
                return f"{place.path}: it has a description. Add `overwrite=True` or {advice}"
        for place in places:
            if place.is_cleared:
                return f"{place.path}: its caption was removed. Add `overwrite=True` or {advice}"
        captioned = [place.path for place in places if place.texts]
        is_done = set(captioned).issuperset(self._targets(photo))
        if self._options.refresh or before_writing or not is_done:
            return None
        return f"{captioned[0]}: it has capnet's caption. Add `refresh=True` or {advice}"

    def _write_one(self, photo: Path, text: str, keywords: tuple[str, ...]) -> bool:
        if self._options.sidecar_name == "stem":
            self._warn_if_name_is_shared(photo, ".xmp")
        places, options = self._places(photo, before_writing=True), self._options
        before = summary(places)
        is_kept = before.is_capnets and not (options.refresh or options.overwrite)
        if is_kept and before.text != text.strip():
            text = before.text  # some of its files have a caption, which the others now get
        sets_alt_text = options.overwrite or not before.alt_text
        edit = Edit.of_description(text, is_capnets=True, sets_alt_text=sets_alt_text)
        edit = replace(edit, keywords=_keyword_edit(places, keywords) if keywords else None)
        changes = [self._edit(path, owner, edit) for path, owner in self._targets(photo).items()]
        return any(changes)

    def _places(self, photo: Path, before_writing: bool) -> list[Place]:
        return read_places(photo, self._listings)

    def _targets(self, photo: Path) -> dict[Path, Path]:
        """The files to write, in that order, and the photo that each belongs to."""
        return sidecars_of_shot(photo, self._listings, self._options.sidecar_name)

    def _edit(self, path: Path, owner: Path, edit: Edit) -> bool:
        return edit_sidecar(path, owner, edit)

    def _uncover_edits(self, photo: Path, places: Sequence[Place]) -> None:
        """Some programs edit only dc:description, and Immich then still shows the old caption."""
        targets = self._targets(photo)
        for place in places:
            edited = place.by_people(place.texts[:1])
            if edited and place.path in targets and any(map(place.is_capnets, place.texts)):
                fields, spared = (xmp.IMAGE_DESCRIPTION,), frozenset(place.by_people(place.texts))
                edit = Edit(text=edited[0], fields=fields, digest=place.digest, spared=spared)
                self._edit(place.path, targets[place.path], edit)


def _keyword_edit(places: Sequence[Place], keywords: Sequence[str]) -> KeywordEdit:
    """`keywords` replace capnet's earlier ones. One that a person has removed stays out."""
    before = summary(places)
    by_people = [k for k in before.keywords if k not in before.capnets_keywords]
    left_out = {k.casefold() for k in (*by_people, *before.removed_keywords)}
    new = [k for k in map(one_line, keywords) if k.casefold() not in left_out]
    return KeywordEdit(
        add=tuple(new),
        remove=tuple(keyword for keyword in before.capnets_keywords if keyword not in new),
        inherited=before.keywords,
        record=(*new, *before.removed_keywords),
    )
