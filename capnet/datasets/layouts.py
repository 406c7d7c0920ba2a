"""Finding the captions under a dataset's top folder. A new layout is a function and a line."""

import logging
import os
import re
from dataclasses import replace
from pathlib import Path

from capnet.datasets.beside_photos import read_descriptions, read_sidecars
from capnet.datasets.columns import Columns
from capnet.datasets.files import advice_on_unread, read_caption_file
from capnet.datasets.folder import DatasetFolder, same_content
from capnet.datasets.hub import local_path
from capnet.datasets.rows import BadRow, NotCaptionsError, Row, good_rows
from capnet.datasets.shards import merge_repeated_photos
from capnet.errors import CapnetError
from capnet.photos.find import is_photo_name
from capnet.photos.packed import SHARD_SUFFIXES
from capnet.storage.files import read_text

log = logging.getLogger(__name__)

_CAPTION_FILE = re.compile(r"(?i).*\.(csv|tsv|txt|token|json|jsonl)|metadata\.parquet")
# COCO's other tasks, and the hub's description of a dataset.
_OTHER_FILE = re.compile(
    r"(instances|person_keypoints|panoptic|stuff|image_info)_.*|dataset_(infos?|dict)\.json"
)
_NAMED_AS_CAPTIONS = re.compile(r"(?i)caption|metadata|dataset_|annotation|results|articles")
_FLICKR_TOKENS = re.compile(r"(?i)(?!.*lemma).*\.token(\.txt)?")
_FLICKR_SPLIT = re.compile(r"(?i)flickr_?\d+k\.(train|dev|test)images\.txt")
_MAX_REASONS = 5


def flickr(folder: DatasetFolder, columns: Columns) -> list[Row | BadRow]:
    """Flickr8k as distributed: a token file, and a list of photos for each split."""
    tokens = [file for file in folder.files if _FLICKR_TOKENS.fullmatch(file.name)]
    if not tokens or columns.any_named:
        return []
    return _with_split_lists(read_caption_file(tokens[0]), folder)


def karpathy(folder: DatasetFolder, columns: Columns) -> list[Row | BadRow]:
    """`dataset_coco.json` and its kin, which take precedence over COCO's own files beside them."""
    files = [file for file in _caption_files(folder) if file.match("dataset_*.json")]
    return _read_files(files, folder, columns)


def caption_files(folder: DatasetFolder, columns: Columns) -> list[Row | BadRow]:
    """COCO's JSON, `metadata.jsonl`, and any table of photos and captions."""
    files = _caption_files(folder)
    # A table of labels or of results can look like captions. So a file whose name says that it
    # holds captions is preferred.
    preferred = [file for file in files if _NAMED_AS_CAPTIONS.search(file.name)]
    others = [file for file in files if not _NAMED_AS_CAPTIONS.search(file.name)]
    rows = _read_files(preferred, folder, columns) or _read_files(others, folder, columns)
    return _with_split_lists(rows, folder)


def sidecars(folder: DatasetFolder, columns: Columns) -> list[Row | BadRow]:
    """A `.caption`, `.txt` or `.json` file beside each photo. One with none may have XMP."""
    if not folder.sidecars or columns.image is not None:
        return []
    try:
        rows = list(read_sidecars(folder.sidecars, read_text, columns, folder.root))
    except NotCaptionsError as error:
        folder.passed_over[folder.root] = str(error)
        return []
    if rows and not columns.any_named:
        has_caption = {row.photo for row in good_rows(rows)}
        rows += read_descriptions([photo for photo in folder.photos if photo not in has_caption])
    return _with_splits(rows, None, folder)


def shards(folder: DatasetFolder, columns: Columns) -> list[Row | BadRow]:
    """Tar and Parquet files. One that is damaged is named, and the others are read."""
    files = [file for file in folder.files if file.suffix.lower() in SHARD_SUFFIXES]
    tars = {file.with_suffix("") for file in files if file.suffix.lower() == ".tar"}
    rows: list[Row | BadRow] = []
    failures = {}
    for file in files:
        if file.suffix.lower() == ".parquet" and file.with_suffix("") in tars:
            continue  # img2dataset's list of what it tried to download
        try:
            rows += _rows_of(file, folder, columns)
        except CapnetError as error:
            failures[file] = error
    if not rows:
        folder.passed_over |= {file: str(error) for file, error in failures.items()}
        return []
    return rows + [BadRow.from_error(str(file), error) for file, error in failures.items()]


def descriptions(folder: DatasetFolder, columns: Columns) -> list[Row | BadRow]:
    """A photo library: XMP sidecars, and descriptions inside the photos."""
    if columns.any_named or _unread_caption_files(folder):
        return []  # a few stray descriptions must not hide why the caption file was not read
    rows = read_descriptions([file for file in folder.files if is_photo_name(file.name)])
    return _with_splits(rows, None, folder) if good_rows(rows) else []


# The first that finds captions is used.
LAYOUTS = (flickr, karpathy, caption_files, sidecars, shards, descriptions)


