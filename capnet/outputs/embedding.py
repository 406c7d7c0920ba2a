"""Captions inside the photos themselves. This is the only place where a photo is changed."""

import functools
import hashlib
import logging
import os
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from capnet.captions import DoubtPolicy
from capnet.errors import CapnetError
from capnet.outputs.exiftool import Exiftool, Tags, xmp_tag
from capnet.outputs.intact import harm_done
from capnet.outputs.sidecars import WriteOptions
from capnet.outputs.xmp_edits import Edit, XmpSidecars, edit_sidecar, sidecars_to_write
from capnet.photos import xmp
from capnet.photos.descriptions import Place, caption_digest, place_of, read_places
from capnet.photos.formats import is_raw
from capnet.photos.load import pixel_revision, read_photo_bytes
from capnet.photos.metadata import TIFF_LAYOUT, Metadata
from capnet.storage.writing import atomic_write, locked

if TYPE_CHECKING:
    from capnet.features.cache import FeatureCache

log = logging.getLogger(__name__)

_EMBEDDABLE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .tif .tiff .heic .heif .hif .avif".split()
)
_OLDER_FIELDS = "IFD0:ImageDescription", "IPTC:Caption-Abstract", "PNG:Description"
# What exiftool keeps up to date by itself: where things lie, digests, and versions.
_BOOKKEEPING = re.compile(
    r"(System|File|ExifTool|Composite):.*|.*(Offsets?|Start)|.*:(MediaData.*|XMPToolkit"
    r"|HasExtendedXMP|WebP_Flags|IPTCDigest|ApplicationNotes|IPTC-NAA|Padding)"
)
_IPTC_CAPTION_BYTES = 2000
_WEBP_ALPHA = 0x10  # in the first byte of a VP8X chunk, and in the fifth of a VP8L chunk
_WAIT_SECONDS = 60.0

Assignment = tuple[str, str]  # a tag, with `+` or `-` after it to change a list; and the value


class EmbeddingWriter(XmpSidecars):
    feature_cache: "FeatureCache | None" = None  # gets a changed photo's features under its new key

    def __init__(self, options: WriteOptions, doubt: DoubtPolicy) -> None:
        super().__init__(options, doubt)
        self._exiftool = Exiftool()
        # Each check before a write reads the photo again, and mostly finds the same bytes.
        self._read_tags = functools.lru_cache(maxsize=1)(self._exiftool.read)
        self._not_embeddable: set[Path] = set()

    def close(self) -> None:
        self._exiftool.close()
        if count := len(self._not_embeddable):
            log.info("%d file(s) of other formats, such as RAW, got a sidecar instead", count)

    def _places(self, photo: Path, before_writing: bool) -> list[Place]:
        """exiftool reads a photo before it writes it, and what it finds counts too."""
        read = before_writing and _is_embeddable(photo)
        more = [_place(photo, self._read_tags(read_photo_bytes(photo), photo))] if read else []
        return read_places(photo, self._listings, more)

    def _targets(self, photo: Path) -> dict[Path, Path]:
        """Sidecars that exist are kept in step, as they would hide what is inside the photo."""
        targets = {photo: photo} if _is_embeddable(photo) else {}
        for owner in (photo, *self._listings.partners(photo)):
            naming = self._options.sidecar_name or ("stem" if is_raw(owner) else None)  # Lightroom
            for path in sidecars_to_write(owner, self._listings, naming):
                if os.path.isfile(path) or not _is_embeddable(owner):
                    targets[path] = owner
        return targets

    def _edit(self, path: Path, owner: Path, edit: Edit) -> bool:
        if path != owner:
            is_changed = edit_sidecar(path, owner, edit)
            if is_changed and not _is_embeddable(owner):
                self._not_embeddable.add(owner)
            return is_changed
        with locked(path, _WAIT_SECONDS):
            return self._embed(path, edit)

    def _embed(self, photo: Path, edit: Edit) -> bool:
        before = read_photo_bytes(photo)
        tags = self._read_tags(before, photo)
        assignments = _assignments(tags, edit)
        after = before
        for is_removal in (True, False):  # apart, or new keywords would take the old ones' places
            if some := [pair for pair in assignments if pair[0].endswith("-") == is_removal]:
                after = _with_alpha_flag(self._exiftool.edited(after, some, photo))
        if after == before:
            return False
        written = self._read_tags(after, photo)
        harm = harm_done(before, after, float(tags.texts("ExifTool:ExifToolVersion")[0]))
        if harm := harm or _tag_lost(tags, written, assignments, edit):
            sidecars = sidecars_to_write(photo, self._listings, self._options.sidecar_name)
            changes = [edit_sidecar(path, photo, edit) for path in sidecars]
            if any(changes):
                log.warning("%s: %s, so the caption goes in %s", photo, harm, sidecars[0].name)
            return any(changes)
        self._carry_features(before, after)
        with atomic_write(photo, keep_time=True) as file:  # the only date that some photos have
            file.write(after)
            if read_photo_bytes(photo) != before:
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


