"""The words that a photo's own file holds, read without decoding its pixels."""

import io
import mmap
import os
import re
import struct
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IPTC_NAA_CHUNK, PHOTOSHOP_CHUNK, XMP, ImageFileDirectory_v2

from capnet.errors import CapnetError, optional, reason
from capnet.photos.formats import JXL_CONTAINER, PNG_START, boxes, open_header, png_chunks
from capnet.storage.files import MAX_DOCUMENT_BYTES, decode_text

SCANNED_BYTES = 1 << 20  # of a format whose layout is not known here

# The layout of a scientific TIFF, as ImageJ, OME, Aperio and tifffile record it.
TIFF_LAYOUT = re.compile(r'ImageJ=|<\?xml|<OME|Aperio |\{\s*"shape"|shape=\(')

_JPEG_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_JPEG_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"  # then an id, a length, an offset
_IPTC_KEYWORD, _IPTC_CAPTION = (2, 25), (2, 120)


@dataclass
class Metadata:
    xmp: list[bytes] = field(default_factory=list)  # packets
    descriptions: list[str] = field(default_factory=list)  # EXIF's, IPTC's and PNG's
    keywords: list[str] = field(default_factory=list)  # IPTC's
    make: str = ""  # of the camera


class _WholeReads(io.BytesIO):
    """Pillow passes over a tag whose value lies beyond the end. This makes that an error."""

    def read(self, size: int | None = -1) -> bytes:
        if len(content := super().read(size)) < (size or 0):
            raise ValueError("its EXIF is cut short")
        return content


