"""Picture files: opening each format as a Pillow image, and the parts that a file is made of.

`Image.open` refuses a phone's 200 megapixels, unless its limit is lifted for the whole process.
"""

import io
import struct
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import IMAGELENGTH, IMAGEWIDTH, TiffImageFile

from capnet.errors import optional

MAX_PIXELS = 250_000_000

# Pillow also opens formats, such as EPS, by running another program on the file.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "TIFF", "BMP", "JPEG2000", "PPM")
JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_JPEG_LOOKAHEAD = 16  # covers the bytes that libjpeg reads beyond those that it decodes

PNG_START = b"\x89PNG\r\n\x1a\n"

_JXL_CODESTREAM, JXL_CONTAINER = b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n"
JXL_SIGNATURES = _JXL_CODESTREAM, JXL_CONTAINER
_JXL_RATIOS = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)  # of width to height
_JXL_HEADER_BYTES = 16

RAW_SUFFIXES = frozenset(
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .iiq .k25 .kdc .mef .mos .mrw .nef .nrw .orf "
    ".pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f".split()
)
_SMALLEST_PREVIEW = 224  # pixels on its short side: no less than an encoder sees
_EXIF_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # by LibRaw's `flip`

Parts = Iterator[tuple[bytes, memoryview]]

# Held for a large decode, which bounds memory however many threads are loading.
decoding_alone = threading.RLock()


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


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


def read_raw(content: bytes, min_side: int | None) -> Image.Image:
    """The preview that the camera put in the file, or else the sensor's data, developed."""
    rawpy = optional("rawpy", "raw")
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(io.BytesIO(content))
            with suppress(rawpy.LibRawNonFatalError, OSError):
                if preview := _raw_preview(raw, min_side):
                    return preview
            check_size(raw.sizes.raw_width, raw.sizes.raw_height)
            with decoding_alone:
                pixels = raw.postprocess(half_size=True, use_camera_wb=True)
            return Image.fromarray(pixels.squeeze())
    except rawpy.LibRawError as error:
        cause = error.args[0].decode() if isinstance(error.args[0], bytes) else error
        raise ValueError(f"not a RAW file that LibRaw reads: {cause}") from error


def _raw_preview(raw: Any, min_side: int | None) -> Image.Image | None:
    data = raw.extract_thumb().data
    preview = open_image(data) if isinstance(data, bytes) else Image.fromarray(data.squeeze())
    if preview is None or min(preview.size) < _SMALLEST_PREVIEW:
        return None
    check_size(*preview.size)
    if min_side:
        preview.draft(None, (min_side, min_side))
    preview.load()
    # A preview lies as the sensor does, and most do not say which way is up.
    preview.getexif()[ExifTags.Base.Orientation] = _EXIF_ORIENTATIONS[raw.sizes.flip & 7]
    return preview


def read_jxl(content: bytes) -> Image.Image:
    """The plugin decodes a file as it opens it, so its size is checked from the header first."""
    plugin = optional("pillow_jxl", "jxl").JpegXLImagePlugin
    check_size(*jxl_size(content))
    try:
        image = plugin.JXLImageFile(io.BytesIO(content))
    except RuntimeError as error:  # its message is advice on how to debug libjxl
        raise ValueError("the JPEG XL file is damaged or cut short") from error
    image.load()
    if not image.jpeg:  # the decoder has turned it, unless it rebuilt a JPEG that the file holds
        image.getexif()[ExifTags.Base.Orientation] = 1
    return image


def jxl_size(content: bytes) -> tuple[int, int]:
    """The SizeHeader, whose fields run from the lowest bit of each byte up."""
    bits = int.from_bytes(_codestream_start(content)[len(_JXL_CODESTREAM) :], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take((9, 13, 18, 30)[take(2)]) + 1

    is_small = take(1)
    height = side()
    if not (ratio := take(3)):
        return side(), height
    across, down = _JXL_RATIOS[ratio - 1]
    return height * across // down, height


def _codestream_start(content: bytes) -> bytes:
    if content.startswith(_JXL_CODESTREAM):
        return content[:_JXL_HEADER_BYTES]
    # A codestream may be cut into parts, each of which starts with its number.
    starts = {b"jxlc": 0, b"jxlp": 4}
    parts = (box[starts[kind] :] for kind, box in boxes(memoryview(content)) if kind in starts)
    return b"".join(part[:_JXL_HEADER_BYTES] for part in parts)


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
