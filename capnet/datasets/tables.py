"""Caption files with one photo a row, such as CSV and TSV.

Most have a header. Without one, each line is a photo's name and its caption, as in Flickr's token
file and capnet's own text output.
"""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median

from capnet.datasets.cells import (
    PHOTO_END,
    NumberedCells,
    cell_text,
    is_one_sentence,
    split_rows,
    trimmed,
    unquoted,
)
from capnet.datasets.columns import SAMPLED_RECORDS, Columns, Entries, Fields
from capnet.datasets.rows import BadRow, NotCaptionsError, RowStream
from capnet.datasets.values import Record
from capnet.errors import CapnetError
from capnet.photos.find import is_photo_name

log = logging.getLogger(__name__)

_DELIMITERS = "\t,;|"
_MAX_TITLE_LINES = 50
_MAX_HEADER_LENGTH = 50_000
_MAX_NAME_WORDS = 6
_MIN_SENTENCE_WORDS = 4
_MAX_NAME_LENGTH = 2000
_STARTS_WITH_PHOTO = re.compile(rf'[^\t]*?{PHOTO_END}"? *([\t,;|]| (?=\S))')
_ENDS_WITH_PHOTO = re.compile(rf'{PHOTO_END}"?\s*$')


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    cells: list[str]

    @cached_property
    def names(self) -> list[str]:
        """Without trailing blanks. A repeated name gets a number: `caption`, `caption 2`."""
        seen: Counter[str] = Counter()
        names = []
        for name in map(cell_text, trimmed(self.cells)):
            seen[name] += 1
            names.append(f"{name} {seen[name]}" if name and seen[name] > 1 else name)
        return names

    @property
    def reads_as_title(self) -> bool:
        return is_one_sentence(trimmed(self.cells), self.delimiter)

    def rows_below(self, lines: list[str], count: int) -> Iterator[NumberedCells]:
        text = "\n".join(lines[self.line : self.line + count])
        return split_rows(text, self.delimiter, self.line + 1)

    def record(self, cells: list[str]) -> Record:
        cells = cells + [""] * (len(self.names) - len(cells))
        return {name: cell_text(cell) for name, cell in zip(self.names, cells, strict=False)}


def read_table(text: str, path: Path, columns: Columns) -> RowStream:
    lines = text.split("\n")
    first_row, delimiter = _first_photo_row(lines)
    headers = list(_possible_headers(lines[:first_row]))
    for header in headers:
        if not columns.has_text_among(header.names):
            continue
        sample = [header.record(cells) for _, cells in header.rows_below(lines, SAMPLED_RECORDS)]
        if fields := columns.find(sample or [header.record([])]):
            return fields.read(_entries_below(header, lines, fields), path)

    header_optional = not (columns.any_named or columns.stories)
    if header_optional and delimiter:
        rows = _split_headerless(lines, first_row, delimiter)
        above = [header for header in headers if header.delimiter == delimiter]
        if above and _heads_unclear_columns(above[-1], rows, path):
            raise columns.unclear(path, [above[-1].record([])])
        return _read_headerless(rows, delimiter, path)
    filled = [line for line in lines if header_optional and line.strip()]
    if filled and all("\t" in line for line in filled):  # ids in place of file names
        return _read_headerless(_split_headerless(lines, 0, "\t"), "\t", path)
    if filled and all(map(_delimiter_after_photo, filled)):
        return _read_headerless(_split_headerless(lines, 0, " "), " ", path)

    if header_guess := _likeliest_header(headers):
        raise columns.unclear(path, [header_guess.record([])])
    if columns.any_named:
        raise columns.unclear(path, [])
    if columns.stories:
        raise NotCaptionsError(f"{path}: no stories found. A table needs a header: `image,text`")
    raise NotCaptionsError(
        f"{path}: no captions found. A table needs a header such as `image,caption`, or lines of "
        "`name<TAB>caption`"
    )


def _first_photo_row(lines: list[str]) -> tuple[int, str | None]:
    """The index of the first line that starts with a photo's name, and the mark after the name."""
    for index, line in enumerate(lines[:_MAX_TITLE_LINES]):
        if (delimiter := _delimiter_after_photo(line)) not in (None, " "):
            return index, delimiter
    return _MAX_TITLE_LINES, None


def _possible_headers(lines: list[str]) -> Iterator[_Header]:
    for number, line in enumerate(lines, 1):
        if len(line) > _MAX_HEADER_LENGTH:
            continue
        for delimiter in [delimiter for delimiter in _DELIMITERS if delimiter in line] or ["\t"]:
            for _, cells in split_rows(line, delimiter):
                if not any(is_photo_name(cell_text(cell)) for cell in cells):
                    yield _Header(number, delimiter, cells)


def _likeliest_header(headers: list[_Header]) -> _Header | None:
    """The line whose names an error lists."""
    possible = [
        header
        for header in headers
        if len(header.names) > 1 and all(len(n.split()) <= _MAX_NAME_WORDS for n in header.names)
    ]
    return max(possible, key=lambda h: (not h.reads_as_title, len(h.names)), default=None)


def _heads_unclear_columns(header: _Header, rows: list[NumberedCells], path: Path) -> bool:
    """Whether this line of unknown names is a header whose columns the user has to name."""
    second_cells = [cells[1] for _, cells in rows[:SAMPLED_RECORDS] if len(cells) > 1] or [""]
    if len(header.names) < 2 or (header.reads_as_title and not second_cells[0].startswith(" ")):
        return False
    words = median(len(cell.split()) for cell in second_cells)
    if len(header.names) > 2 or words < _MIN_SENTENCE_WORDS:
        return True
    log.info("%s: reading the column %r as the caption", path, header.names[1])
    return False


