"""What has been written about a photo, in its XMP sidecars and inside it, and by whom.

Beside each caption, capnet records a digest of it. A text that still has that digest is capnet's.
Every other text is a person's.
"""

import hashlib
import os
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from capnet.errors import CapnetError
from capnet.photos import xmp
from capnet.photos.boilerplate import is_boilerplate
from capnet.photos.metadata import Metadata, read_metadata
from capnet.photos.pairs import Listings, current_listings
from capnet.storage.files import MAX_DOCUMENT_BYTES, read_bytes

# In place of a digest: this file's text is a person's, even if capnet wrote the same elsewhere.
NO_DIGEST = "none"


@dataclass(frozen=True, kw_only=True)
class PhotoDescription:
    text: str = ""  # a person's wherever one wrote any, or else capnet's, or else empty
    is_capnets: bool = False  # capnet wrote `text`, and nobody has edited it
    keywords: tuple[str, ...] = ()
    capnets_keywords: tuple[str, ...] = ()  # those of `keywords` that capnet added
    alt_text: str = ""  # a person's, where it is not just the description again


@dataclass(frozen=True, kw_only=True)
class Place:
    """What one file says: a sidecar, or a photo itself."""

    path: Path
    texts: tuple[str, ...]  # of every field and language, without boilerplate
    alt_texts: tuple[str, ...]
    keywords: tuple[str, ...]
    digest: str
    added_keywords: tuple[str, ...]  # by capnet, even if someone has removed them since
    is_cleared: bool  # capnet wrote a caption here, and someone has deleted it

    def is_capnets(self, text: str) -> bool:
        return caption_digest(text) == self.digest

    def by_people(self, texts: Iterable[str]) -> list[str]:
        return [text for text in texts if not self.is_capnets(text)]


def read_description(photo: Path) -> PhotoDescription:
    """No pixels are decoded. A sidecar that cannot be read raises a `CapnetError`."""
    return summary(read_places(photo, current_listings(photo.parent)))


def read_places(photo: Path, listings: Listings) -> list[Place]:
    """Sidecars first, as they override a photo. A RAW file and its JPEG share all they have."""
    photos = [photo, *listings.partners(photo)]
    sidecars = dict.fromkeys(path for file in photos for path in existing_sidecars(file))
    places = [_place(path, read_sidecar(path), photo, Metadata()) for path in sidecars]
    places += map(read_inside, photos)
    # A program that copies a caption to another file leaves the digest behind.
    digest = next((p.digest for p in places if p.digest not in ("", NO_DIGEST)), "")
    return [place if place.digest else replace(place, digest=digest) for place in places]


def summary(places: Sequence[Place]) -> PhotoDescription:
    texts = [text for place in places for text in place.texts]
    by_people = [text for place in places for text in place.by_people(place.texts)]
    alt_texts = [text for place in places for text in place.by_people(place.alt_texts)]
    keywords = distinct(keyword for place in places for keyword in place.keywords)
    added = {keyword for place in places for keyword in place.added_keywords}
    return PhotoDescription(
        text=next(iter(by_people or texts), ""),
        is_capnets=bool(texts) and not by_people,
        keywords=keywords,
        capnets_keywords=tuple(keyword for keyword in keywords if keyword in added),
        alt_text=next((text for text in alt_texts if text not in texts), ""),
    )


def existing_sidecars(photo: Path) -> list[Path]:
    """photo.jpg.xmp and photo.xmp, in the order in which Immich looks for them."""
    sidecars = []
    for name in dict.fromkeys([photo.name, photo.stem]):
        spellings = (photo.parent / (name + suffix) for suffix in (".xmp", ".XMP"))
        if path := next(filter(os.path.isfile, spellings), None):
            sidecars.append(path)
    return sidecars


def read_sidecar(path: Path) -> xmp.Packet:
    return xmp.Packet(read_bytes(path, MAX_DOCUMENT_BYTES), path)


def read_inside(photo: Path) -> Place:
    metadata = read_metadata(photo)
    return _place(photo, packet_inside(metadata, photo), photo, metadata)


def packet_inside(metadata: Metadata, photo: Path) -> xmp.Packet:
    try:
        return xmp.Packet(metadata.xmp, photo)
    except CapnetError:  # damaged metadata says nothing against the rest of the photo
        return xmp.Packet(b"", photo)


def caption_digest(text: str) -> str:
    """The same after a program has trimmed the text, or composed its accents."""
    plain = unicodedata.normalize("NFC", " ".join(text.split()))
    return "sha256:" + hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:16]


def distinct(keywords: Iterable[str]) -> tuple[str, ...]:
    """The first spelling of each, whatever its case."""
    spellings: dict[str, str] = {}
    for keyword in filter(None, keywords):
        spellings.setdefault(keyword.casefold(), keyword)
    return tuple(spellings.values())


def _place(path: Path, packet: xmp.Packet, photo: Path, metadata: Metadata) -> Place:
    digest = next(iter(packet.values(xmp.CAPTION_DIGEST)), "")
    texts = [
        *packet.values(xmp.DESCRIPTION),
        *packet.values(xmp.IMAGE_DESCRIPTION),
        *metadata.descriptions.values(),
    ]
    keywords = [
        *packet.values(xmp.SUBJECT),
        *metadata.keywords,
        *(tag.rpartition("/")[2] for tag in packet.values(xmp.TAGS_LIST)),
        *(tag.rpartition("|")[2] for tag in packet.values(xmp.HIERARCHICAL_SUBJECT)),
    ]
    return Place(
        path=path,
        texts=tuple(text for text in texts if not is_boilerplate(text, photo, metadata.camera)),
        alt_texts=packet.values(xmp.ALT_TEXT),
        keywords=distinct(keywords),
        digest=digest,
        added_keywords=packet.values(xmp.ADDED_KEYWORDS),
        is_cleared=digest not in ("", NO_DIGEST) and not packet.values(xmp.DESCRIPTION),
    )
