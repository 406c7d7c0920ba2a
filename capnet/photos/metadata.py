"""The words that a photo's own file holds, read without decoding its pixels."""

import hashlib
import os
import re
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from PIL import ExifTags, Image, PngImagePlugin
from PIL.TiffImagePlugin import IPTC_NAA_CHUNK, XMP, ImageFileDirectory_v2

from capnet.errors import CapnetError, optional
from capnet.photos import jxl
from capnet.photos.formats import open_header
from capnet.storage.files import MAX_DOCUMENT_BYTES, decode_text

_PNG_START = b"\x89PNG\r\n\x1a\n"
_CAMERA_TAGS = ExifTags.Base.Make, ExifTags.Base.Model
_EXIF_TAGS = ExifTags.Base.ImageDescription, *_CAMERA_TAGS
_PHOTOSHOP_IPTC, _PHOTOSHOP_IPTC_DIGEST = 0x0404, 0x0425
_IPTC_KEYWORD, _IPTC_CAPTION = (2, 25), (2, 120)
_SCANNED_BYTES = 1 << 20  # of a format whose layout is not known here


@dataclass
class Metadata:
    xmp: bytes = b""
    # By exiftool's name for it, each field outside XMP that is there to hold a description.
    descriptions: dict[str, str] = field(default_factory=dict)
    keywords: list[str] = field(default_factory=list)  # IPTC's
    camera: str = ""  # its make and model
    has_iptc_digest: bool = False  # a current one, by which Adobe's programs trust XMP over IPTC


@dataclass
class _Blocks:
    xmp: bytes = b""
    exif: bytes = b""
    iptc: bytes = b""
    iptc_digest: bytes = b""
    png_description: str | None = None


def read_metadata(photo: Path) -> Metadata:
    """Whatever can be read. What is wrong with a photo is said when it is decoded."""
    blocks, exif = _Blocks(), Image.Exif()
    tags: dict[int, Any] = {}
    if os.path.isfile(photo):  # opening a pipe would block
        # Parsers raise nearly every type on a damaged file.
        with suppress(Exception), open(photo, "rb") as file:
            start = file.read(12)
            file.seek(0)
            if start.startswith((b"II", b"MM")):  # TIFF, and most RAW formats
                tags = _read_tiff(file, blocks)
            elif start.startswith(_PNG_START):
                _read_png(file, blocks)
            elif start == jxl.CONTAINER:
                _read_jxl(file, blocks)
            else:
                _read_other(file, blocks)
    with suppress(Exception):
        if blocks.exif:
            exif.load(blocks.exif)
            tags = {tag: exif[tag] for tag in _EXIF_TAGS if tag in exif}
    iptc = _iptc_records(blocks.iptc)
    iptc_digest = hashlib.md5(blocks.iptc, usedforsecurity=False).digest()
    metadata = Metadata(blocks.xmp, has_iptc_digest=iptc_digest == blocks.iptc_digest)
    metadata.keywords = [_text(value) for key, value in iptc if key == _IPTC_KEYWORD]
    metadata.camera = " ".join(_text(tags.get(tag, "")) for tag in _CAMERA_TAGS)
    for key, value in iptc:
        if key == _IPTC_CAPTION:
            metadata.descriptions["IPTC:Caption-Abstract"] = _text(value)
    if (description := tags.get(ExifTags.Base.ImageDescription)) is not None:
        metadata.descriptions["EXIF:ImageDescription"] = _text(description)
    if blocks.png_description is not None:
        metadata.descriptions["PNG:Description"] = blocks.png_description.strip()
    return metadata


def _read_tiff(file: IO[bytes], blocks: _Blocks) -> dict[int, Any]:
    """Only the first directory's tags, so the pixels may be of a kind that Pillow cannot open."""
    header = file.read(16)
    if header[2:4] in (b"+\0", b"\0+"):  # BigTIFF
        tags = ImageFileDirectory_v2(header)
    else:  # Olympus and Panasonic put numbers of their own in place of the 42
        tags = ImageFileDirectory_v2((b"II*\0" if header[:2] == b"II" else b"MM\0*") + header[4:8])
    file.seek(tags.next)
    tags.load(file)
    # As stored: programs declare these two as bytes, text or 32-bit numbers.
    blocks.xmp, blocks.iptc = (tags._tagdata.get(tag, b"") for tag in (XMP, IPTC_NAA_CHUNK))
    return {tag: tags[tag] for tag in _EXIF_TAGS if tag in tags}


