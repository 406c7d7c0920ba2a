"""A dataset: photos that exist, their captions, the three splits, and their fingerprints."""

import hashlib
import logging
import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from capnet.datasets.columns import Columns
from capnet.datasets.folder import DatasetFolder
from capnet.datasets.layouts import find_captions
from capnet.datasets.rows import SPLIT_NAMES, SPLITS, BadRow, Row, good_rows, warn_of
from capnet.errors import CapnetError
from capnet.storage.files import content_hash, user_path
from capnet.text.tokens import tokenize

log = logging.getLogger(__name__)

_MAX_HELD_OUT = 1000


@dataclass(frozen=True)
class Example:
    photo: Path  # in a shard, the path runs through the shard: `00000.tar/17.jpg`
    captions: tuple[str, ...]
    article: str | None = None  # in a news corpus, the story that the photo goes with


@dataclass(frozen=True)
class Dataset:
    root: Path
    train: list[Example]
    dev: list[Example]
    test: list[Example]
    skipped: int  # rows and photos that were named in a warning and left out of a split

    def split(self, name: str) -> list[Example]:
        if name not in SPLIT_NAMES:
            raise CapnetError(f"unknown split {name!r}; the splits are {', '.join(SPLITS)}")
        if not (examples := getattr(self, SPLIT_NAMES[name])):
            filled = " and ".join(split for split in SPLITS if getattr(self, split))
            raise CapnetError(f"{self.root}: the {name} split is empty; there is only {filled}")
        return examples


def load_dataset(
    path: str | os.PathLike[str],
    *,
    image_column: str | None = None,
    caption_column: str | None = None,
) -> Dataset:
    """Read a dataset in any known layout from its top folder, or from its caption file.

    The two columns are needed where their names are unusual. Dots lead into nested fields.
    """
    return read_dataset(path, Columns(image_column, caption_column))


def read_dataset(
    path: str | os.PathLike[str], columns: Columns, fewest_held_out: int = 0
) -> Dataset:
    """A missing split is made only if it would get `fewest_held_out` photos."""
    folder, rows = find_captions(user_path(path), columns)
    has_splits = any(row.split for row in good_rows(rows))
    by_photo, problems = _by_photo(rows, folder)
    warn_of(_in_words([problem for problem, _ in problems]))
    if not by_photo:
        raise CapnetError(f"{path}: none of the photos that the captions name was found")

    splits: dict[str | None, list[Example]] = defaultdict(list)
    for (photo, article), photo_rows in sorted(by_photo.items(), key=_path_order):
        captions = tuple(row.caption for row in photo_rows)
        splits[_split_of(photo_rows)].append(Example(photo, captions, article or None))
    if not splits["train"] and splits[None]:
        splits["train"] = splits.pop(None)
    if splits[None]:
        log.info("%d photo(s) are in no split and are not used", len(splits[None]))

    needed = ["dev"] if has_splits else ["dev", "test"]
    if _held_out_size(len(splits["train"])) < fewest_held_out:
        needed = []
    if held_out := _hold_out(splits, [split for split in needed if not splits[split]]):
        log.warning(
            "%s has no %s split, so a seeded one was made: %s. It is not the official "
            "one, and scores on it are not comparable with published ones",
            path,
            " or ".join(held_out),
            ", ".join(f"{len(splits[split])} {split}" for split in SPLITS),
        )
    # Where there are splits, a bad row outside all of them does not count: it was never used.
    skipped = sum(row is None or bool(row.split) or not has_splits for _, row in problems)
    return Dataset(folder.root, splits["train"], splits["dev"], splits["test"], skipped)


def _in_words(problems: Sequence[BadRow]) -> list[str]:
    """Absent photos share one message, because a partial download lacks thousands."""
    absent = [problem for problem in problems if problem.is_absent_photo]
    others = [str(problem) for problem in problems if not problem.is_absent_photo]
    if len(absent) < 2:
        return [*others, *map(str, absent)]
    return [f"{absent[0]}; nor have {len(absent) - 1:,} more photo(s), which are left out", *others]


