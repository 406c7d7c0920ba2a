"""JPEG XL. Its library decodes a file as it opens it, so the size and metadata are read here."""

import io

from PIL import ExifTags, Image

from capnet.errors import optional
from capnet.photos.formats import boxes, check_size

_CODESTREAM, CONTAINER = b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n"
SIGNATURES = _CODESTREAM, CONTAINER

_RATIOS = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)  # of width to height
_HEADER_BYTES = 16


def read_jxl(content: bytes) -> Image.Image:
    plugin = optional("pillow_jxl", "jxl").JpegXLImagePlugin
    check_size(*stored_size(content))
    try:
        image = plugin.JXLImageFile(io.BytesIO(content))
    except RuntimeError as error:  # its message is advice on how to debug libjxl
        raise ValueError("the JPEG XL file is damaged or cut short") from error
    image.load()
    if not image.jpeg:  # the decoder has turned it, unless it rebuilt a JPEG that the file holds
        image.getexif()[ExifTags.Base.Orientation] = 1
    return image


def stored_size(content: bytes) -> tuple[int, int]:
    """The SizeHeader, whose fields run from the lowest bit of each byte up."""
    bits = int.from_bytes(_codestream_start(content)[len(_CODESTREAM) :], "little")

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
    across, down = _RATIOS[ratio - 1]
    return height * across // down, height


def _codestream_start(content: bytes) -> bytes:
    if content.startswith(_CODESTREAM):
        return content[:_HEADER_BYTES]
    # A codestream may be cut into parts, each of which starts with its number.
    parts = ((kind, box) for kind, box in boxes(memoryview(content)) if kind in (b"jxlc", b"jxlp"))
    return b"".join(box[4 * (kind == b"jxlp") :][:_HEADER_BYTES] for kind, box in parts)
