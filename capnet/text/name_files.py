"""A user's list of names: one a line, with an optional description after a tab."""

import csv
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from capnet.errors import CapnetError
from capnet.storage.files import MAX_DOCUMENT_BYTES, read_text

MOST_NAMES = 100_000
_LONGEST_NAME = 100  # characters
_LONGEST_LINE = 2000
_MOST_TITLE_ROWS = 5
# Headers, without spaces and underscores, each in order of preference.
_NAME_COLUMNS = (
    "name commonname englishname displayname productname classname categoryname labelname label "
    "species class category title product item".split()
)
_DESCRIPTION_COLUMNS = "description desc definition caption".split()


class ListedName(NamedTuple):
    text: str
    description: str = ""


def read_name_list(path: Path) -> list[ListedName]:
    """A table is read by its header. Without one, a name comes first and then its description."""
    rows = _rows(path)
    start, name_column, description = _header(rows)
    names: list[ListedName] = []
    for where, cells in rows[start:]:
        if start and cells == rows[start - 1][1]:  # files joined end to end
            continue
        name = checked_name("".join(cells[name_column : name_column + 1]), where)
        names.append(ListedName(name, " ".join(" ".join(cells[description]).split())))
        check_name_count(len(names), where)
    if not names:
        raise CapnetError(f"{path}: the file has no names. Write one a line")
    return names


def _rows(path: Path) -> list[tuple[str, list[str]]]:
    """The file and line, and the cells, of each row that is not empty."""
    lines = f"{read_text(path, MAX_DOCUMENT_BYTES)}\n".split("\n")
    for number, line in enumerate(lines, 1):
        if len(line) > _LONGEST_LINE:
            limit = f"the limit of {_LONGEST_LINE:,} characters"
            raise CapnetError(f"{path}, line {number}: the line is over {limit}")
    lines = ["" if re.match(r'"?(# |sep=.\W*$)', line) else line for line in lines]
    delimiter = "\t"
    if path.suffix.lower() == ".csv":  # the delimiter that most lines have, outside quotation marks
        bare = [re.sub(r'"[^"]*"', "", line) for line in lines]
        delimiter = max("\t;|,", key=lambda mark: sum(mark in line for line in bare))
    reader = csv.reader([f"{line}\n" for line in lines], delimiter=delimiter, skipinitialspace=True)
    rows, number = [], 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                rows.append((f"{path}, line {number}", cells))
            if reader.line_num == len(lines) > number:
                raise csv.Error("a quotation mark is not closed")
            number = reader.line_num + 1
    except csv.Error as error:
        raise CapnetError(f"{path}, line {number}: {error}") from error
    return rows


def _header(rows: list[tuple[str, list[str]]]) -> tuple[int, int, slice]:
    """The first row of names, the column of the name, and those of the description."""
    for start, (_, cells) in enumerate(rows[: _MOST_TITLE_ROWS + 1], 1):
        plain = [re.sub(r"[\W_]|(?<=name)s$", "", cell.lower()) for cell in cells]
        # "Label" alone on a line may be a name itself, as "Name" hardly is.
        for name in _NAME_COLUMNS if _filled(cells) > 1 or start == 1 else _NAME_COLUMNS[:1]:
            if name in plain and not any(len(cell.split()) > 3 for cell in cells):
                at = next((plain.index(d) for d in _DESCRIPTION_COLUMNS if d in plain), len(cells))
                return start, plain.index(name), slice(at, at + 1 if at < len(cells) else at)
    tables = [(where, cells) for where, cells in rows if _filled(cells) > 1]
    numbered = sum(bool(re.fullmatch(r"[a-zA-Z]?[\d.-]*", cells[0])) for _, cells in tables)
    if tables and (numbered >= len(rows) / 2 or _filled(tables[0][1]) > 2):
        raise CapnetError(
            f"{tables[0][0]}: it is not clear which column holds the names. Add a header that "
            "calls it `name`"
        )
    return 0, 0, slice(1, None)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def checked_name(text: object, where: str) -> str:
    """With single spaces, and in NFC: macOS decomposes the accents in the name of a folder."""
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
