"""Picture files: the parts that they are made of, and opening one with Pillow.

`Image.open` refuses a phone's 200 megapixels, unless its limit is lifted for the whole process.
"""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import IMAGELENGTH, IMAGEWIDTH, TiffImageFile

MAX_PIXELS = 250_000_000

# Pillow also opens formats, such as EPS, by running another program on the file.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "TIFF", "BMP", "JPEG2000", "PPM")
JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_JPEG_LOOKAHEAD = 16  # covers the bytes that libjpeg reads beyond those that it decodes

PNG_START = b"\x89PNG\r\n\x1a\n"

Parts = Iterator[tuple[bytes, memoryview]]


def open_image(content: bytes) -> Image.Image | None:
    """`Image.open` without its pixel limit, which is below a phone's 200 million."""
    if content.startswith(JPEG_START):  # zeros in place of a lost end would decode as noise
        content = content.rstrip(b"\0")
    return open_header(io.BytesIO(content))


def open_header(file: IO[bytes]) -> Image.Image | None:
    """The picture in `file`, with its size and metadata. No pixels are decoded yet."""
    start = file.read(16)
    Image.preinit()
    for name in _FORMATS:
        if name not in Image.OPEN:
            Image.init()
        factory, accepts = Image.OPEN[name]
        if accepts and accepts(start) is True:
            with suppress(SyntaxError, IndexError, TypeError, struct.error):  # not this format
                file.seek(0)
                return factory(file, "")
    if start[4:8] == b"ftyp":
        import pillow_heif

        with suppress(SyntaxError):
            file.seek(0)
            return pillow_heif.HeifImageFile(file)
    return None


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    if width * height == 0:
        raise ValueError("the image has no pixels")


def load_pixels(image: Image.Image) -> None:
    if isinstance(image, TiffImageFile) and image.tile:
        # Pillow applies its limit again, unless the memory is there already.
        stored_size = image.tag_v2[IMAGEWIDTH], image.tag_v2[IMAGELENGTH]
        image.im = Image.new(image.mode, stored_size, None).im
    image.load()


def jpeg_without_end(content: bytes, min_side: int | None) -> Image.Image | None:
    """The picture of a JPEG that lacks only its end marker, or None if more is missing.

    libjpeg makes up whatever is missing before a marker. So the file is decoded with two different
    endings: if all its pixels are there, they agree.
    """
    content, pictures = content.rstrip(b"\0").removesuffix(b"\xff"), []
    # Only a progressive file needs the marker. Without it, a baseline file that is cut at a restart
    # marker fails, where both endings would give the same grey.
    marker = _JPEG_END if JpegImageFile(io.BytesIO(content)).info.get("progressive") else b""
    for filler in (b"\0", b"\xaa"):
        image = JpegImageFile(io.BytesIO(content + filler * _JPEG_LOOKAHEAD + marker))
        if min_side:
            image.draft(None, (min_side, min_side))
        try:
            image.load()
        except OSError:
            return None
        pictures.append(image)
    return pictures[0] if pictures[0].tobytes() == pictures[1].tobytes() else None


def png_chunks(content: memoryview) -> Parts:
    """What follows the last chunk comes with an empty type."""
    start, kind = len(PNG_START), b""
    while kind != b"IEND" and start + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        yield kind, content[start + 8 : start + 8 + length]
        start += length + 12
    yield b"", content[start:]


def riff_chunks(content: memoryview) -> Parts:
    """Of WebP. What follows the last chunk comes with an empty type."""
    start, end = 12, min(len(content), 8 + int.from_bytes(content[4:8], "little"))
    while start + 8 <= end:
        kind, length = struct.unpack_from("<4sI", content, start)
        yield kind, content[start + 8 : start + 8 + length]
        start += 8 + length + length % 2
    yield b"", content[start:]


def boxes(content: memoryview) -> Parts:
    """Of HEIF, AVIF and JPEG XL."""
    start = 0
    while start + 8 <= len(content):
        (length, kind), header = struct.unpack_from(">I4s", content, start), 8
        if length == 1:
            length, header = int.from_bytes(content[start + 8 : start + 16]), 16
        end = start + max(length, header) if length else len(content)
        yield kind, content[start + header : end]
        start = end
