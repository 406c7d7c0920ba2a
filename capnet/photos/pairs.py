"""Files that share a name, such as the RAW file and the JPEG that a camera saves of one shot."""

import functools
import mmap
import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image

from capnet.photos.formats import is_raw, open_header
from capnet.photos.metadata import SCANNED_BYTES

_DEVELOPED_SUFFIXES = frozenset({".jpg", ".jpeg", ".heic", ".heif", ".hif"})
_TAKEOUT_STEM = 46  # characters, after which Takeout cuts the name of its JSON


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
        takeout = [file.name for file in self.takeout_files(Path(folder, name))]
        return [other for other in dict.fromkeys(namesakes + longer + takeout) if other != name]

    def takeout_files(self, photo: Path) -> list[Path]:
        """Google Takeout's JSON for a photo. An edited copy shares that of its original."""
        parts = re.fullmatch(r"(?s)(.*?)(?:-edited)?(\(\d+\))?", photo.stem)
        stem, number = parts.groups("") if parts else ("", "")
        starts = (photo.name, ""), (stem + photo.suffix, number)
        endings = "", ".supplemental-metadata"
        stems = [(start + end)[:_TAKEOUT_STEM] + n for start, n in starts for end in endings]
        stems += [photo.name + endings[1], photo.stem]
        by_stem = self._names_by_stem(str(photo.parent))
        names = (name for stem in dict.fromkeys(stems) for name in by_stem.get(stem.casefold(), ()))
        files = (photo.parent / name for name in names if name.lower().endswith(".json"))
        return list(filter(os.path.isfile, files))

    def partners(self, photo: Path) -> list[Path]:
        """The RAW files of a JPEG's shot, or the JPEG of a RAW file's. A HEIC counts as a JPEG."""
        return [f for f in self.namesakes(photo) if _is_shot_of(f, photo) or _is_shot_of(photo, f)]


def _is_shot_of(raw: Path, developed: Path) -> bool:
    """Cameras use names again, so the RAW file must have the JPEG's camera and time of exposure.

    RAW formats differ, but all keep these as EXIF's plain text, near their start or their end.
    """
    if not (is_raw(raw) and developed.suffix.lower() in _DEVELOPED_SUFFIXES):
        return False
    with suppress(Exception):  # whatever is wrong with either is said when it is decoded
        if raw.is_file() and developed.is_file():  # opening a pipe would block
            with open(developed, "rb") as file, open(raw, "rb") as raw_file:
                exif = (open_header(file) or Image.Image()).getexif()
                taken = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
                model = exif.get(ExifTags.Base.Model, "")
                content = mmap.mmap(raw_file.fileno(), 0, access=mmap.ACCESS_READ)
            marks = [text.strip("\0 ").encode() for text in (taken, model)]
            ends = (0, SCANNED_BYTES), (max(0, len(content) - SCANNED_BYTES), len(content))
            is_dated = marks[0].strip(b"0: ") != b""
            return is_dated and all(any(content.find(m, *end) >= 0 for end in ends) for m in marks)
    return False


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
