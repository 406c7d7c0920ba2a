"""Turning any photo into upright 8-bit sRGB."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from PIL import ExifTags, Image

from capnet.errors import PhotoError, reason
from capnet.photos import depth, formats
from capnet.photos.colour import profile_transform, to_srgb
from capnet.photos.formats import JPEG_START, check_size, decoding_alone, load_pixels, open_image
from capnet.photos.packed import read_packed, shard_of
from capnet.photos.svg import draw_svg, is_svg


@dataclass(frozen=True)
class PhotoBytes:
    """A photo's file, held in memory."""

    content: bytes = field(repr=False)
    name: str = "<bytes>"


InMemory = Image.Image | PhotoBytes  # these are never cached
Photo = str | os.PathLike[str] | InMemory

MAX_BYTES = 2 * 10**9  # a file is read whole; this holds the most pixels as 16-bit RGBA
_SHARED_PIXELS = 50_000_000  # a larger photo is decoded alone
_LONG_RATIO = 2.5  # of the sides; a film still has 2.4

# ImageOps.exif_transpose also rewrites the EXIF block, which fails on some cameras' tags.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def photo_name(photo: Photo) -> str:
    if isinstance(photo, Image.Image):
        return os.fsdecode(getattr(photo, "filename", "")) or "<image in memory>"
    return photo.name if isinstance(photo, PhotoBytes) else os.fspath(photo)


def photo_path(photo: Photo) -> str | None:
    return None if isinstance(photo, InMemory) else os.fspath(photo)


def photo_digest(path: str | os.PathLike[str]) -> str:
    """The identity of a photo's content, whatever it is named and wherever it lies."""
    return hashlib.sha256(read_photo_bytes(path)).hexdigest()


def read_photo_bytes(path: str | os.PathLike[str]) -> bytes:
    """The file's content, to hash and then give to `decode_photo`."""
    with _as_photo_error(path):
        if re.match("(?i)(https?|ftp):/", os.fspath(path)) and not os.path.exists(path):
            raise ValueError("capnet fetches nothing from the web; download the photo first")
        if shard := shard_of(Path(path)):
            return read_packed(shard, Path(path))
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            raise ValueError("a folder, not a photo")
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("not a file")
        _check_length(status.st_size)
        return Path(path).read_bytes()


def decode_photo(content: bytes, path: Photo, min_side: int | None = None) -> Image.Image:
    """As `load_photo`, from the bytes that were read at `path`. Errors name that path."""
    with _as_photo_error(path):
        _check_length(len(content))
        # Most RAW files pass for TIFFs of their thumbnails. Some exports name a JPEG .dng.
        if formats.is_raw(Path(photo_name(path))) and not content.startswith(JPEG_START):
            return _upright_srgb(formats.read_raw(content, min_side), min_side)
        if content.startswith(formats.JXL_SIGNATURES):
            with _alone_if_large(*formats.jxl_size(content)):
                return _upright_srgb(formats.read_jxl(content), min_side)
        if is_svg(content):
            return draw_svg(content)
        image = open_image(content)
        if content.startswith(depth.TIFF_SIGNATURES) and (
            image is None or depth.pillow_misreads(image)
        ):
            with decoding_alone:
                return _upright_srgb(depth.read_tiff(content), min_side)
        if image is None:
            raise ValueError("not an image in a format that capnet reads")
        check_size(*image.size)
        if min_side:
            image.draft(None, (min_side, min_side))
        with _alone_if_large(*image.size):
            return _upright_srgb(_loaded(image, content, min_side), min_side)


def load_photo(photo: Photo, min_side: int | None = None) -> Image.Image:
    """The first frame of `photo` as upright, opaque sRGB. A caller's image is left as it is.

    With `min_side`, a large JPEG is decoded at a reduced size that keeps both sides at least
    that long.
    """
    if isinstance(photo, PhotoBytes):
        return decode_photo(photo.content, photo, min_side)
    if not isinstance(photo, Image.Image):
        return decode_photo(read_photo_bytes(photo), photo, min_side)
    with _as_photo_error(photo), decoding_alone:  # two threads must not read one image's file
        if getattr(photo, "tile", None) and depth.pillow_misreads(photo):
            raise ValueError("Pillow misreads this kind of TIFF; give its path instead")
        check_size(*photo.size)
        load_pixels(photo)
        return _upright_srgb(photo, None)


def is_photo_content(content: bytes) -> bool:
    """Whether these bytes start as a picture in a format that is read."""
    try:
        signatures = (*depth.TIFF_SIGNATURES, *formats.JXL_SIGNATURES)
        return content.startswith(signatures) or open_image(content) is not None
    except Exception:  # text can start as BMP or PNM does; a cut JPEG fails on its header
        return content.startswith((b"\xff\xd8", b"\x89PNG"))


def is_long(image: Image.Image) -> bool:
    """Whether it is a panorama, a banner or the like."""
    return max(image.size) > _LONG_RATIO * min(image.size)


def pixel_revision(content: bytes) -> int:
    """Which special handling a file gets, judging by its header, or 0 for a plain photo.

    Features that were cached under another revision came from other pixels.
    """
    try:
        image = open_image(content)
        if image is None:
            return 1
        return 2 * is_long(image) + int(
            image.has_transparency_data
            or profile_transform(image) is not None
            or depth.is_deep_grey(image)
            or depth.is_deep_colour(image)
            or depth.pillow_misreads(image)
            or (image.format == "JPEG" and content.endswith(b"\0" * 16))
        )
    except Exception:  # decoding will name the cause
        return 1


@contextmanager
def _as_photo_error(photo: Photo) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # decoders raise nearly every type on a damaged file
        raise PhotoError(photo_name(photo), reason(error)) from error


def _alone_if_large(width: int, height: int) -> AbstractContextManager[object]:
    return decoding_alone if width * height > _SHARED_PIXELS else nullcontext()


def _check_length(size: int) -> None:
    if size == 0:
        raise ValueError("the file is empty")
    if size > MAX_BYTES:
        raise ValueError(f"the file is over the limit of {MAX_BYTES // 10**9} GB")


def _loaded(image: Image.Image, content: bytes, min_side: int | None) -> Image.Image:
    is_deep_colour = depth.is_deep_colour(image)
    try:
        load_pixels(image)
    except OSError:
        if image.format == "JPEG" and (whole := formats.jpeg_without_end(content, min_side)):
            return whole
        raise
    return depth.with_unused_bits_dropped(image, content) if is_deep_colour else image


def _upright_srgb(image: Image.Image, min_side: int | None) -> Image.Image:
    try:
        turn = _UPRIGHT.get(int(image.getexif().get(ExifTags.Base.Orientation, 1)))
    except Exception:  # damaged metadata says nothing against the pixels
        turn = None
    rgb = to_srgb(image, min_side)
    rgb = rgb if turn is None else rgb.transpose(turn)
    rgb.info = {}  # so that loading the result again neither turns nor converts it again
    return rgb
