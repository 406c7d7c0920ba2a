"""What is known of each photo in the folder. An entry stands for one content of one file."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from capnet.errors import CapnetError, PhotoError, reason
from capnet.photos.descriptions import PhotoDescription
from capnet.photos.find import LEADS_OUT, find_photos, is_inside
from capnet.photos.load import read_photo_bytes

_LIKELY = 0.5  # a keyword with this confidence is shown without being asked for


class ConflictError(CapnetError):
    """What is on disk is not what the person saw."""


class Choice(NamedTuple):
    text: str
    confidence: float


class FileState(NamedTuple):
    """It changes whenever the file's content may have."""

    inode: int
    size: int
    modified: int
    changed: int


@dataclass(eq=False, slots=True)
class Entry:
    name: str  # under the folder
    path: Path
    state: FileState | None  # None for what cannot be opened
    unreadable: str = ""  # the cause, if the photo cannot be opened or decoded
    digest: str = ""  # of its content, once the page has asked for it
    choices: tuple[Choice, ...] = ()  # the model's, best first
    keywords: dict[str, float] = field(default_factory=dict)  # the model's, with their confidence
    captioned_in: int = 0  # the round of captioning that those come from
    saved: PhotoDescription | None = None  # as last read
    sidecar_problem: str = ""  # why it could not be read
    left_behind: PhotoDescription | None = None  # by a photo that had this name before
    id: str = field(init=False)  # what requests call it, so that none holds a path

    def __post_init__(self) -> None:
        self.id = hashlib.sha256(os.fsencode(self.name)).hexdigest()[:16]

    @classmethod
    def of(cls, name: str, path: Path) -> "Entry":
        try:
            status = path.stat()
        except OSError as error:
            return cls(name, path, None, reason(error))
        times = status.st_mtime_ns, status.st_ctime_ns
        return cls(name, path, FileState(status.st_ino, status.st_size, *times))

    def content(self, folder: Path, seen: str) -> bytes:
        """The file's bytes, if their digest is still `seen`."""
        if not self.path.is_file():
            raise CapnetError(f"{self.name}: the photo is no longer there")
        content = read_photo_bytes(checked_path(self.path, folder))
        if digest_of(content) != seen:
            raise ConflictError(f"{self.name}: it is no longer the picture that was shown")
        return content

    @property
    def is_reviewed(self) -> bool:
        saved = self.saved
        if saved is None or saved == self.left_behind:
            return False
        return saved.is_cleared or bool(saved.text and not saved.is_capnets)

    @property
    def problem(self) -> str:
        if self.left_behind and self.saved == self.left_behind:
            return "its saved caption was written for another photo, which had this name before"
        return self.unreadable or self.sidecar_problem

    @property
    def shown_text(self) -> str:
        if self.saved and (self.saved.text or self.saved.is_cleared):
            return self.saved.text
        return self.choices[0].text if self.choices else ""

    @property
    def confidence(self) -> float | None:
        """Of the shown text, which may have been saved in sentence case or in a template."""
        text = self.shown_text.casefold()
        held = (c for c in self.choices if c.text.casefold().removesuffix(".") in text)
        best = max(held, key=lambda choice: len(choice.text), default=None)
        return best.confidence if best else None

    @property
    def shown_keywords(self) -> tuple[str, ...]:
        """Until anything has been saved, the model's first one and those that it is sure of."""
        if self.saved and self.saved != PhotoDescription():
            return self.saved.keywords
        ranked = enumerate(self.keywords.items())
        return tuple(word for rank, (word, sure) in ranked if rank == 0 or sure >= _LIKELY)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def find_entries(folder: Path) -> list[Entry]:
    """In the order of their names. `folder` is a real path."""
    entries, above = [], len(str(folder / "_")) - 1
    for found in find_photos([folder], confined=True):
        if isinstance(found, PhotoError):
            entries.append(Entry(found.photo[above:], Path(found.photo), None, found.cause))
        else:
            assert isinstance(found, Path)
            entries.append(Entry.of(str(found)[above:], found))
    return entries


def checked_path(path: Path, folder: Path) -> Path:
    """Asked before each use, because a file can become a link at any time."""
    if not is_inside(path, folder):
        raise PhotoError(str(path), LEADS_OUT)
    return path
