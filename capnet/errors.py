"""The failures that a user can cause and mend. Anything else that is raised is a bug."""

import difflib
import importlib
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


class CapnetError(Exception):
    """A problem with the input or the setup. The message is written for the user."""


class PhotoError(CapnetError):
    """One photo cannot be read. The other photos of a batch are unaffected."""

    def __init__(self, photo: str, cause: str) -> None:
        super().__init__(photo, cause)
        self.photo = photo
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.photo}: {self.cause}"


class NewerFormatError(CapnetError):
    """A later capnet stored this, so it must be neither read nor replaced."""


def raising(results: Iterable[T | PhotoError]) -> Iterator[T]:
    """For a job that cannot do without any of its photos."""
    for result in results:
        if isinstance(result, PhotoError):
            raise result
        yield result


def optional(module: str, extra: str) -> Any:
    """Import a library that comes with one of capnet's extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise CapnetError(
            f'this needs {module} ({reason(error)}). Run: pip install "capnet[{extra}]"'
        ) from error


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that `word` was most likely meant to be."""
    return difflib.get_close_matches(word, list(choices), n=1, cutoff=0)[0]


def reason(error: BaseException) -> str:
    """One line on why a library or the system failed, without errno or a repeated path."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text.strip().splitlines()[0]
