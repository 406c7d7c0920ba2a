"""Reading one caption file, whichever kind it is, or just the photos of a shard."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from capnet.datasets.beside_photos import read_tar, tar_files
from capnet.datasets.columns import Columns
from capnet.datasets.json_files import read_json
from capnet.datasets.parquet import parquet_photos, read_parquet
from capnet.datasets.rows import BadRow, NotCaptionsError, Row
from capnet.datasets.tables import read_table
from capnet.errors import CapnetError, PhotoError
from capnet.photos.find import is_media_name, is_photo_name, walk
from capnet.storage.files import read_text

_SHARD_READERS = {".tar": read_tar, ".parquet": read_parquet}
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
        rows = list((read_json if is_json else read_table)(text, path, columns))
    if not any(isinstance(row, Row) for row in rows):
        raise NotCaptionsError(str(rows[0])) if rows else columns.unclear(path, [])
    return rows


def with_shards_opened(paths: Iterable[Any]) -> Iterator[Any]:
    """`paths`, with the photos inside in the place of a shard, or of a folder of shards."""
    for path in paths:
        shards = _shards(Path(path)) if isinstance(path, str | os.PathLike) else []
        if not shards:
            yield path
        for shard in shards:
            try:
                yield from _photos_in(shard)
            except CapnetError as error:
                yield PhotoError(str(shard), str(error).removeprefix(f"{shard}: "))


def _shards(path: Path) -> list[Path]:
    shards = []
    for file in walk(path) if os.path.isdir(path) else [path]:
        if isinstance(file, PhotoError) or is_media_name(file.name):
            return []
        if file.suffix.lower() in _SHARD_READERS and os.path.isfile(file):
            shards.append(file)
    return shards


def _photos_in(shard: Path) -> Iterator[Path]:
    if shard.suffix.lower() == ".parquet":
        yield from parquet_photos(shard)
        return
    files, damage = tar_files(shard)
    yield from (file for file in files if is_photo_name(file.name))
    if damage:
        raise CapnetError(damage.cause)


def advice_on_unread(path: Path) -> str | None:
    for endings, advice in _UNREAD_FILES.items():
        if path.name.lower().endswith(endings):
            return f"{path}: capnet does not read this kind of file; {advice}"
    return None
