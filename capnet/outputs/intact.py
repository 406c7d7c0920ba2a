"""Whether exiftool's copy of a photo still has every image, trailer and signature."""

import io
import re
from collections.abc import Iterator

import tifffile
from PIL.JpegImagePlugin import JpegImageFile

from capnet.photos.formats import JPEG_START, PNG_START, boxes, png_chunks, riff_chunks

# The label of a C2PA manifest, and XMP's link to one that is kept elsewhere.
_SIGNATURE = re.compile(rb"jumdc2pa|dcterms:provenance")
_METADATA_CHUNKS = b"tEXt", b"zTXt", b"iTXt", b"eXIf", b"VP8X", b"EXIF", b"XMP "
_METADATA_ITEM = re.compile(rb"(?s).{0,10}(II\*\0|MM\0\*)|\s*<(\?xpacket|x:xmpmeta)")
# Before this version, exiftool adds XMP to a HEIC in a way that hides its gain map from Apple.
_KEEPS_GAIN_MAPS = 13.09


def harm_done(before: bytes, after: bytes, exiftool_version: float) -> str | None:
    if _SIGNATURE.search(before):  # C2PA signs the metadata too
        return "its signature (C2PA) would no longer hold"
    if before[4:8] == b"ftyp" and exiftool_version < _KEEPS_GAIN_MAPS:
        index = dict(boxes(memoryview(before))).get(b"meta", b"")
        if re.search(rb"hdrgainmap|\0\0tmap", index):
            return f"exiftool before {_KEEPS_GAIN_MAPS} would break its HDR gain map"
    try:
        is_intact = list(_payload(before)) == list(_payload(after))
    except Exception:  # parsers raise nearly every type on a damaged file
        return "its layout cannot be checked"
    return None if is_intact else "one of its images, or the video or data after them, would change"


def _payload(content: bytes) -> Iterator[object]:
    """All that is not metadata, as a reader of the format finds it."""
    view = memoryview(content)
    if content.startswith(JPEG_START):
        # An MPF segment finds the later images by their distance from itself.
        image = JpegImageFile(file := io.BytesIO(content))
        yield content[image.info.get("mpoffset", file.tell()) :], image.quantization
    elif content.startswith((PNG_START, b"RIFF")):
        chunks = png_chunks(view) if content.startswith(PNG_START) else riff_chunks(view)
        yield from (chunk for chunk in chunks if chunk[0] not in _METADATA_CHUNKS)
    elif content[4:8] == b"ftyp":
        yield from (item for item in _heif_items(view) if not _METADATA_ITEM.match(item))
        # Programs find a video by its place in the file, so it must not even move.
        plain = b"ftyp", b"meta", b"mdat", b"free"
        yield from ((content.find(box), box) for kind, box in boxes(view) if kind not in plain)
    else:
        yield from (view[start : start + length] for start, length in _tiff_spans(content))


def _tiff_spans(content: bytes) -> Iterator[tuple[int, int]]:
    """The offset and length of each run of pixels."""
    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        for level in (level for series in tiff.series for level in series.levels):
            if level.dataoffset is not None:  # ImageJ lists only its first page
                yield level.dataoffset, level.nbytes
            else:
                for page in filter(None, level.pages):
                    yield from zip(page.dataoffsets, page.databytecounts, strict=True)


def _heif_items(content: memoryview) -> Iterator[bytes]:
    """By the item location box of ISO/IEC 14496-12, section 8.11.3."""
    index = dict(boxes(dict(boxes(content))[b"meta"][4:]))
    table = io.BytesIO(index[b"iloc"])

    def take(size: int) -> int:
        return int.from_bytes(table.read(size))

    version = take(4) >> 24
    offset_size, length_size, base_size, index_size = (int(n, 16) for n in table.read(2).hex())
    id_size = 4 if version == 2 else 2
    for _ in range(take(id_size)):
        take(id_size)  # the item's id
        source = index[b"idat"] if version and take(2) else content
        take(2)  # its data reference
        base, item = take(base_size), b""
        for _ in range(take(2)):
            take(index_size if version else 0)  # the extent's index
            start = base + take(offset_size)
            item += source[start : start + (take(length_size) or len(source))]
        yield item
