"""Undo. A step keeps the bytes of the files that it changed, and puts them back."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from capnet.errors import CapnetError
from capnet.storage.files import read_bytes
from capnet.storage.writing import delete, write_bytes

Files = dict[Path, bytes | None]  # None for one that is not there


class ConflictError(CapnetError):
    """What is on disk is not what the person saw."""


class Step(NamedTuple):
    photo: str  # its id; empty for a change to the taught names
    digest: str  # of the photo's content
    before: Files
    after: Files


class History:
    def __init__(self) -> None:
        self.steps: list[Step] = []

    @contextmanager
    def recording(self, paths: Sequence[Path], photo: str = "", digest: str = "") -> Iterator[None]:
        """If the change fails half way, the files are put back at once."""
        before = _read(paths)
        try:
            yield
        except CapnetError:
            _restore(before)
            raise
        if (after := _read(paths)) != before:
            self.steps.append(Step(photo, digest, before, after))

    def undo(self, step: Step) -> None:
        if _read(list(step.after)) != step.after:
            self.forget(step.photo)
            raise ConflictError("another program has changed this since")
        _restore(step.before)
        del self.steps[max(i for i, other in enumerate(self.steps) if other is step)]

    def forget(self, photo: str) -> None:
        self.steps = [step for step in self.steps if step.photo != photo]


def _read(paths: Sequence[Path]) -> Files:
    return {path: read_bytes(path) if os.path.isfile(path) else None for path in paths}


def _restore(files: Files) -> None:
    for path, content in _read(list(files)).items():
        if (wanted := files[path]) != content:
            delete(path) if wanted is None else write_bytes(path, wanted)