def _place(photo: Path, tags: Tags) -> Place:
    texts = [text for tag in _older_fields(tags) for text in tags.texts(tag)]
    metadata = Metadata([], texts, tags.texts("IPTC:Keywords"), "".join(tags.texts("IFD0:Make")))
    return place_of(photo, lambda field: tags.texts(xmp_tag(field)), photo, metadata)


def _older_fields(tags: Tags) -> list[str]:
    is_tiff = "TIFF" in "".join(tags.texts("File:FileType"))
    fields = {tag: texts[0] for tag in _OLDER_FIELDS if (texts := tags.texts(tag))}
    return [tag for tag, text in fields.items() if not (is_tiff and TIFF_LAYOUT.match(text))]


def _assignments(tags: Tags, edit: Edit) -> list[Assignment]:
    assignments = [(xmp_tag(xmp.CAPTION_DIGEST), edit.digest or "")]
    for tag in map(xmp_tag, edit.fields):  # with no language named, it would delete translations
        english = [name for name, _ in tags if re.fullmatch(f"{tag}-en(-.*)?", name)]
        assignments += [(name, edit.text) for name in (f"{tag}-x-default", *english)]
    # Programs prefer the older fields to XMP, so what they hold would hide the caption.
    fits_iptc = edit.text.isascii() and len(edit.text) <= _IPTC_CAPTION_BYTES
    for tag in _older_fields(tags):
        if edit.spared.isdisjoint(tags.texts(tag)):
            assignments.append((tag, edit.text if fits_iptc or "IPTC" not in tag else ""))
    # While this digest is current, Adobe's programs trust XMP over IPTC.
    digests = tags.texts("Photoshop:IPTCDigest")
    if digests and digests == tags.texts("File:CurrentIPTCDigest"):
        assignments.append(("Photoshop:IPTCDigest", "new"))
    if keywords := edit.keywords:
        for field in xmp.KEYWORD_LISTS:
            if (listed := tags.texts(tag := xmp_tag(field))) or field == xmp.SUBJECT:
                add, remove = keywords.changes(field, listed)
                assignments += [(f"{tag}-", k) for k in remove] + [(f"{tag}+", k) for k in add]
        assignments += [(xmp_tag(xmp.ADDED_KEYWORDS), k) for k in keywords.record or [""]]
    return assignments


def _tag_lost(before: Tags, after: Tags, assignments: list[Assignment], edit: Edit) -> str | None:
    if caption_digest(edit.text) not in map(caption_digest, after.texts(xmp_tag(edit.fields[0]))):
        return "the caption does not read back from it"
    replaced = {tag.removesuffix("-x-default") for tag, _ in assignments}
    for tag, value in Counter(before) - Counter(after):
        is_meant = tag in replaced or (f"{tag}-", value) in assignments
        if not (is_meant or _BOOKKEEPING.fullmatch(tag)):
            return f"its {tag} would change"
    return None


def _with_alpha_flag(content: bytes) -> bytes:
    """exiftool 12.57 gives a lossless WebP a VP8X header that does not declare its transparency."""
    is_lossless = content[8:16] == b"WEBPVP8X" and content[30:34] == b"VP8L"
    if is_lossless and content[42] & _WEBP_ALPHA:
        return content[:20] + bytes([content[20] | _WEBP_ALPHA]) + content[21:]
    return content
