"""What every reader of caption files gives: one row for each caption, with its place."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from capnet.errors import CapnetError
from capnet.text.tokens import MAX_CAPTION_WORDS, check_length, without_markers

log = logging.getLogger(__name__)

_MAX_WARNINGS = 20
SPLITS = ("train", "dev", "test")
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}


class NotCaptionsError(CapnetError):
    """The file is something else, as opposed to a caption file with a fault in it."""


@dataclass(frozen=True, slots=True)
class Row:
    image: str
    caption: str
    file: Path
    place: str  # "line 3", or "entry 3" in a JSON list
    split: str | None = None
    image_id: str | None = None  # the number by which COCO result files name the image
    article: str | None = None  # the story that the photo goes with
    photo: Path | None = None  # known without a search: it is inside `file`, or named like it
    digest: bytes | None = None  # of the name and content of a photo in a Parquet file

    def __post_init__(self) -> None:
        object.__setattr__(self, "caption", without_markers(self.caption))
        check_length(self.caption, MAX_CAPTION_WORDS, f"{self.where}: the caption")

    @property
    def where(self) -> str:
        return f"{self.file}, {self.place}"


@dataclass(frozen=True)
class BadRow:
    where: str
    cause: str
    is_absent_photo: bool = False

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}"

    @classmethod
    def from_error(cls, where: str, error: CapnetError) -> Self:
        return cls(where, str(error).removeprefix(f"{where}: "))


RowStream = Iterator[Row | BadRow]


def good_rows(rows: Iterable[Row | BadRow]) -> list[Row]:
    return [row for row in rows if isinstance(row, Row)]


def warn_of(problems: Sequence[str]) -> None:
    for problem in problems[:_MAX_WARNINGS]:
        log.warning("%s", problem)
    if len(problems) > _MAX_WARNINGS:
        log.warning("and %d more like these", len(problems) - _MAX_WARNINGS)
