"""Captions that have no photo."""

from pathlib import Path

from capnet.datasets.cells import unquoted
from capnet.datasets.columns import Columns
from capnet.datasets.files import read_caption_file
from capnet.datasets.rows import BadRow, NotCaptionsError, Row, warn_of
from capnet.errors import CapnetError
from capnet.photos.packed import SHARD_SUFFIXES
from capnet.storage.files import read_text


def read_texts(
    path: Path, image_column: str | None = None, caption_column: str | None = None
) -> tuple[list[tuple[str, ...]], int]:
    """The training captions, grouped by photo, and how many rows were skipped with a warning.

    The file is any caption file, whose ids say which captions go together, or has one caption a
    line: a `.txt` file, or a table with only a `caption` column.
    """
    columns = Columns(image_column, caption_column, needs_image=caption_column is None)
    try:
        rows = read_caption_file(path, columns)
    except NotCaptionsError:
        if columns.any_named or path.suffix.lower() in SHARD_SUFFIXES:
            raise
        lines = read_text(path).split("\n")
        if has_header := lines[0].strip(' "').lower() in ("caption", "captions", "text"):
            lines = ["", *map(unquoted, lines[1:])]
        if not (has_header or ".txt" in map(str.lower, path.suffixes)):
            raise
        numbered = enumerate(map(str.strip, lines), 1)
        rows = [Row("", line, path, f"line {number}") for number, line in numbered if line]
    groups: dict[str, list[str]] = {}
    problems = []
    for row in rows:
        if isinstance(row, BadRow):
            problems.append(str(row))
        elif not any(map(str.isalnum, row.caption)):
            problems.append(f"{row.where}: the caption has no words")
        elif row.split in (None, "train"):
            groups.setdefault(row.image or row.place, []).append(row.caption)
    warn_of(problems)
    if not groups:
        raise CapnetError(f"{path}: no training captions found")
    return [tuple(captions) for captions in groups.values()], len(problems)
