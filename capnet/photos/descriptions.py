"""What has been written about a photo, in the files beside it and inside it, and by whom.

Beside each caption, capnet records a digest of it. A text that still has that digest is capnet's.
Every other text is a person's.
"""

import hashlib
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from capnet.photos import xmp
from capnet.photos.metadata import Metadata, read_metadata
from capnet.photos.pairs import Listings, current_listings
from capnet.storage.files import MAX_DOCUMENT_BYTES, parse_json, read_bytes, read_text

# In place of a digest: this file's text is a person's, even if capnet wrote the same elsewhere.
NO_DIGEST = "none"

_BOILERPLATE = re.compile(
    r"""
    (OLYMPUS|MINOLTA|KONICA\ MINOLTA|SAMSUNG|SANYO|KODAK|GE|BENQ)\ DIGITAL\ (STILL\ )?CAMERA
    | DIGITAL\ CAMERA | Digital\ StillCamera | SONY\ DSC | DCF\ 1\.0
    | SAMSUNG(\ CSC|\ CAMERA\ PICTURES|\ TECHWIN.*) | <(?i:samsung|kenox|digimax|vluu)\b.*>
    | Exif_JPEG_\w+ | DCIM[\\/]\S* | smacap_\w+ | Created\ with\ (The\ )?GIMP
    | LEAD\ Technologies\ Inc\.\ V[\d.]+
    | Processed\ with\ (VSCO(cam)?(\ with\ \S+\ preset)?|Snapseed\.?)
    """,
    re.VERBOSE,
)
# A person might write these, so each counts only in a photo from the maker that writes it.
_OF_MAKER = {
    "huawei|honor": "(oz|rh|q)?(dav|sdr|cof|mde|hdr(pl)?|nor|edf|bt[fr]|[fr]bt|ptr|rpt|bs[ht]|dig)",
    "dji|hasselblad": "default",
}


@dataclass(frozen=True, kw_only=True)
class PhotoDescription:
    text: str = ""  # a person's wherever one wrote any, or else capnet's, or else empty
    is_capnets: bool = False  # capnet wrote `text`, and nobody has edited it
    keywords: tuple[str, ...] = ()
    capnets_keywords: tuple[str, ...] = ()  # those of `keywords` that capnet added
    removed_keywords: tuple[str, ...] = ()  # by a person, so capnet does not add them again
    is_cleared: bool = False  # a person removed capnet's caption, and wrote none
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


def read_places(photo: Path, listings: Listings, more: Sequence[Place] = ()) -> list[Place]:
    """Sidecars first, as they override a photo. A RAW file and its JPEG share all they have."""
    photos = {file: read_metadata(file) for file in (photo, *listings.partners(photo))}
    beside = Metadata(make=photos[photo].make)
    sidecars = dict.fromkeys(path for file in photos for path in existing_sidecars(file))
    places = [place_of(path, read_sidecar(path).values, photo, beside) for path in sidecars]
    places += [_in_takeout(path, photo) for path in listings.takeout_files(photo)]
    places += [*(_inside(file, metadata) for file, metadata in photos.items()), *more]
    # A program that copies a caption to another file leaves the digest behind.
    digest = next((p.digest for p in places if p.digest not in ("", NO_DIGEST)), "")
    return [place if place.digest else replace(place, digest=digest) for place in places]


def summary(places: Sequence[Place]) -> PhotoDescription:
    texts = [text for place in places for text in place.texts]
    by_people = [text for place in places for text in place.by_people(place.texts)]
    alt_texts = [text for place in places for text in place.by_people(place.alt_texts)]
    keywords = distinct(keyword for place in places for keyword in place.keywords)
    added = distinct(keyword for place in places for keyword in place.added_keywords)
    is_cleared = not by_people and any(place.is_cleared for place in places)
    return PhotoDescription(
        text="" if is_cleared else next(iter(by_people or texts), ""),
        is_capnets=bool(texts) and not (by_people or is_cleared),
        is_cleared=is_cleared,
        removed_keywords=tuple(keyword for keyword in added if keyword not in keywords),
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


def place_of(
    path: Path, values: Callable[[xmp.Property], Sequence[str]], photo: Path, metadata: Metadata
) -> Place:
    """`values` gives those of a property in the file's XMP."""
    digest = next(iter(values(xmp.CAPTION_DIGEST)), "")
    texts = [*values(xmp.DESCRIPTION), *values(xmp.IMAGE_DESCRIPTION), *metadata.descriptions]
    paths = [tag.split(mark) for field, mark in xmp.KEYWORD_LISTS.items() for tag in values(field)]
    filed = {parts[-1] for parts in paths if len(parts) > 1}  # under another keyword, by a person
    return Place(
        path=path,
        texts=tuple(text for text in texts if not is_boilerplate(text, photo, metadata.make)),
        alt_texts=tuple(values(xmp.ALT_TEXT)),
        keywords=distinct([*(parts[-1] for parts in paths), *metadata.keywords]),
        digest=digest,
        added_keywords=tuple(k for k in values(xmp.ADDED_KEYWORDS) if k not in filed),
        is_cleared=digest not in ("", NO_DIGEST) and not values(xmp.DESCRIPTION),
    )


def _inside(photo: Path, metadata: Metadata) -> Place:
    packets = [xmp.Packet(content, photo) for content in metadata.xmp]
    return place_of(photo, lambda f: [v for p in packets for v in p.values(f)], photo, metadata)


def _in_takeout(path: Path, photo: Path) -> Place:
    text = read_text(path, MAX_DOCUMENT_BYTES) if os.path.getsize(path) else ""
    record = parse_json(text, path) if '"description"' in text else None
    texts = [str(record.get("description") or "").strip()] if isinstance(record, dict) else []
    return place_of(path, lambda field: (), photo, Metadata(descriptions=texts))


def is_boilerplate(text: str, photo: Path, make: str) -> bool:
    """Also true of an empty text, and of one that only repeats the file's name."""
    text = " ".join(text.split())
    of_maker = (words for maker, words in _OF_MAKER.items() if re.match(maker, make.lower()))
    is_known = _BOILERPLATE.fullmatch(text) or any(re.fullmatch(words, text) for words in of_maker)
    return bool(is_known) or text.casefold() in ("", photo.name.casefold())