def _read_png(file: IO[bytes], blocks: _Blocks) -> None:
    """Pillow reaches the chunks that follow the pixels only by decoding those."""
    file.seek(len(_PNG_START))
    stream = PngImagePlugin.PngStream(file)
    with suppress(SyntaxError, OSError, struct.error):  # what came before the damage counts
        while (chunk := stream.read())[0] != b"IEND":
            kind, start, length = chunk
            if kind in (b"tEXt", b"zTXt", b"iTXt", b"eXIf"):
                with suppress(ValueError, SyntaxError):
                    stream.call(kind, start, length)
            file.seek(start + length + 4)  # past its checksum
    texts = stream.im_text
    blocks.png_description = texts.get("Description")
    blocks.xmp = texts.get("XML:com.adobe.xmp", "").encode() or _profile(texts, "xmp")
    blocks.exif = stream.im_info.get("exif") or _profile(texts, "exif", "APP1")
    blocks.iptc = _profile(texts, "iptc")


def _profile(texts: dict[str, Any], *names: str) -> bytes:
    """ImageMagick and GIMP keep metadata in a PNG as a name, a length, and lines of hex."""
    for name in names:
        with suppress(KeyError, ValueError):
            return bytes.fromhex("".join(texts[f"Raw profile type {name}"].split("\n")[3:]))
    return b""


def _read_jxl(file: IO[bytes], blocks: _Blocks) -> None:
    for kind, length in jxl.boxes(file):
        if kind in (b"xml ", b"Exif", b"brob") and length <= MAX_DOCUMENT_BYTES:
            content = file.read(length)
            if kind == b"brob":  # another box, compressed
                unpack = optional("brotli", "jxl").Decompressor().process
                kind = content[:4]
                content = unpack(content[4:], output_buffer_limit=MAX_DOCUMENT_BYTES)
            if kind == b"xml ":
                blocks.xmp = content
            elif kind == b"Exif":  # it should start with an offset, which pillow_jxl leaves out
                has_offset = not content.startswith((b"II", b"MM"))
                blocks.exif = content[4 + int.from_bytes(content[:4]) :] if has_offset else content


def _read_other(file: IO[bytes], blocks: _Blocks) -> None:
    image = open_header(file)
    if image is not None and image.format in ("JPEG", "MPO", "WEBP", "AVIF", "HEIF"):
        blocks.xmp, blocks.exif = image.info.get("xmp") or b"", image.info.get("exif") or b""
        resources = image.info.get("photoshop", {})
        blocks.iptc = resources.get(_PHOTOSHOP_IPTC, b"")
        blocks.iptc_digest = resources.get(_PHOTOSHOP_IPTC_DIGEST, b"")
        return
    file.seek(0)
    start = file.read(_SCANNED_BYTES)
    packet, end, _ = start.partition(b"</x:xmpmeta>")
    if end and (opening := packet.find(b"<x:xmpmeta")) >= 0:
        blocks.xmp = packet[opening:] + end
    blocks.exif = start.partition(b"Exif\0\0")[2]


def _iptc_records(content: bytes) -> list[tuple[tuple[int, int], bytes]]:
    """Each is 0x1C, two numbers that name it, a length and a value. Photoshop's header may lead."""
    records = []
    first = re.search(rb"\x1c[\x01\x02]", content)
    position = first.start() if first else len(content)
    while content[position : position + 1] == b"\x1c" and position + 5 <= len(content):
        record, dataset, length = struct.unpack_from(">BBH", content, position + 1)
        position += 5 + length
        records.append(((record, dataset), content[position - length : position]))
    return records


def _text(value: object) -> str:
    """EXIF and IPTC hold text in whatever encoding their writer used, or bytes that are none."""
    content = value.encode("latin-1", "replace") if isinstance(value, str) else value
    if isinstance(content, bytes) and (content := content.partition(b"\0")[0].strip()):
        with suppress(CapnetError):
            return decode_text(content, Path())[0]
    return ""