def read_metadata(photo: Path) -> Metadata:
    """Metadata that does not parse is an error, since a person's words may be in it."""
    metadata = Metadata()
    if not os.path.isfile(photo) or os.path.getsize(photo) < 16:  # decoding will name the cause
        return metadata
    try:
        with open(photo, "rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            if content[:2] in (b"II", b"MM"):  # TIFF, and most RAW formats
                _read_tiff(file, metadata)
                metadata.descriptions = [
                    t for t in metadata.descriptions if not TIFF_LAYOUT.match(t)
                ]
            elif content[:8] == PNG_START:
                _read_png(content, metadata)
            elif content[:12] == JXL_CONTAINER:
                _read_jxl(content, metadata)
            else:
                _read_other(open_header(file), content, metadata)
    except Exception as error:  # parsers raise nearly every type on a damaged file
        raise CapnetError(f"{photo}: cannot read its metadata: {reason(error)}") from error
    return metadata


def _read_tiff(file: IO[bytes], metadata: Metadata) -> None:
    """Only the first directory's tags, so the pixels may be of a kind that Pillow cannot open."""
    header = file.read(8)
    if header[2:4] in (b"+\0", b"\0+"):  # BigTIFF
        tags = ImageFileDirectory_v2(header + file.read(8))
    else:  # Olympus and Panasonic put numbers of their own in place of the 42
        tags = ImageFileDirectory_v2((b"II*\0" if header[:2] == b"II" else b"MM\0*") + header[4:])
    file.seek(tags.next)
    tags.load(file)
    stored = tags._tagdata  # as bytes: programs declare these as text, bytes or 32-bit numbers
    metadata.xmp.append(stored.get(XMP, b""))
    metadata.descriptions.append(_text(stored.get(ExifTags.Base.ImageDescription, b"")))
    metadata.make = stored.get(ExifTags.Base.Make, b"").decode("latin-1")
    _read_iptc(stored.get(IPTC_NAA_CHUNK, b""), metadata)
    _read_photoshop(stored.get(PHOTOSHOP_CHUNK, b""), metadata)


def _read_exif(content: bytes, metadata: Metadata) -> None:
    """Some formats put a name or an offset before its header."""
    if header := re.search(rb"II\*\0|MM\0\*", content):
        _read_tiff(_WholeReads(content[header.start() :]), metadata)
    elif content.removeprefix(b"Exif").strip(b"\0"):
        raise ValueError("its EXIF has no header")


def _read_png(content: memoryview, metadata: Metadata) -> None:
    """Pillow reaches the chunks that follow the pixels only by decoding those."""
    for kind, chunk in png_chunks(content):
        if kind == b"eXIf":
            _read_exif(bytes(chunk), metadata)
        elif kind in (b"tEXt", b"zTXt", b"iTXt"):
            name, _, text = bytes(chunk).partition(b"\0")
            if not re.match(rb"(?i)description$|XML:com.adobe.xmp|Raw profile type", name):
                continue
            is_compressed = kind == b"zTXt" or (kind == b"iTXt" and text[0])
            if kind == b"iTXt":  # a flag, a method, a language and a translated name come first
                text = text[2:].split(b"\0", 2)[2]
            elif kind == b"zTXt":  # a method comes first
                text = text[1:]
            if is_compressed:
                text = zlib.decompressobj().decompress(text, MAX_DOCUMENT_BYTES)
            if name.startswith(b"Raw"):  # ImageMagick and GIMP: a name, a length, and lines of hex
                text = bytes.fromhex(text.split(b"\n", 3)[3].decode())
            if name.endswith(b"xmp"):
                metadata.xmp.append(text)
            elif name.endswith((b"exif", b"APP1")):
                _read_exif(text, metadata)
            elif name.endswith((b"iptc", b"8bim")):
                (_read_photoshop if b"8BIM" in text else _read_iptc)(text, metadata)
            elif name.lower() == b"description":
                metadata.descriptions.append(_text(text))


def _read_jxl(content: memoryview, metadata: Metadata) -> None:
    for kind, box in boxes(content):
        if kind == b"brob":  # another box, compressed
            unpack, kind = optional("brotli", "jxl").Decompressor().process, bytes(box[:4])
            box = unpack(bytes(box[4:]), output_buffer_limit=MAX_DOCUMENT_BYTES)
        if kind == b"xml ":
            metadata.xmp.append(bytes(box))
        elif kind == b"Exif":
            _read_exif(bytes(box), metadata)


def _read_other(image: Image.Image | None, content: memoryview, metadata: Metadata) -> None:
    if image is None or image.format not in ("JPEG", "MPO", "WEBP", "AVIF", "HEIF"):
        start = bytes(content[:SCANNED_BYTES])
        metadata.xmp += re.findall(rb"(?s)<x:xmpmeta(?:(?!<x:xmpmeta).)*?</x:xmpmeta>", start)
        if exif := re.search(rb"(?s)Exif\0\0(II\*\0|MM\0\*).*", start):
            _read_exif(exif[0], metadata)
        return
    _read_exif(image.info.get("exif") or b"", metadata)
    segments = [segment for _, segment in getattr(image, "applist", ())]

    def after(name: bytes) -> list[bytes]:
        return [segment.removeprefix(name) for segment in segments if segment.startswith(name)]

    metadata.xmp += after(_JPEG_XMP) or [image.info.get("xmp") or b""]
    pieces = sorted(after(_JPEG_EXTENDED_XMP))  # by their packet's id, and then by their offset
    for packet in dict.fromkeys(piece[:32] for piece in pieces):
        metadata.xmp.append(b"".join(piece[40:] for piece in pieces if piece[:32] == packet))
    _read_photoshop(b"".join(after(b"Photoshop 3.0\0")), metadata)


def _read_photoshop(resources: bytes, metadata: Metadata) -> None:
    """IPTC is its resource 0x0404. That has a name, padded to an even length, and then a length."""
    for found in re.finditer(rb"(?s)8BIM\x04\x04(.)", resources):
        start = found.end() + (found[1][0] | 1) + 4
        length = int.from_bytes(resources[start - 4 : start])
        _read_iptc(resources[start : start + length], metadata)


def _read_iptc(content: bytes, metadata: Metadata) -> None:
    """Each record is 0x1C, two numbers that name it, a length and a value."""
    end = 0
    while content[end:].strip(b"\0"):
        mark, record, dataset, length = struct.unpack_from(">BBBH", content, end)
        start = end + 5
        if length > 0x7FFF:  # then it counts the bytes of the true length
            start += length & 0x7FFF
            length = int.from_bytes(content[end + 5 : start])
        if mark != 0x1C or (end := start + length) > len(content):
            raise ValueError("its IPTC is damaged")
        if (record, dataset) == _IPTC_CAPTION:
            metadata.descriptions.append(_text(content[start:end]))
        elif (record, dataset) == _IPTC_KEYWORD:
            metadata.keywords.append(_text(content[start:end]))


def _text(content: bytes) -> str:
    """EXIF and IPTC hold text in whatever encoding their writer used."""
    if content := content.replace(b"\0", b" ").strip():
        with suppress(CapnetError):
            return decode_text(content, Path())[0]
    return content.decode("latin-1")
