"""The pictures in the data folder, each with its kind and its split."""

from __future__ import annotations

import csv
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from capnet.datasets import load_dataset
from capnet.errors import CapnetError

SPLITS = ("train", "dev", "test")

_PACS_CLASSES = {"train": ("dog", "guitar"), "dev": ("giraffe",), "test": ("elephant",)}
# The kind, and how many pictures of each class are taken for train, dev and test.
_PACS_STYLES = {
    "art_painting": ("painting", (65, 50, 40)),
    "cartoon": ("drawing", (30, 25, 20)),
    "sketch": ("drawing", (12, 10, 20)),
    "photo": ("photo", (25, 10, 0)),
}
_CHART_FOLDERS = {"train": ("Train", 12), "dev": ("Val", 4), "test": ("Test", 8)}
_CHART_TYPES = {
    "Dot Line": "",
    "Horizontal Bar": "a bar chart",
    "Line": "a line chart",
    "Pie": "a pie chart",
    "Vertical Bar": "a bar chart",
}


@dataclass(frozen=True)
class Picture:
    path: Path
    source: str
    split: str
    kind: str
    opening: str = ""  # where the exact wording is known


def real_pictures(data: Path) -> Iterator[Picture]:
    """Screenshots, scans, charts, and the four styles of PACS."""
    raw = data / "raw"
    yield from _screenshots(raw / "screenshot")
    for path, split in _split(raw / "document", train=25, dev=10, test=40):
        yield Picture(path, "receipts", split, "document", "a scanned document showing a receipt")
    for split, (folder, count) in _CHART_FOLDERS.items():
        for name, opening in _CHART_TYPES.items():
            for path in _shuffled(raw / "charts" / folder / name)[:count]:
                yield Picture(path, "charts", split, "chart", opening)
    for style, (kind, counts) in _PACS_STYLES.items():
        for split, count in zip(SPLITS, counts, strict=True):
            for name in _PACS_CLASSES[split]:
                for path in _shuffled(raw / style / name)[:count]:
                    yield Picture(path, f"pacs {style}", split, kind)


def labelled_pictures(data: Path) -> Iterator[Picture]:
    """The Caltech-101 pictures in `caltech.tsv`, whose kinds are model-labelled."""
    for row in _table("caltech.tsv"):
        source = "caltech photos" if row["kind"] == "photo" else "caltech others"
        yield Picture(data / "caltech" / row["image"], source, row["split"], row["kind"])


def photos(data: Path) -> Iterator[Picture]:
    """COCO, Flickr8k and `things`, less a few training pictures that are model-labelled art."""
    not_photos = {row["image"] for row in _table("not-photos.tsv")}
    for source, path in [("coco", data / "coco" / "captions.tsv"), ("flickr8k", data / "flickr8k")]:
        dataset = load_dataset(path)
        for split in SPLITS:
            for example in dataset.split(split):
                if example.photo.name not in not_photos:
                    yield Picture(example.photo, source, split, "photo")
    for split in ("dev", "test"):
        for path in sorted((data / "things" / split).glob("*/*")):
            yield Picture(path, "things", split, "photo")


def _screenshots(folder: Path) -> Iterator[Picture]:
    """`screenshots.tsv` has model-labelled openings for the training ones that are not general.

    "unknown" marks one that several openings suit, and "unusable" a failed capture.
    """
    openings = {row["image"]: row["opening"] for row in _table("screenshots.tsv")}
    for path, split in _split(folder, train=190, dev=60, test=40):
        opening = openings.get(path.name, "a screenshot")
        if split != "train" or opening == "unknown":
            yield Picture(path, "screenshots", split, "screenshot")
        elif opening != "unusable":
            yield Picture(path, "screenshots", split, "screenshot", opening)


def _table(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def _split(folder: Path, train: int, dev: int, test: int) -> Iterable[tuple[Path, str]]:
    splits = ["test"] * test + ["dev"] * dev + ["train"] * train
    return zip(_shuffled(folder), splits, strict=False)


def _shuffled(folder: Path) -> list[Path]:
    """In an order that only the files' names decide, without empty files or copies."""
    if not folder.is_dir():
        raise CapnetError(f"{folder}: no such folder; docs/open-vocabulary.md gives the layout")
    paths = sorted(folder.iterdir(), key=lambda path: hashlib.sha256(path.name.encode()).digest())
    by_content: dict[bytes, Path] = {}
    for path in paths:
        if content := path.read_bytes():
            by_content.setdefault(hashlib.sha256(content).digest(), path)
    return list(by_content.values())
