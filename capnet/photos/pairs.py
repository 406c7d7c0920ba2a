"""Files that share a name, such as the RAW file and the JPEG that a camera saves of one shot."""

import functools
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from capnet.photos.raw import is_raw

_DEVELOPED_SUFFIXES = frozenset({".jpg", ".jpeg", ".heic", ".heif", ".hif"})


class Listings:
    """Lists a folder once, for a job that goes through its photos and may add files to it."""

    def __init__(self) -> None:
        self._names_by_stem = functools.lru_cache(maxsize=64)(_names_by_stem)

    def namesakes(self, photo: Path) -> list[Path]:
        """The other files whose names differ from the photo's only in case and extension."""
        names = self._names_by_stem(str(photo.parent)).get(photo.stem.casefold(), ())
        return [photo.parent / name for name in names if name != photo.name]

    def related_names(self, folder: str, name: str) -> list[str]:
        """A photo's namesakes, and the files that are named after any of them, as photo.jpg.xmp."""
        by_stem = self._names_by_stem(folder)
        namesakes = by_stem.get(os.path.splitext(name)[0].casefold(), [])
        longer = [other for namesake in namesakes for other in by_stem.get(namesake.casefold(), ())]
        return [other for other in namesakes + longer if other != name]

    def partners(self, photo: Path) -> list[Path]:
        """A JPEG's RAW files, or a RAW file's JPEG. A camera's HEIC counts as a JPEG."""
        if is_raw(photo):
            return [f for f in self.namesakes(photo) if f.suffix.lower() in _DEVELOPED_SUFFIXES]
        if photo.suffix.lower() in _DEVELOPED_SUFFIXES:
            return [file for file in self.namesakes(photo) if is_raw(file)]
        return []


def current_listings(folder: Path) -> Listings:
    """Shared between calls for as long as the folder does not change."""
    try:
        return _listings_at(os.path.abspath(folder), folder.stat().st_mtime_ns)
    except OSError:
        return Listings()


@functools.lru_cache(maxsize=8)
def _listings_at(folder: str, changed: int) -> Listings:
    return Listings()


def _names_by_stem(folder: str) -> dict[str, list[str]]:
    names = defaultdict(list)
    with suppress(OSError):  # reported when the photo is read, or a file is written
        for name in sorted(os.listdir(folder)):
            names[os.path.splitext(name)[0].casefold()].append(name)
    return names