def find_captions(path: Path, columns: Columns) -> tuple[DatasetFolder, list[Row | BadRow]]:
    """The rows of a dataset, given its top folder or one caption file, or its name on the hub."""
    path = local_path(path)
    if not os.path.isdir(path):
        return _from_file(path, columns)
    folder = DatasetFolder(Path(os.path.normpath(path)))
    for layout in LAYOUTS:
        if rows := layout(folder, columns):
            for file in _unread_caption_files(folder):
                log.warning("passed over %s", folder.passed_over[file])
            return folder, merge_repeated_photos(rows)
    message = (
        f"{path}: found {len(folder.photos)} photo(s) but no captions for them. Add a "
        "captions.csv with the columns `image,caption`, or a .txt file beside each photo, or "
        "describe them in a photo library"
    )
    if len({photo.parent for photo in folder.photos}) > 1:
        message += f". If each folder shows one thing, run: capnet caption PHOTOS --names {path}"
    unread = set(_unread_caption_files(folder))
    files = sorted(folder.passed_over, key=lambda file: file not in unread)
    reasons = [folder.passed_over[file] for file in files[:_MAX_REASONS]]
    reasons += list(filter(None, map(advice_on_unread, folder.files)))[:_MAX_REASONS]
    raise NotCaptionsError("\n  ".join([message, *reasons]))


def _from_file(path: Path, columns: Columns) -> tuple[DatasetFolder, list[Row | BadRow]]:
    rows = read_caption_file(path, columns)
    folder = DatasetFolder(path.parent)
    if any(row.photo for row in good_rows(rows)):  # a shard holds its own photos
        return folder, merge_repeated_photos(rows)
    if not folder.photos:  # annotations/captions.json, with the photos beside that folder
        folder = DatasetFolder(Path(os.path.normpath(path.parent / "..")))
    return folder, _with_split_lists(rows, folder)


def _unread_caption_files(folder: DatasetFolder) -> list[Path]:
    """The files that were passed over, though their names suggest captions or a split."""
    unread = []
    for file in folder.passed_over:
        is_a_split = file.suffix.lower() != ".txt" and folder.split_of_file(Path(file.name))
        if file != folder.root and (_NAMED_AS_CAPTIONS.search(file.name) or is_a_split):
            unread.append(file)
    return unread


def _caption_files(folder: DatasetFolder) -> list[Path]:
    beside_photos = {file for files in folder.sidecars.values() for file in files.values()}
    return [
        file
        for file in folder.files
        if _CAPTION_FILE.fullmatch(file.name)
        and file not in beside_photos
        and not _OTHER_FILE.fullmatch(file.name)
    ]


def _read_files(files: list[Path], folder: DatasetFolder, columns: Columns) -> list[Row | BadRow]:
    """The rows of those files that describe photos in the folder."""
    all_rows: list[Row | BadRow] = []
    described_by: dict[Path, Path] = {}
    all_files = set(files)
    has_shards = any(file.suffix.lower() in SHARD_SUFFIXES for file in folder.files)
    for file in files:
        above = (parent / file.name for parent in file.parent.parents)
        if any(outer in all_files and same_content([file, outer]) for outer in above):
            continue  # Kaggle's Flickr30k holds a second copy of itself
        try:
            rows = _rows_of(file, folder, columns)
        except CapnetError as error:
            if _NAMED_AS_CAPTIONS.search(file.name) and not isinstance(error, NotCaptionsError):
                raise
            folder.passed_over[file] = str(error)
            continue
        located = folder.locate(good_rows(rows))
        photos = [photo for photo in located if isinstance(photo, Path)]
        # References need no photos, so a folder without any may still hold captions.
        if not photos and (folder.photos or has_shards):
            folder.passed_over[file] = f"{file}: none of its photos is here. {located[0]}"
            continue
        for photo in photos:
            if described_by.setdefault(photo, file) != file:
                raise CapnetError(
                    f"{described_by[photo]} and {file} both describe {photo.name}. Give the file "
                    "to use in place of the folder"
                )
        all_rows += rows
    return all_rows


def _rows_of(file: Path, folder: DatasetFolder, columns: Columns) -> list[Row | BadRow]:
    return _with_splits(read_caption_file(file, columns), folder.split_of_file(file), folder)


def _with_splits(
    rows: list[Row | BadRow], split: str | None, folder: DatasetFolder
) -> list[Row | BadRow]:
    """Rows that state no split get their file's `split`, or that of their photo's folder."""
    completed = []
    for row in rows:
        if isinstance(row, Row) and not row.split:
            implied = split or (row.photo and folder.split_of_folder(row.photo.parent))
            row = replace(row, split=implied) if implied else row
        completed.append(row)
    return completed


def _with_split_lists(rows: list[Row | BadRow], folder: DatasetFolder) -> list[Row | BadRow]:
    splits: dict[str, str] = {}
    for file in folder.files:
        if match := _FLICKR_SPLIT.fullmatch(file.name):
            for number, line in enumerate(read_text(file).split("\n"), 1):
                split, name = match[1].lower(), line.strip()
                if name and splits.setdefault(name, split) != split:
                    raise CapnetError(f"{file}, line {number}: {name} is in {splits[name]} too")
    return [
        replace(row, split=splits[row.image])
        if isinstance(row, Row) and row.image in splits
        else row
        for row in rows
    ]
