"""Reading one caption file, whichever kind it is, or just the photos of a shard."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from capnet.datasets.columns import Columns, Entries
from capnet.datasets.rows import SPLIT_NAMES, BadRow, NotCaptionsError, Row, RowStream, good_rows
from capnet.datasets.shards import parquet_photos, read_parquet, read_tar, tar_photos
from capnet.datasets.tables import read_table
from capnet.datasets.values import Record, photo_name_in
from capnet.errors import CapnetError, PhotoError
from capnet.photos.find import is_media_name, is_photo_name, walk
from capnet.storage.files import parse_json, read_text

_SHARD_READERS = {".tar": read_tar, ".parquet": read_parquet}
_SHARD_PHOTOS = {".tar": tar_photos, ".parquet": parquet_photos}
# Other files that datasets come in, and what to do with each.
_UNREAD_FILES = {
    (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip", ".7z", ".rar"): "unpack it first",
    (".xlsx", ".xls", ".ods", ".numbers"): "save it as CSV",
    (".arrow",): "save it as Parquet",
}


def read_caption_file(path: Path, columns: Columns | None = None) -> list[Row | BadRow]:
    columns = columns or Columns()
    if advice := advice_on_unread(path):
        raise CapnetError(advice)
    if read_shard := _SHARD_READERS.get(path.suffix.lower()):
        rows = list(read_shard(path, columns))
    else:
        text = read_text(path)
        named_json = path.suffix.lower() in (".json", ".jsonl") and "{" in text
        is_json = named_json or re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', text)
        rows = list((_read_json if is_json else read_table)(text, path, columns))
    if not good_rows(rows):
        raise NotCaptionsError(str(rows[0])) if rows else columns.unclear(path, [])
    return rows


def with_shards_opened(paths: Iterable[Any]) -> Iterator[Any]:
    """`paths`, with each shard, or folder of only shards, replaced by the photos inside."""
    for path in paths:
        shards = _shards(Path(path)) if isinstance(path, str | os.PathLike) else []
        if not shards:
            yield path
        for shard in shards:
            try:
                yield from _SHARD_PHOTOS[shard.suffix.lower()](shard)
            except CapnetError as error:
                yield PhotoError(str(shard), str(error).removeprefix(f"{shard}: "))


def _shards(path: Path) -> list[Path]:
    shards = []
    for file in walk(path) if os.path.isdir(path) else [path]:
        if isinstance(file, PhotoError) or is_media_name(file.name):
            return []
        if file.suffix.lower() in _SHARD_PHOTOS and os.path.isfile(file):
            shards.append(file)
    return shards


def advice_on_unread(path: Path) -> str | None:
    for endings, advice in _UNREAD_FILES.items():
        if path.name.lower().endswith(endings):
            return f"{path}: capnet does not read this kind of file; {advice}"
    return None


def _read_json(text: str, path: Path, columns: Columns) -> RowStream:
    """Records in a list, on lines or by name, and COCO's annotations."""
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    first = lines[0][1].strip()
    starts_with_record = first.startswith("{") and first.endswith("}")
    is_named_as_lines = path.suffix.lower() == ".jsonl" and not first.startswith("[")
    if is_named_as_lines or (starts_with_record and len(lines) > 1):
        entries = [_json_line(line, path, number) for number, line in lines]
        return _first_clear([entries], path, columns)
    content = parse_json(text, path)
    if isinstance(content, dict):
        return _first_clear(_possible_entries(content, columns), path, columns)
    return _first_clear([_numbered(content if isinstance(content, list) else [])], path, columns)


def _first_clear(readings: Iterable[Entries], path: Path, columns: Columns) -> RowStream:
    """From the first of a file's possible `readings` in which the fields are clear."""
    errors: list[CapnetError] = []
    for entries in readings:
        values = [entry for _, entry in entries]
        if fields := columns.find(_records(values)):
            return fields.read(entries, path)
        if values and isinstance(values[0], CapnetError) and not _records(values):
            raise NotCaptionsError(str(values[0]))
        errors.append(columns.unclear(path, _records(values)))
    raise errors[0]


def _json_line(line: str, path: Path, number: int) -> tuple[str, Any]:
    try:
        return f"line {number}", parse_json(line, path, number)
    except CapnetError as error:
        return f"line {number}", error


def _possible_entries(content: Record, columns: Columns) -> Iterator[Entries]:
    """Where the records of a JSON object may be, the likeliest place first."""
    if content and all(map(is_photo_name, content)):
        yield _by_name(content)
        return
    names = (photo_name_in(value) for value in content.values() if not isinstance(value, list))
    is_record = any(is_photo_name(name) for name in names if name)
    lists = {} if is_record else {key: value for key, value in content.items() if _records(value)}
    if replace(columns, image=None).find(_records(lists.get("annotations"))):
        yield _numbered(_with_images(lists["annotations"], lists.get("images")), "annotation")
    if splits := [key for key in lists if key.lower() in SPLIT_NAMES]:
        yield [
            (place, {"split": split, **entry} if isinstance(entry, dict) else entry)
            for split in splits
            for place, entry in _numbered(lists[split], f"{split} entry")
        ]
    for entries in sorted(lists.values(), key=len, reverse=True):
        yield _numbered(entries)
    if content and all(isinstance(value, dict) for value in content.values()):
        yield _by_name(content)
    yield [("line 1", content)]


def _by_name(content: Record) -> Entries:
    """`{"a.jpg": "caption"}`, or kohya's `{"a": {"caption": ...}}`."""
    return [
        (f"entry {name!r}", {"image": name} | (v if isinstance(v, dict) else {"caption": v}))
        for name, v in content.items()
    ]


def _with_images(annotations: list[Any], images: Any) -> Iterator[Any]:
    """COCO's annotations, each with the fields of the image that its `image_id` names."""
    by_id = {str(image.get("id")): image for image in _records(images)}
    for annotation in annotations:
        if isinstance(annotation, dict) and "image_id" in annotation:
            image = by_id.get(str(annotation["image_id"]), {})
            annotation = {"file_name": annotation["image_id"], **image, **annotation}
        yield annotation


def _records(value: Any) -> list[Record]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _numbered(entries: Iterable[Any], label: str = "entry") -> Entries:
    return [(f"{label} {n}", entry) for n, entry in enumerate(entries, 1)]
