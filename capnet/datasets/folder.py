"""The files under a dataset's top folder, and which of them is the photo that a row names."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from capnet.datasets.beside_photos import Sidecars, find_sidecars, tar_files
from capnet.datasets.photo_names import NameIndex, false_claims
from capnet.datasets.rows import SPLIT_NAMES, BadRow, Row
from capnet.photos.find import is_photo_name, walk


class DatasetFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.passed_over: dict[Path, str] = {}  # files that gave no captions, and why
        self._indexes: dict[Path, NameIndex] = {}

    @cached_property
    def files(self) -> list[Path]:
        return [file for file in walk(self.root) if isinstance(file, Path)]

    @cached_property
    def photos(self) -> list[Path]:
        """The photo files, or if there are none, the photos in tar files."""
        if photos := [file for file in self.files if is_photo_name(file.name)]:
            return photos
        tars = (file for file in self.files if file.suffix.lower() == ".tar")
        return [file for tar in tars for file in tar_files(tar)[0] if is_photo_name(file.name)]

    @cached_property
    def sidecars(self) -> Sidecars:
        return find_sidecars(self.files)

    def locate(self, rows: Sequence[Row]) -> list[Path | BadRow]:
        """Each row's photo, or why it has none. Rows that name it alike share one `BadRow`."""
        first_rows: dict[Path, dict[tuple[str, str | None], Row]] = defaultdict(dict)
        for row in rows:
            if row.photo is None:
                first_rows[row.file].setdefault((row.image, row.split), row)
        photos = {
            file: dict(zip(by_name, self._locate(list(by_name.values()), file.parent), strict=True))
            for file, by_name in first_rows.items()
        }
        return [row.photo or photos[row.file][row.image, row.split] for row in rows]

    def split_of_file(self, file: Path) -> str | None:
        """The split that a name gives away, as in `test.csv` or `captions_val2017.json`."""
        words = re.findall("[a-z]+", file.stem.lower())
        return _first_split(words) or self.split_of_folder(file.parent)

    def split_of_folder(self, folder: Path) -> str | None:
        """As in `train/`, `val2017/`, `test_images/` or `partial-train/`, by the hub's rule."""
        parts = folder.relative_to(self.root).parts if folder.is_relative_to(self.root) else ()
        return _first_split(re.split(r"[-._ \d]+", " ".join(reversed(parts)).lower()))

    def _locate(self, rows: list[Row], home: Path) -> list[Path | BadRow]:
        """For the rows of one caption file, which lies in `home`."""
        matches = [_at(home, row.image) or self._search(home, row) for row in rows]
        if home != self.root:
            # A bare name means a photo at home, unless the file's photos are all elsewhere.
            has_photos = any(matches)
            for i, row in enumerate(rows):
                if not matches[i] and (not has_photos or re.search(r"[/\\]", row.image)):
                    matches[i] = self._search(self.root, row)
        claims: dict[Path, set[str]] = defaultdict(set)
        for row, photos in zip(rows, matches, strict=True):
            if len(photos) == 1:
                claims[photos[0]].add(row.image)
        refused = {
            name
            for photo, names in claims.items()
            if len(names) > 1
            for name in false_claims(names, os.path.relpath(photo, home))
        }
        return [
            photos[0] if len(photos) == 1 and row.image not in refused else self._bad(row, photos)
            for row, photos in zip(rows, matches, strict=True)
        ]

    def _search(self, top: Path, row: Row) -> list[Path]:
        photos = [top / name for name in self._index(top).matches(row.image)]
        if row.split and len(photos) > 1:
            photos = [p for p in photos if self.split_of_folder(p.parent) == row.split] or photos
        return photos[:1] if same_content(photos) else photos

    def _bad(self, row: Row, photos: list[Path]) -> BadRow:
        if len(photos) > 1:
            return BadRow(row.where, f"{row.image} could be {photos[0]} or {photos[1]}")
        namesakes = self._index(self.root).namesakes(row.image)
        note = f" ({namesakes[0]} is taken to be another photo)" if namesakes else ""
        return BadRow(
            row.where, f"{row.image} has no image file{note}", is_absent_photo=not namesakes
        )

    def _index(self, top: Path) -> NameIndex:
        if top not in self._indexes:
            self._indexes[top] = NameIndex(self._names_under.get(top, []))
        return self._indexes[top]

    @cached_property
    def _names_under(self) -> dict[Path, list[str]]:
        """For each folder, the photos below it, named from there."""
        by_parts: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for photo in self.photos:
            parts = photo.parts[len(self.root.parts) :]
            for depth in range(len(parts)):
                by_parts[parts[:depth]].append("/".join(parts[depth:]))
        return {self.root.joinpath(*parts): names for parts, names in by_parts.items()}


def same_content(files: Sequence[Path]) -> bool:
    try:
        return all(file.read_bytes() == files[0].read_bytes() for file in files[1:])
    except OSError:
        return False


def _at(folder: Path, name: str) -> list[Path]:
    path = os.path.join(folder, name.replace("\\", "/"))
    return [Path(os.path.normpath(path))] if os.path.isfile(path) else []


def _first_split(words: list[str]) -> str | None:
    return next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), None)
