"""Photos as programs hold them: bytes, open files, and arrays or tensors of pixels."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, Protocol

import numpy as np
from PIL import Image

from capnet.errors import CapnetError, PhotoError, reason
from capnet.photos.depth import to_8_bits
from capnet.photos.formats import check_size
from capnet.photos.load import MAX_BYTES, Photo, PhotoBytes

_CHANNELS = (1, 3, 4)


class Array(Protocol):
    """NumPy's, torch's, or any other that NumPy can convert."""

    def __array__(self) -> Any: ...


AnyPhoto = Photo | bytes | bytearray | memoryview | IO[bytes] | Array | Mapping[str, Any]


def as_photos(given: object) -> Iterator[Photo | PhotoError]:
    """One photo or many. Each is copied as it is reached, since its owner may then reuse it."""
    for photo in given if isinstance(given, Iterable) and not _is_one(given) else [given]:
        if photo is None or isinstance(photo, Mapping):
            photo = _from_cell(photo or {})
        if isinstance(photo, str | os.PathLike | Image.Image | PhotoBytes | PhotoError):
            yield photo
        elif isinstance(photo, bytes | bytearray | memoryview):
            yield PhotoBytes(bytes(photo))
        elif hasattr(photo, "read"):
            yield _from_file(photo)
        elif _is_one(photo):
            yield _from_array(photo)
        else:
            raise CapnetError(
                "a photo is bytes, an open file, an array of pixels, a path or a PIL image, "
                f"not {type(photo).__name__}"
            )


def shown_photos(given: Any) -> Sequence[object]:
    """What can be read a second time, to show beside its caption. A generator cannot."""
    if _is_one(given):
        return [given]
    return given if isinstance(given, Sequence) or getattr(given, "ndim", 0) == 4 else []


def _is_one(photo: Any) -> bool:
    """An array with four axes is a batch, and one with a single axis is a column of paths."""
    if isinstance(photo, str | os.PathLike | Image.Image | PhotoBytes | Mapping):
        return True
    if isinstance(photo, bytes | bytearray | memoryview) or hasattr(photo, "read"):
        return True
    return hasattr(photo, "__array__") and getattr(photo, "ndim", 0) in (2, 3)


def _from_cell(cell: Mapping[str, Any]) -> Photo | PhotoError:
    """A table's cell: empty, or the hub's `{"bytes", "path"}`, where bytes come first."""
    content, path = cell.get("bytes"), cell.get("path")
    if content is not None:
        return PhotoBytes(bytes(content), str(path or "<bytes>"))
    return path or PhotoError("<cell>", "it holds neither bytes nor a path")


def _from_file(file: Any) -> PhotoBytes | PhotoError:
    name = getattr(file, "name", None)
    name = name if isinstance(name, str) else "<file object>"
    try:
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)  # as Pillow does: a buffer that was just saved into stands at its end
        if isinstance(file.read(0), str):
            return PhotoError(name, 'the file is open as text; open it with "rb"')
        content = bytearray()
        while len(content) <= MAX_BYTES and (part := file.read(1 << 20)):
            content += part
    except (OSError, ValueError) as error:
        return PhotoError(name, reason(error))
    return PhotoBytes(bytes(content), name)


def _from_array(array: Any) -> Image.Image | PhotoError:
    try:
        return _picture(array)
    except (TypeError, ValueError) as error:
        return PhotoError("<array>", reason(error))


def _picture(array: Any) -> Image.Image:
    is_tensor = hasattr(array, "detach")
    if is_tensor:  # NumPy has no bfloat16
        array = (array.float() if array.is_floating_point() else array).detach().cpu().numpy()
    samples = np.asarray(array)
    if samples.dtype.kind not in "buif":
        raise ValueError(f"pixels are numbers, not {samples.dtype}")
    if samples.ndim == 2:
        samples = samples[..., None]
    elif samples.shape[0] in _CHANNELS and (is_tensor or samples.shape[2] not in _CHANNELS):
        samples = np.moveaxis(samples, 0, -1)
    height, width, channels = samples.shape
    if channels not in _CHANNELS:
        raise ValueError(
            f"the shape {samples.shape} has no first or last axis of 1, 3 or 4 colours"
        )
    check_size(width, height)
    if samples.dtype.kind == "b":
        samples = samples * np.uint8(255)
    elif samples.dtype != np.uint8:
        colours, alpha = samples[..., :3], samples[..., 3:]
        samples = np.dstack([to_8_bits(part) for part in (colours, alpha) if part.size])
    return Image.fromarray(np.array(samples[..., 0] if channels == 1 else samples))
