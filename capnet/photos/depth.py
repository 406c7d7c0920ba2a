"""Pictures with more than 8 bits a sample, as scanners, microscopes and renderers write them.

Pillow keeps only the high byte of 16-bit colour, so a camera's 12 bits come out nearly black.
"""

import io
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageChops
from PIL import TiffImagePlugin as Tiff

from capnet.photos.formats import check_size, load_pixels, open_image

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_USUAL_WHITES = (255, 1023, 4095, 16383, 65535)  # of 8, 10, 12, 14 and 16 bits
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _YCBCR = 0, 1, 2, 6  # TIFF's photometric interpretations
_UNSIGNED, _SIGNED = 1, 2  # its sample formats
_PREMULTIPLIED, _STRAIGHT = 1, 2  # its kinds of alpha
_MOST_SAMPLED = 1_000_000
# Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low one.
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_LOW_BYTE_MODES = {
    f"{bands};16{order}": f"{bands};16{other}"
    for bands in ("RGB", "RGBA", "RGBX")
    for order, other in _OTHER_ORDER.items()
}


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")


def is_deep_colour(image: Image.Image) -> bool:
    """Whether an image that is not loaded yet has 16-bit RGB in its file."""
    return _raw_mode(image) in _LOW_BYTE_MODES


def to_8_bits(samples: NDArray[Any]) -> NDArray[np.uint8]:
    levels = samples.astype(np.float32)
    black, white = _range(samples)
    np.nan_to_num(levels, copy=False, nan=black, posinf=black, neginf=black)
    levels.clip(black, white, out=levels)
    levels -= black
    levels *= 255 / (white - black)
    return levels.round(out=levels).astype(np.uint8)


def _range(samples: NDArray[Any]) -> tuple[float, float]:
    """The values of black and white. Files rarely state them, and often use few of their bits."""
    step = max(1, int((samples.size / _MOST_SAMPLED) ** 0.5))
    values = samples[::step, ::step].astype(np.float64).ravel()
    values = values[np.abs(values) < 1e30]  # without NaN, infinity and the marks for "no data"
    if not values.any():
        return 0, 1
    dark, bright = map(float, np.percentile(values, [1, 99]))
    if dark < -abs(bright) / 20 and dark < bright:  # measurements around zero
        return dark, bright
    if samples.dtype.kind != "f":
        if not (values % 257).any() and values.max() <= 65535:  # widened from 8 bits
            return 0, 65535
        brightest = float(samples.max())
        whites = (min(white, np.iinfo(samples.dtype).max) for white in _USUAL_WHITES)
        return 0, next((white for white in whites if brightest <= white), brightest)
    # Floats run from 0 to 1 with highlights above, or over the range of some integer type.
    lit = np.abs(values[values != 0])
    typical, bright = map(float, np.percentile(lit, [50, 99]))
    fitting = (white for white in _USUAL_WHITES if bright <= white * 1.05)
    white = 1 if typical <= 1 else next(fitting, bright)
    return 0, white if bright > white / 8 else bright


def deep_grey_to_8_bits(image: Image.Image) -> Image.Image:
    samples, tags = np.asarray(image), getattr(image, "tag_v2", {})
    if image.mode == "I" and tags.get(Tiff.BITSPERSAMPLE) == (16,):
        samples = samples.astype(np.int16)  # as in the file, so that white is 32767
    levels = to_8_bits(samples)
    if tags.get(Tiff.PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO:
        levels = 255 - levels  # Pillow does this only up to 8 bits
    if "transparency" in image.info:
        levels[samples == image.info["transparency"]] = 255
    return Image.fromarray(levels)


def with_unused_bits_dropped(high_bytes: Image.Image, content: bytes) -> Image.Image:
    """A loaded 16-bit colour picture, read again in full if it leaves its top two bits unused."""
    extrema: Any = high_bytes.getextrema()
    if max(highest for _, highest in extrema[:3]) >= 64:
        return high_bytes
    low_bytes: Any = open_image(content)
    if _is_planar(low_bytes):
        return read_tiff(content)
    mode = _LOW_BYTE_MODES[_raw_mode(low_bytes)]
    low_bytes.tile = [
        tile._replace(args=mode if isinstance(tile.args, str) else (mode, *tile.args[1:]))
        for tile in low_bytes.tile
    ]
    load_pixels(low_bytes)
    samples = np.asarray(high_bytes).astype(np.uint16) << 8 | np.asarray(low_bytes)
    levels = [to_8_bits(samples[..., :3])]
    if high_bytes.mode == "RGBA":
        levels.append(to_8_bits(samples[..., 3]))
    high_bytes.paste(Image.fromarray(np.dstack(levels)))  # in place, to keep its metadata
    return high_bytes


def pillow_misreads(image: Image.Image) -> bool:
    """Whether this is one of the TIFF files that Pillow opens, but gives wrong pixels for."""
    if not isinstance(image, Tiff.TiffImageFile):
        return False
    tags = image.tag_v2
    bits = max(tags.get(Tiff.BITSPERSAMPLE, (1,)))
    sample_format = max(tags.get(Tiff.SAMPLEFORMAT, (_UNSIGNED,)))
    photometric = tags.get(Tiff.PHOTOMETRIC_INTERPRETATION)
    if (sample_format, bits) in ((_SIGNED, 8), (_UNSIGNED, 32)):
        return True
    if image.info["compression"] != "raw":
        return image.mode in ("I", "F") and tags.prefix == b"MM"
    if photometric == _YCBCR and len(image.getbands()) > 1:
        return True
    return _is_planar(image) and (bits > 8 or photometric == _WHITE_IS_ZERO)


def read_tiff(content: bytes) -> Image.Image:
    """The first page in 8 bits, with its colour profile and orientation."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        check_size(page.imagewidth, page.imagelength)
        colours = {_WHITE_IS_ZERO: 1, _BLACK_IS_ZERO: 1, _RGB: 3}.get(page.photometric, 0)
        if not 0 < colours <= page.samplesperpixel <= colours + 1 or page.imagedepth > 1:
            raise ValueError("a kind of TIFF that capnet does not read; save it as RGB or grey")
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > len(content):
            raise ValueError("image file is truncated")
        # [planes, depth, height, width, samples], where planes or samples is 1
        stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        samples = np.moveaxis(stored, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
        levels = to_8_bits(samples[..., :colours])
        image = Image.fromarray(levels if colours == 3 else levels[..., 0])
        if page.photometric == _WHITE_IS_ZERO:
            image = ImageChops.invert(image)
        if page.extrasamples in ((_PREMULTIPLIED,), (_STRAIGHT,)):
            alpha = Image.fromarray(to_8_bits(samples[..., colours]))
            mode = image.mode + ("a" if page.extrasamples == (_PREMULTIPLIED,) else "A")
            image = Image.merge(mode, [*image.split(), alpha]).convert(mode.upper())
        image.info["icc_profile"] = page.tags.valueof(Tiff.ICCPROFILE)
        orientation = ExifTags.Base.Orientation
        image.getexif()[orientation] = page.tags.valueof(int(orientation), 1)
    return image


def _is_planar(image: Image.Image) -> bool:
    return getattr(image, "tag_v2", {}).get(Tiff.PLANAR_CONFIGURATION) == 2


def _raw_mode(image: Image.Image) -> str:
    arguments = tiles[0].args if (tiles := getattr(image, "tile", None)) else None
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)
