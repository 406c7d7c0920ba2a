"""The files under a dataset's top folder, and which of them is the photo that a row names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from capnet.datasets.beside_photos import Sidecars, find_sidecars
from capnet.datasets.rows import SPLIT_NAMES, BadRow, Row
from capnet.datasets.shards import tar_files
from capnet.photos.find import is_photo_name, walk

Photo = TypeVar("Photo", str, Path)

# Words in a folder's name that do not tell it from another folder.
_GENERIC_WORDS = frozenset(
    "image images img imgs photo photos picture pictures pics jpg jpeg jpegimages png data "
    "dataset files media".split()
)
# A name with this many digits is an id or a time, so it is unique across folders.
_MIN_ID_DIGITS = 12


class NameIndex:
    """Forgives backslashes, case, Unicode form, a missing extension, and folders that were moved.

    `C:\\old\\2024\\1.jpg` may be `2024/1.jpg`, `images/1.jpg` or `1.jpg`, but never `2023/1.jpg`.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._by_file: dict[str, list[str]] = defaultdict(list)
        self._by_id: dict[str, list[str]] = defaultdict(list)
        self._by_label: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._folders: set[str] = set()
        for name in names:
            file = _parts(name)[-1].casefold()
            self._by_file[file].append(name)
            self._by_label[_label_and_file(name)].append(name)
            self._folders.add(_folder(name))
            if is_photo_name(file):
                self._by_id[_id(os.path.splitext(file)[0])].append(name)

    def matches(self, name: str) -> list[str]:
        """The closest names: none, one, or several that are equally close."""
        candidates = self.namesakes(name)
        if _folder(name):
            # Thousands of folders may each have a `1.jpg`: those of the same label are tried first.
            same_label = self._by_label.get(_label_and_file(name), [])
            candidates = self._possible(name, same_label) or self._possible(name, candidates)
        if len(candidates) < 2:
            return list(candidates)
        closeness = {candidate: _closeness(name, candidate) for candidate in candidates}
        best = max(closeness.values())
        return [candidate for candidate in candidates if closeness[candidate] == best]

    def namesakes(self, name: str) -> list[str]:
        """The names of the same file, in whatever folder."""
        file = _parts(name)[-1].casefold()
        if not is_photo_name(file):
            return self._by_file.get(file) or self._by_id.get(_id(file), [])
        stem = os.path.splitext(file)[0]
        keys = (file, stem, _id(stem))
        return next((self._by_file[key] for key in keys if key in self._by_file), [])

    def _possible(self, name: str, candidates: list[str]) -> list[str]:
        folder = _folder(name)
        if folder in self._folders:  # it was not moved, so the photo is there or gone
            candidates = [candidate for candidate in candidates if _folder(candidate) == folder]
        if _is_unique(_parts(name)[-1]):
            return candidates
        labels = _labels(name)
        return [candidate for candidate in candidates if _end_alike(labels, _labels(candidate))]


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
        refused = false_claims(rows, matches, lambda photo: os.path.relpath(photo, home))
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


def false_claims(
    rows: Sequence[Row], matches: Sequence[list[Photo]], name_of: Callable[[Photo], str]
) -> set[str]:
    """The rows' names that match one photo, but lose it to a name whose folders fit it better."""
    claims: dict[Photo, set[str]] = defaultdict(set)
    for row, photos in zip(rows, matches, strict=True):
        if len(photos) == 1:
            claims[photos[0]].add(row.image)
    contested = {photo: names for photo, names in claims.items() if len(names) > 1}
    return {name for photo, names in contested.items() for name in _losers(names, name_of(photo))}


def _losers(names: set[str], photo: str) -> set[str]:
    """Of `names` that all match `photo`, those that must mean a photo in another folder."""
    if _is_unique(_parts(photo)[-1]) or len(set(map(_labels, names))) == 1:
        return set()
    labels = _labels(photo)
    ending_alike = {_labels(name) for name in names if _labels(name)[-len(labels) :] == labels}
    right = ending_alike.pop() if len(ending_alike) == 1 else labels
    return {name for name in names if _labels(name) != right}


def _parts(name: str) -> list[str]:
    parts = re.split(r"[/\\]+", unicodedata.normalize("NFKC", name))
    return [part.strip() for part in parts if part != "."] or [""]


def _folder(name: str) -> str:
    return "".join(_parts(name)[-2:-1]).casefold()


def _labels(name: str) -> tuple[str, ...]:
    """What tells its folders from others: `data/train_images/cats/1.jpg` has train and cats."""
    words = (re.findall(r"[^\W_]+", folder.casefold()) for folder in _parts(name)[:-1])
    labels = (" ".join(word for word in folder if word not in _GENERIC_WORDS) for folder in words)
    return tuple(label for label in labels if label)


def _label_and_file(name: str) -> tuple[str, ...]:
    return *_labels(name)[-1:], _parts(name)[-1].casefold()


def _end_alike(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    return all(a == b for a, b in zip(reversed(first), reversed(second), strict=False))


def _is_unique(file: str) -> bool:
    return len(re.findall(r"\d", file)) >= _MIN_ID_DIGITS


def _id(stem: str) -> str:
    """COCO's image 42 is the file 000000000042 or COCO_val2014_000000000042."""
    number = re.fullmatch(r"(?:coco_[a-z]+\d{4}_)?(\d+)", stem)
    return (number[1].lstrip("0") or "0") if number else stem


def _closeness(name: str, candidate: str) -> tuple[int, bool, bool]:
    """How many last parts agree, whether the file's case does, and whether all parts do."""
    name_parts, candidate_parts = _parts(name), _parts(candidate)
    shared = 0
    for a, b in zip(reversed(name_parts), reversed(candidate_parts), strict=False):
        if a.casefold() != b.casefold():
            break
        shared += 1
    return shared, name_parts[-1] == candidate_parts[-1], shared == len(candidate_parts)