def _entries_below(header: _Header, lines: list[str], fields: Fields) -> Entries:
    for number, cells in header.rows_below(lines, len(lines)):
        if cells == header.cells:  # files joined end to end
            continue
        if (fitted := _fit(cells, header, fields)) is None:
            cause = f"{len(trimmed(cells))} column(s), but the header has {len(header.names)}"
            yield f"line {number}", CapnetError(cause)
        else:
            yield f"line {number}", header.record(fitted)


def _fit(cells: list[str], header: _Header, fields: Fields) -> list[str] | None:
    """The row's cells, one for each column, or None if they cannot be matched to the columns."""
    width = len(header.names)
    if len(cells) == width:
        return cells
    text_is_last = header.names[-1] in (fields.captions or [fields.article])
    if len(cells) > width:
        last = trimmed(cells[width - 1 :])
        if text_is_last and is_one_sentence(last, header.delimiter):
            return [*cells[: width - 1], header.delimiter.join(last)]
        # A spreadsheet writes an empty name above a column that has none.
        return cells[:width] if len(trimmed(cells)) <= len(header.cells) else None
    one_short = text_is_last and width > 2 and len(cells) == width - 1
    if one_short and (merged := re.fullmatch(r"\s*(\d+)\s+(\S.*)", cells[-1])):
        return [*cells[:-1], *merged.groups()]  # Flickr30k has a row "name| 4   A dog runs"
    absent = header.names[len(cells) :]
    return None if any(name in absent for name in (fields.image, *fields.captions[:1])) else cells


def _delimiter_after_photo(line: str) -> str | None:
    """None if the line does not start with a photo's name."""
    match = _STARTS_WITH_PHOTO.match(line, endpos=_MAX_NAME_LENGTH)
    return match[1] if match else None


def _split_headerless(lines: list[str], start: int, delimiter: str) -> list[NumberedCells]:
    if delimiter == " ":
        lines, delimiter = [_tab_after_photo(line) for line in lines], "\t"
    text = "\n".join(lines[start:])
    # capnet's own output does not escape quotation marks, and has a tab in every line.
    rows = split_rows(text, delimiter, start + 1, delimiter_starts_row=delimiter == "\t")
    return [(number, _without_additions(cells)) for number, cells in rows]


def _read_headerless(rows: list[NumberedCells], delimiter: str, path: Path) -> RowStream:
    fields = Fields("image", ("caption",))
    # Flickr30k's middle column numbers the captions of a photo.
    is_numbered = sum(len(c) > 2 and c[1].strip().isdecimal() for _, c in rows) > len(rows) / 2
    first = 2 if is_numbered else 1
    texts = [trimmed(cells[first:] or cells[1:]) for _, cells in rows]
    filled = [text for text in texts if text]
    if filled and not any(_has_words(cell) for text in filled for cell in text):
        raise NotCaptionsError(
            f"{path}: numbers or file names follow its first column, not captions. If the photo "
            "does not come first, add a header that names `image` and `caption`"
        )
    if filled and _are_columns(filled, delimiter):
        number, cells = rows[0]
        raise NotCaptionsError(
            f"{path}, line {number}: several columns could be the caption: "
            f"{', '.join(repr(cell_text(cell)[:40]) for cell in cells[:10])}. Give the file a "
            "header, and name two of its columns with `image_column` and `caption_column`"
        )
    for (number, cells), text in zip(rows, texts, strict=True):
        if len(cells) < 2:
            yield BadRow(f"{path}, line {number}", f"no {delimiter!r} between name and caption")
        elif not is_one_sentence(text, delimiter):
            yield BadRow(f"{path}, line {number}", "several columns could be the caption")
        else:
            record = {"image": _name(cells[0]), "caption": cell_text(delimiter.join(text))}
            yield from fields.rows(record, path, f"line {number}")


def _tab_after_photo(line: str) -> str:
    match = _STARTS_WITH_PHOTO.match(line)
    return f"{line[: match.start(1)]}\t{line[match.end() :]}" if match else line


def _name(cell: str) -> str:
    if cell.startswith('"'):
        with suppress(ValueError):  # capnet writes a name with a tab or line break as JSON
            return str(json.loads(cell))
    return cell_text(cell)


def _without_additions(cells: list[str]) -> list[str]:
    """Drop the cells that `capnet caption` adds after a caption. A withheld caption is empty."""
    name, *rest = cells
    rest = trimmed(rest) or rest[:1]
    for addition in ("keywords:.*", "doubtful"):
        if len(rest) > 1 and re.fullmatch(addition, unquoted(rest[-1]).rstrip(), re.IGNORECASE):
            rest.pop()
    return [name, *rest]


def _are_columns(texts: list[list[str]], delimiter: str) -> bool:
    """Whether what follows the names is columns, and not captions with commas in them."""
    if not any(is_one_sentence(text, delimiter) for text in texts):
        return True
    # Where a space follows every delimiter, columns show only by their constant number.
    widths = {len(text) for text in texts}
    is_spaced = all(text[0].startswith(" ") for text in texts)
    return is_spaced and len(texts) > 1 and len(widths) == 1 and min(widths) > 1


def _has_words(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not _ENDS_WITH_PHOTO.search(cell)
