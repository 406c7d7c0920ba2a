"""Captions kept with each photo: in a file beside it, or in its metadata."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from capnet.datasets.columns import Columns
from capnet.datasets.rows import BadRow, NotCaptionsError, Row, RowStream, good_rows
from capnet.datasets.values import Record
from capnet.errors import CapnetError
from capnet.photos.descriptions import read_description
from capnet.photos.find import is_photo_name
from capnet.storage.files import parse_json

_TEXT_SUFFIXES = (".caption", ".txt")  # where both exist, the .txt usually holds tags
_SUFFIXES = (*_TEXT_SUFFIXES, ".json")

Sidecars = dict[Path, dict[str, Path]]  # for each photo that has any, its files by suffix

log = logging.getLogger(__name__)


def find_sidecars(files: Sequence[Path]) -> Sidecars:
    """`a.jpg.txt` or `a.txt`. The only photo whose name starts with `a.` also gets `a.txt`."""
    texts = {str(file).lower(): file for file in files if file.suffix.lower() in _SUFFIXES}
    photos = [file for file in files if texts and is_photo_name(file.name)]
    photos_by_key = Counter(map(_sample_key, photos))
    sidecars: Sidecars = {}
    for photo in photos:
        stems = [str(photo).lower(), os.path.splitext(photo)[0].lower()]
        if photos_by_key[key := _sample_key(photo)] == 1:
            stems.append(key)
        for suffix in _SUFFIXES:
            if file := next((texts[s + suffix] for s in stems if s + suffix in texts), None):
                sidecars.setdefault(photo, {})[suffix] = file
    return sidecars


def read_sidecars(
    sidecars: Sidecars, read: Callable[[Path], str], columns: Columns, where: Path
) -> RowStream:
    """A photo's text file, or else its JSON. A named caption column is a suffix or a field."""
    named_suffix = f".{columns.caption}".lower()
    if named_suffix in _TEXT_SUFFIXES and any(named_suffix in by for by in sidecars.values()):
        suffixes: Sequence[str] = [named_suffix]
    else:
        suffixes = _TEXT_SUFFIXES if columns.caption is None else []
    json_files = {}
    has_text = False
    for photo, by_suffix in sidecars.items():
        if file := next((by_suffix[suffix] for suffix in suffixes if suffix in by_suffix), None):
            has_text = True
            yield from _text_rows(photo, file, read)
        elif ".json" in by_suffix:
            json_files[photo] = by_suffix[".json"]
    if not has_text:
        yield from _json_rows(json_files, read, columns, where)
        return
    with suppress(NotCaptionsError):  # beside text files, JSON often holds only metadata
        rows = _json_rows(json_files, read, columns, where)
        yield from (row for row in rows if isinstance(row, Row) and row.caption)


def _sample_key(photo: Path) -> str:
    return os.path.join(os.path.dirname(photo), photo.name.partition(".")[0]).lower()


def _text_rows(photo: Path, file: Path, read: Callable[[Path], str]) -> RowStream:
    """One caption a line."""
    try:
        lines = [(n, line) for n, line in enumerate(read(file).split("\n"), 1) if line.strip()]
    except CapnetError as error:
        yield BadRow.from_error(str(file), error)
        return
    for number, line in lines or [(1, "")]:
        yield Row(photo.name, line.strip(), file, f"line {number}", photo=photo)


def _json_rows(
    files: dict[Path, Path], read: Callable[[Path], str], columns: Columns, where: Path
) -> RowStream:
    records: dict[Path, Record] = {}
    bad_rows = []
    for photo, file in files.items():
        try:
            content = parse_json(read(file), file)
            records[photo] = content if isinstance(content, dict) else {}
        except CapnetError as error:
            place, _, cause = str(error).removeprefix(str(file)).partition(": ")
            bad_rows.append(BadRow(f"{file}{place}", cause))
    if bad_rows and not records:
        raise NotCaptionsError(str(bad_rows[0]))
    # WebDataset's users know a field as `json.caption`.
    caption = columns.caption and columns.caption.removeprefix("json.")
    columns = replace(columns, image=None, caption=caption, needs_image=False)
    if (fields := columns.find(list(records.values()))) is None:
        raise columns.unclear(next(iter(files.values()), where), list(records.values()))
    yield from bad_rows
    for photo, record in records.items():
        yield from fields.rows(record, files[photo], "line 1", photo)


def read_descriptions(photos: Sequence[Path]) -> list[Row | BadRow]:
    """capnet's own texts are left out unless edited: they would teach it its own faults."""
    rows: list[Row | BadRow] = []
    unedited = 0
    for photo in photos:
        try:
            description = read_description(photo)
            if description.is_capnets:
                unedited += 1
            elif description.text:
                text = " ".join(description.text.split())
                rows.append(Row(photo.name, text, photo, "its description", photo=photo))
        except CapnetError as error:
            rows.append(BadRow.from_error(str(photo), error))
    if described := len(good_rows(rows)):
        log.info("%d photo(s) have a description that a person wrote or corrected", described)
    if unedited:
        log.info("%d description(s) are capnet's own and unedited, and are not used", unedited)
    return rows
