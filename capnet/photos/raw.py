"""Camera RAW files, read from the preview that the camera put in them."""

import io
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from capnet.errors import optional
from capnet.photos.formats import check_size, open_image

RAW_SUFFIXES = frozenset(
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .iiq .k25 .kdc .mef .mos .mrw .nef .nrw .orf "
    ".pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f".split()
)

_SMALLEST_PREVIEW = 224  # pixels on its short side: no less than an encoder sees
_EXIF_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # by LibRaw's `flip`


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


def read_raw(
    content: bytes, min_side: int | None, developing: AbstractContextManager[Any]
) -> Image.Image:
    """Without a usable preview, the sensor's data is developed, under the lock `developing`."""
    rawpy = optional("rawpy", "raw")
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(io.BytesIO(content))
            with suppress(rawpy.LibRawNonFatalError, OSError):
                if preview := _preview(raw, min_side):
                    return preview
            check_size(raw.sizes.raw_width, raw.sizes.raw_height)
            with developing:
                pixels = raw.postprocess(half_size=True, use_camera_wb=True)
            return Image.fromarray(pixels.squeeze())
    except rawpy.LibRawError as error:
        cause = error.args[0].decode() if isinstance(error.args[0], bytes) else error
        raise ValueError(f"not a RAW file that LibRaw reads: {cause}") from error


def _preview(raw: Any, min_side: int | None) -> Image.Image | None:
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
