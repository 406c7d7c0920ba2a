"""What is known of each photo in the folder."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from capnet.errors import PhotoError, reason
from capnet.photos.descriptions import PhotoDescription
from capnet.photos.find import LEADS_OUT, find_photos, is_inside

_LIKELY = 0.5


class Choice(NamedTuple):
    text: str
    confidence: float


class Step(NamedTuple):
    """One edit, to undo."""

    before: PhotoDescription
    after: PhotoDescription


@dataclass(eq=False, slots=True)
class Entry:
    name: str  # under the folder
    path: Path
    state: tuple[int, int] | None  # the file's size and time; None for what cannot be opened
    unreadable: str = ""  # why
    choices: tuple[Choice, ...] = ()  # the model's, best first
    keywords: dict[str, float] = field(default_factory=dict)  # the model's, with their confidence
    captioned_in: int = 0  # the round of captioning that those come from
    saved: PhotoDescription | None = None  # as last read
    sidecar_problem: str = ""  # why it could not be read
    failed_save: str = ""
    history: list[Step] = field(default_factory=list)
    id: str = field(init=False)  # what requests call it, so that none holds a path

    def __post_init__(self) -> None:
        self.id = hashlib.sha256(os.fsencode(self.name)).hexdigest()[:16]

    @property
    def is_reviewed(self) -> bool:
        return bool(self.saved and self.saved.text and not self.saved.is_capnets)

    @property
    def problem(self) -> str:
        return self.unreadable or self.sidecar_problem or self.failed_save

    @property
    def shown_text(self) -> str:
        if self.saved and self.saved.text:
            return self.saved.text
        return self.choices[0].text if self.choices else ""

    @property
    def shown_keywords(self) -> tuple[str, ...]:
        """Until anything has been saved, the model's first one and those that it is sure of."""
        if self.saved and (self.saved.text or self.saved.keywords):
            return self.saved.keywords
        ranked = enumerate(self.keywords.items())
        return tuple(word for rank, (word, sure) in ranked if rank == 0 or sure >= _LIKELY)


def find_entries(folder: Path) -> list[Entry]:
    """In the order of their names. `folder` is a real path."""
    entries, above = [], len(str(folder / "_")) - 1
    for found in find_photos([folder], confined=True):
        path = Path(found.photo) if isinstance(found, PhotoError) else found
        assert isinstance(path, Path)
        entry = Entry(str(path)[above:], path, None)
        try:
            if isinstance(found, PhotoError):
                entry.unreadable = found.cause
            else:
                status = path.stat()
                entry.state = status.st_size, status.st_mtime_ns
        except OSError as error:
            entry.unreadable = reason(error)
        entries.append(entry)
    return entries


def checked_path(path: Path, folder: Path) -> Path:
    """Asked before each use, because a file can become a link at any time."""
    if not is_inside(path, folder):
        raise PhotoError(str(path), LEADS_OUT)
    return path
