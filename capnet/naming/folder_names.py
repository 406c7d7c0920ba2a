"""The names that were taught in a folder. Each keeps a small copy of its example photos.

So a name outlasts any renaming, editing or deleting of the photos, and serves any model.
"""

import base64
import functools
import io
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

from capnet.errors import CapnetError, PhotoError
from capnet.photos.find import LEADS_OUT, is_inside
from capnet.photos.load import Photo, PhotoBytes, decode_photo, read_photo_bytes
from capnet.storage.files import read_bytes, stamp, unstamp_versioned

log = logging.getLogger(__name__)

FILE_NAME = ".capnet-names.json"
FORMAT_VERSION = 2
MAX_BYTES = 200_000_000

_FORMAT = "taught-names"
_SHORT_SIDE = 336  # pixels, which is more than any encoder sees
_SMALL_BYTES = 50_000  # a file up to this size is kept as it is

T = TypeVar("T")
FolderNames = dict[str, list[PhotoBytes]]


def example_of(content: bytes, name: str) -> PhotoBytes:
    """From a photo's file. The copy has none of its metadata, unless the file is small."""
    image = decode_photo(content, name, _SHORT_SIDE)
    if len(content) > _SMALL_BYTES:
        long_side = _SHORT_SIDE * max(image.size) // min(image.size)
        image.thumbnail((long_side, long_side))
        image.save(copy := io.BytesIO(), "JPEG", quality=92)
        content = copy.getvalue()
    return PhotoBytes(content, name)


def by_taught_folder(
    photos: Iterable[Photo | PhotoError], teach: Callable[[FolderNames], T]
) -> Iterator[tuple[T, Iterator[Photo | PhotoError]]]:
    """Each run of photos, after what `teach` makes of the names that were taught for them."""
    nearest = functools.cache(_nearest_taught_folder)

    @functools.lru_cache(maxsize=8)
    def taught(folder: Path | None) -> T:
        if folder and (names := read_names(folder)):
            log.info("using the %d name(s) in %s", len(names), folder / FILE_NAME)
            return teach(names)
        return teach({})

    def folder_of(photo: Photo | PhotoError) -> Path | None:
        return nearest(Path(photo).parent) if isinstance(photo, str | os.PathLike) else None

    return ((taught(folder), group) for folder, group in groupby(photos, folder_of))


def _nearest_taught_folder(folder: Path) -> Path | None:
    """`folder`, or the nearest above it, if names were taught there. It stays a relative path."""
    depth = len(Path(os.path.abspath(folder)).parents)
    above = (Path(os.path.normpath(folder.joinpath(*[".."] * up))) for up in range(depth + 1))
    return next((each for each in above if os.path.isfile(each / FILE_NAME)), None)


def read_names(folder: Path) -> FolderNames:
    if not os.path.lexists(path := folder / FILE_NAME):
        return {}
    content = read_bytes(_inside(path, folder), MAX_BYTES)
    version, stored = unstamp_versioned(_FORMAT, FORMAT_VERSION, content, path)
    try:
        if version == 1:
            return {
                name: _from_paths(paths, name, folder) for name, paths in stored["names"].items()
            }
        return {name: list(map(_decoded, listed)) for name, listed in stored["names"].items()}
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise CapnetError(f'{path}: "names" should give a list of photos for each name') from error


def names_as_bytes(names: FolderNames) -> bytes:
    listed = {
        name: [{"photo": e.name, "content": base64.b64encode(e.content).decode()} for e in examples]
        for name, examples in names.items()
    }
    if len(content := stamp(_FORMAT, FORMAT_VERSION, {"names": listed})) > MAX_BYTES:
        raise CapnetError(f"the examples would be over the limit of {MAX_BYTES // 10**6} MB")
    return content


def _decoded(example: dict[str, Any]) -> PhotoBytes:
    return PhotoBytes(base64.b64decode(example["content"], validate=True), str(example["photo"]))


def _from_paths(paths: list[str], name: str, folder: Path) -> list[PhotoBytes]:
    """Version 1 has only each example's path."""
    if not isinstance(paths, list):
        raise TypeError
    examples = []
    for path in paths:
        try:
            examples.append(example_of(read_photo_bytes(_inside(folder / path, folder)), path))
        except PhotoError as error:
            log.warning("an example of %r is lost: %s", name, error)
    return examples


def _inside(path: Path, folder: Path) -> Path:
    if not is_inside(path, Path(os.path.realpath(folder))):
        raise PhotoError(str(path), LEADS_OUT)
    return path
