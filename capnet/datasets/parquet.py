"""Parquet files: with the photos inside, as the hub stores them, or naming photos as tables do."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from capnet.datasets.columns import SAMPLED_RECORDS, Columns, without_discarded
from capnet.datasets.rows import BadRow, Row, RowStream
from capnet.datasets.values import Record, field_value, photo_name_in
from capnet.errors import CapnetError, reason
from capnet.photos.find import is_photo_name
from capnet.photos.load import is_photo_content
from capnet.photos.packed import cell_bytes, cell_path, open_parquet

_BATCH_ROWS = 32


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
            for row in replace(fields, image=None).rows(record, path, place):
                if isinstance(row, Row):
                    row = replace(row, image=photo.name, photo=photo, digest=digest)
                yield row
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
    """Some datasets hold a photo again for each of its captions. Its first copy stands for all."""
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
