"""Matching the name that one file gives a photo to the name that it has elsewhere."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable

from capnet.photos.find import is_photo_name

# Words in a folder's name that do not tell it from another folder.
_GENERIC_WORDS = frozenset(
    "image images img imgs photo photos picture pictures pics jpg jpeg jpegimages png data "
    "dataset files media".split()
)
# So many digits are an id or a time, which no other folder gives to another photo.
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


def false_claims(names: Collection[str], photo: str) -> set[str]:
    """Of `names` that all match `photo`, those that must mean a photo in another folder."""
    if len(names) < 2 or _is_unique(_parts(photo)[-1]) or len(set(map(_labels, names))) == 1:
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