def _by_photo(
    rows: list[Row | BadRow], folder: DatasetFolder
) -> tuple[dict[tuple[Path, str], list[Row]], list[tuple[BadRow, Row | None]]]:
    """The rows by photo and article; and each problem, with its row if that could be read."""
    usable: list[Row] = []
    problems: list[tuple[BadRow, Row | None]] = []
    for row in rows:
        if isinstance(row, BadRow):
            problems.append((row, None))
        elif not row.image:
            problems.append((BadRow(row.where, "the caption names no photo"), row))
        elif not any(map(str.isalnum, row.caption)):
            problems.append((BadRow(row.where, f"the caption of {row.image} has no words"), row))
        else:
            usable.append(row)

    by_photo: dict[tuple[Path, str], list[Row]] = defaultdict(list)
    missing: dict[BadRow, Row] = {}
    for row, photo in zip(usable, folder.locate(usable), strict=True):
        if isinstance(photo, BadRow):
            missing.setdefault(photo, row)
        else:
            by_photo[photo, row.article or ""].append(row)
    return by_photo, [*problems, *missing.items()]


def _path_order(item: tuple[tuple[Path, str], list[Row]]) -> tuple[tuple[str, ...], str]:
    (photo, article), _ = item
    return photo.parts, article  # quicker to compare than paths


def _split_of(rows: list[Row]) -> str | None:
    with_split = [row for row in rows if row.split]
    for row in with_split:
        if row.split != with_split[0].split:
            raise CapnetError(
                f"{row.where}: {row.image} is in {row.split} here, but in {with_split[0].split} at "
                f"{with_split[0].place}. All captions of a photo belong in one split"
            )
    return with_split[0].split if with_split else None


def _hold_out(splits: dict[str | None, list[Example]], empty: list[str]) -> list[str]:
    """Move a tenth of the training photos to each empty split, and say which got any.

    The order comes from a hash of the file name, so it is the same on every machine and for
    every training seed, and adding photos moves few of the others. An article's photos stay
    together.
    """
    left = sorted(splits["train"], key=_name_hash)
    size = _held_out_size(len(left))
    filled = []
    for split in empty:
        end = size
        while end < len(left) and left[end].article and left[end].article == left[end - 1].article:
            end += 1
        if end < len(left):
            splits[split], left = sorted(left[:end], key=lambda e: e.photo.parts), left[end:]
            filled.append(split)
    splits["train"] = sorted(left, key=lambda e: e.photo.parts)
    return filled


def _held_out_size(photos: int) -> int:
    return min(_MAX_HELD_OUT, max(photos // 10, 2)) if photos >= 10 else 1


def _name_hash(example: Example) -> bytes:
    name = unicodedata.normalize("NFC", example.article or example.photo.name)
    return hashlib.sha256(name.encode(errors="replace")).digest()


def subset(examples: list[Example], limit: int | None) -> list[Example]:
    """`limit` of `examples`, in their order. Every machine takes the same, and a larger limit
    keeps those of a smaller one."""
    if limit is None:
        return examples
    chosen = set(sorted(range(len(examples)), key=lambda i: _name_hash(examples[i]))[:limit])
    return [example for i, example in enumerate(examples) if i in chosen]


def check_limit(limit: object) -> None:
    if limit is not None and (isinstance(limit, bool) or not isinstance(limit, int) or limit < 1):
        raise CapnetError(f"`limit` is {limit!r}, but should be a number of photos, 1 or more")


def fingerprints(example: Example, digest: str) -> set[int]:
    """One for the file's content, and one for its name and captions, which survive resizing."""
    # Stored models hold these, so the tokens must never change.
    tokens = (tokenize(caption, always_cut_unspaced=False) for caption in example.captions)
    described = [example.photo.stem, min(tokens)]
    return {int(digest[:15], 16), int(content_hash(described)[:15], 16)}


def warn_if_trained_on(
    trained_on: frozenset[int], photos: Sequence[tuple[Example, str]], model: str
) -> None:
    """`photos` are about to be scored, each with its digest."""
    if seen := sum(not trained_on.isdisjoint(fingerprints(*photo)) for photo in photos):
        message = "%d of these %d photos were in the training set of %s, which inflates its scores"
        log.warning(message, seen, len(photos), model)
