"""Tar shards, and Parquet files, which hold their photos or name them as tables do."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from capnet.datasets.beside_photos import find_sidecars, read_sidecars
from capnet.datasets.columns import SAMPLED_RECORDS, Columns, without_discarded
from capnet.datasets.rows import BadRow, Row, RowStream
from capnet.datasets.values import Record, field_value, photo_name_in
from capnet.errors import CapnetError, reason
from capnet.photos.find import is_photo_name
from capnet.photos.load import is_photo_content
from capnet.photos.packed import cell_bytes, cell_path, open_parquet, read_packed, tar_index
from capnet.storage.files import decode_text

_BATCH_ROWS = 32


def read_tar(shard: Path, columns: Columns) -> RowStream:
    """A named image column is the ending of the photos' names, as in `jpg` or `left.png`."""

    def read(file: Path) -> str:
        text, _ = decode_text(read_packed(shard, file), file)
        return text.replace("\r\n", "\n").replace("\r", "\n")

    files, damage = tar_files(shard)
    if damage:
        yield damage
    if columns.image is not None:
        ending = f".{columns.image}".lower()
        files = [f for f in files if f.name.lower().endswith(ending) or not is_photo_name(f.name)]
    if sidecars := find_sidecars(files):
        yield from read_sidecars(sidecars, read, columns, shard)
    elif not damage:
        endings = dict.fromkeys(file.name.partition(".")[2] for file in tar_files(shard)[0])
        raise columns.unclear(shard, [endings])


def tar_files(shard: Path) -> tuple[list[Path], BadRow | None]:
    """The members that are not hidden, and any damage that cuts the list short."""
    try:
        index = tar_index(shard)
    except OSError as error:
        return [], BadRow(str(shard), f"cannot read: {reason(error)}")
    files = [shard / name for name in index.members if name and "/." not in f"/{name}"]
    return files, BadRow(str(shard), index.damage) if index.damage else None


def tar_photos(shard: Path) -> Iterator[Path]:
    files, damage = tar_files(shard)
    yield from (file for file in files if is_photo_name(file.name))
    if damage:
        raise CapnetError(damage.cause)


def read_parquet(path: Path, columns: Columns) -> RowStream:
    records = _records(path)
    sample = list(islice(records, SAMPLED_RECORDS))
    if (fields := columns.find(sample)) is None:
        raise columns.unclear(path, sample)
    numbered = ((f"row {n}", record) for n, record in enumerate(chain(sample, records), 1))
    for place, record in without_discarded(numbered, path):
        if fields.image and (content := cell_bytes(field_value(record, fields.image))):
            number = int(place.removeprefix("row "))
            photo, digest = _packed(path, record, fields.image, number, content)
            for row in fields.rows(record, path, place, photo):
                yield replace(row, digest=digest) if isinstance(row, Row) else row
        else:
            yield from fields.rows(record, path, place)


def parquet_photos(path: Path) -> Iterator[Path]:
    """The first photo of each row, with or without a caption. One that repeats comes once."""
    seen = set()
    for number, record in enumerate(_records(path), 1):
        for column, cell in record.items():
            if (content := cell_bytes(cell)) and is_photo_content(content):
                photo, digest = _packed(path, record, column, number, content)
                if digest not in seen:
                    seen.add(digest)
                    yield photo
                break


def _packed(
    path: Path, record: Record, column: str, number: int, content: bytes
) -> tuple[Path, bytes]:
    """A photo's path through its shard, and the digest of its name and content."""
    name = _file_name(record, column)
    photo = cell_path(path, column, number, name or f"{path.stem}-{number}")
    return photo, hashlib.sha256(name.encode() + content).digest()


def merge_repeated_photos(rows: list[Row | BadRow]) -> list[Row | BadRow]:
    """Some datasets hold a photo again for each of its captions. All get the first copy."""
    first_rows: dict[tuple[bytes, str | None], Row] = {}
    merged = []
    for row in rows:
        if isinstance(row, Row) and row.digest:
            first = first_rows.setdefault((row.digest, row.split), row)
            if first.photo != row.photo:
                row = replace(row, image=first.image, photo=first.photo)
        merged.append(row)
    return merged


def _records(path: Path) -> Iterator[Record]:
    try:
        with open_parquet(path) as file:
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                yield from batch.to_pylist()
    except CapnetError as error:
        raise CapnetError(f"{path}: {error}") from error
    except Exception as error:  # pyarrow raises many types on a damaged file
        raise CapnetError(f"{path}: cannot read it as Parquet: {reason(error)}") from error


def _file_name(record: Record, column: str) -> str:
    """The name that the photo had before it was packed, or nothing."""
    for value in (field_value(record, column), record):
        name = re.split(r"[/\\\0]", photo_name_in(value) or "")[-1]
        if is_photo_name(name):
            return name
    return ""
