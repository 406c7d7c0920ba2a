"""Reading one caption file, whichever kind it is."""

import re
from pathlib import Path

from capnet.datasets.beside_photos import read_tar
from capnet.datasets.columns import Columns
from capnet.datasets.json_files import read_json
from capnet.datasets.parquet import read_parquet
from capnet.datasets.rows import BadRow, NotCaptionsError, Row
from capnet.datasets.tables import read_table
from capnet.errors import CapnetError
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


def advice_on_unread(path: Path) -> str | None:
    for endings, advice in _UNREAD_FILES.items():
        if path.name.lower().endswith(endings):
            return f"{path}: capnet does not read this kind of file; {advice}"
    return None
