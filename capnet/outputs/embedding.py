"""Captions inside the photos themselves. This is the only place where a photo is changed."""

import hashlib
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from capnet.captions import DoubtPolicy
from capnet.errors import CapnetError, reason
from capnet.outputs.descriptions import Edit, sidecars_to_write
from capnet.outputs.exiftool import Exiftool
from capnet.outputs.locks import hidden_beside, locked
from capnet.outputs.sidecars import WriteOptions
from capnet.outputs.xmp_sidecars import XmpSidecars
from capnet.photos import xmp
from capnet.photos.boilerplate import is_program_data
from capnet.photos.descriptions import caption_digest, packet_inside, read_inside
from capnet.photos.load import pixel_revision, read_photo_bytes
from capnet.photos.metadata import read_metadata
from capnet.photos.raw import is_raw
from capnet.storage.files import atomic_write

if TYPE_CHECKING:
    from capnet.features.cache import FeatureCache

log = logging.getLogger(__name__)

_EMBEDDABLE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .tif .tiff .heic .heif .hif .avif".split()
)
_EXIFTOOL_GROUPS = {"Iptc4xmpCore": "iptcCore"}  # where its name is not the usual prefix
_IPTC_CAPTION_BYTES = 2000
_WEBP_ALPHA = 0x10  # in the first byte of a VP8X chunk, and in the fifth of a VP8L chunk
_WAIT_SECONDS = 60.0


class EmbeddingWriter(XmpSidecars):
    feature_cache: "FeatureCache | None" = None  # in which a photo's features are to follow it

    def __init__(self, options: WriteOptions, doubt: DoubtPolicy) -> None:
        super().__init__(options, doubt)
        self._exiftool = Exiftool()
        self._not_embeddable: set[Path] = set()

    def close(self) -> None:
        self._exiftool.close()
        if count := len(self._not_embeddable):
            log.info("%d file(s) of other formats, such as RAW, got a sidecar instead", count)

    def _targets(self, photo: Path) -> dict[Path, Path]:
        """Sidecars that exist are kept in step, as they would hide what is inside the photo."""
        targets = {}
        for owner in (photo, *self._listings.partners(photo)):
            lightrooms = "stem" if is_raw(owner) else None
            naming = self._options.sidecar_name or lightrooms
            for path in sidecars_to_write(owner, self._listings, naming):
                if os.path.isfile(path) or not _is_embeddable(owner):
                    targets[path] = owner
        return (targets | {photo: photo}) if _is_embeddable(photo) else targets

    def _edit(self, path: Path, owner: Path, edit: Edit) -> bool:
        if path != owner:
            is_changed = super()._edit(path, owner, edit)
            if is_changed and not _is_embeddable(owner):
                self._not_embeddable.add(owner)
            return is_changed
        try:
            with locked(path, _WAIT_SECONDS):
                return self._embed(path, edit)
        except OSError as error:
            raise CapnetError(f"{path}: cannot write: {reason(error)}") from error

    def _embed(self, photo: Path, edit: Edit) -> bool:
        state, before = _state(photo), read_photo_bytes(photo)
        assignments = _assignments(photo, edit, self._options.overwrite)
        try:
            copy = self._exiftool.edited(before, assignments)
        except ValueError as error:
            raise CapnetError(f"{photo}: exiftool cannot write it: {error}") from error
        if (after := _with_alpha_flag(copy.read_bytes())) == before:
            return False
        written = read_inside(copy)
        digests = map(caption_digest, written.texts)
        if written.digest != edit.digest or caption_digest(edit.text) not in digests:
            raise CapnetError(f"{photo}: the caption does not read back, so the photo is left")
        self._carry_features(before, after)
        # With a fixed name, what a killed run left is used again instead of piling up.
        with atomic_write(photo, hidden_beside(photo, ".partial").name) as file:
            file.write(after)
            file.flush()
            _copy_attributes(photo, file.name)
            if _state(photo) != state:
                raise CapnetError(f"{photo}: another program has just changed it")
        return True

    def _carry_features(self, before: bytes, after: bytes) -> None:
        """The cache knows a photo by its file's content, and the pixels have not changed."""
        if not self.feature_cache:
            return
        old, new = (hashlib.sha256(content).hexdigest() for content in (before, after))
        revision = pixel_revision(before)
        if (features := self.feature_cache.get([old], revision).get(old)) is not None:
            self.feature_cache.put({new: features}, revisions={new: revision})


def _is_embeddable(photo: Path) -> bool:
    return photo.suffix.lower() in _EMBEDDABLE_SUFFIXES


def _assignments(photo: Path, edit: Edit, overwrite: bool) -> list[tuple[str, str]]:
    """`edit` as exiftool's tags and their values."""
    metadata, place = read_metadata(photo), read_inside(photo)
    packet = packet_inside(metadata, photo)
    assignments = [(_tag(xmp.CAPTION_DIGEST), edit.digest)]
    for field in edit.fields:  # with no language named, exiftool would delete the translations
        languages = ["x-default", *packet.english_languages(field)]
        assignments += [(f"{_tag(field)}-{language}", edit.text) for language in languages]
    # Programs prefer these older fields to XMP, so what they hold would hide the caption.
    for tag, text in metadata.descriptions.items():
        if not is_program_data(text) and (overwrite or text not in place.by_people(place.texts)):
            fits_iptc = edit.text.isascii() and len(edit.text) <= _IPTC_CAPTION_BYTES
            assignments.append((tag, edit.text if fits_iptc or "IPTC" not in tag else ""))
    if metadata.has_iptc_digest and any("IPTC:" in tag for tag, _ in assignments):
        assignments.append(("Photoshop:IPTCDigest", "new"))
    if edit.keywords:
        subject = edit.keywords.applied(packet.values(xmp.SUBJECT) or place.keywords)
        for field, values in ((xmp.SUBJECT, subject), (xmp.ADDED_KEYWORDS, edit.keywords.record)):
            assignments += [(_tag(field), value) for value in values or [""]]
    return assignments


def _tag(field: xmp.Property) -> str:
    return f"XMP-{_EXIFTOOL_GROUPS.get(field.prefix, field.prefix)}:{field.name}"


def _with_alpha_flag(content: bytes) -> bytes:
    """exiftool 12.57 gives a lossless WebP a VP8X header that does not declare its transparency."""
    is_lossless = content[8:16] == b"WEBPVP8X" and content[30:34] == b"VP8L"
    if is_lossless and content[42] & _WEBP_ALPHA:
        return content[:20] + bytes([content[20] | _WEBP_ALPHA]) + content[21:]
    return content


def _state(photo: Path) -> tuple[int, int, int]:
    status = photo.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _copy_attributes(photo: Path, copy: str) -> None:
    """Its owner, and its modification time, which is the only date that some photos have."""
    status = photo.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):  # only root may give a file away
            os.chown(copy, status.st_uid, status.st_gid)
    with suppress(OSError):  # some network disks keep none of them
        shutil.copystat(photo, copy)
