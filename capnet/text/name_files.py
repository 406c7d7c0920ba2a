"""A user's list of names: one a line, with an optional description after a tab."""

import csv
import unicodedata
from pathlib import Path
from typing import NamedTuple

from capnet.errors import CapnetError
from capnet.storage.files import MAX_DOCUMENT_BYTES, read_text

MOST_NAMES = 100_000
_LONGEST_NAME = 100  # characters
_LONGEST_LINE = 2000
_MOST_TITLE_ROWS = 3
_HEADERS = (["name"], ["names"], ["name", "description"])


class ListedName(NamedTuple):
    text: str
    description: str = ""


def read_name_list(path: Path) -> list[ListedName]:
    """A file whose name ends in `.csv` may have a comma or a semicolon in the place of the tab."""
    text = read_text(path, MAX_DOCUMENT_BYTES)
    delimiter = max(",;\t", key=text.count) if path.suffix.lower() == ".csv" else "\t"
    names: list[ListedName] = []
    for number, line in enumerate(text.split("\n"), 1):
        where = f"{path}, line {number}"
        if len(line) > _LONGEST_LINE:
            raise CapnetError(
                f"{where}: the line is over the limit of {_LONGEST_LINE:,} characters"
            )
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
        filled = [cell.lower() for cell in cells if cell]
        if filled in _HEADERS and len(names) <= _MOST_TITLE_ROWS:
            names.clear()  # what stands above a header is a title
        elif filled and not line.startswith("# "):
            names.append(
                ListedName(checked_name(cells[0], where), " ".join(" ".join(cells[1:]).split()))
            )
            check_name_count(len(names), where)
    if not names:
        raise CapnetError(f"{path}: the file has no names. Write one a line")
    return names


def checked_name(text: object, where: str) -> str:
    """With single spaces, and accents as they are typed rather than as macOS names a folder."""
    if not isinstance(text, str):
        raise CapnetError(f"{where}: a name is text, not {type(text).__name__}")
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if not any(map(str.isalnum, name)):
        raise CapnetError(f"{where}: the name has no letter or digit")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise CapnetError(f"{where}: the name {name!r} has a character that cannot be written")
    if len(name) > _LONGEST_NAME:
        raise CapnetError(
            f"{where}: the name is over the limit of {_LONGEST_NAME} characters. "
            "A description goes after a tab"
        )
    return name


def check_name_count(count: int, where: str) -> None:
    if count > MOST_NAMES:
        raise CapnetError(f"{where}: the limit is {MOST_NAMES:,} names")
