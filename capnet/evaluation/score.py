"""Scoring captions against references. Only the similarity needs a model, or imports torch."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from capnet.datasets.columns import Columns
from capnet.datasets.files import read_caption_file
from capnet.datasets.folder import DatasetFolder, NameIndex, false_claims
from capnet.datasets.hub import local_path
from capnet.datasets.layouts import find_captions
from capnet.datasets.rows import BadRow, NotCaptionsError, Row, good_rows, warn_of
from capnet.datasets.shards import merge_repeated_photos
from capnet.errors import CapnetError
from capnet.evaluation.extra_metrics import MetricOptions, Objects, extra_metrics
from capnet.metrics import Scores, score_captions
from capnet.storage.files import user_path

# A caption file or a dataset; a dict by image; or a list.
Captions = str | os.PathLike[str] | Mapping[Any, Any] | Iterable[Any]


@dataclass(frozen=True)
class _Reading:
    """The captions or the references, from wherever they were given."""

    name: str  # for messages
    rows: list[Row]
    problems: list[str]
    columns: Columns  # those of the user's that the file has
    refusal: CapnetError | None = None  # the error from reading it with all of the user's columns
    root: Path | None = None  # the folder that its photos are under
    is_list: bool = False  # if so, it names no images


def score(
    captions: Captions,
    references: Captions | None = None,
    *,
    bleu: str = "coco",
    image_column: str | None = None,
    caption_column: str | None = None,
    metrics: str | Iterable[str] | None = None,
    objects: Objects = None,
    synonyms: str | os.PathLike[str] | None = None,
    device: str | None = None,
    no_cache: bool = False,
) -> Scores:
    """Score the images named in `captions`. Two lists are paired by position.

    A named column is used in whichever of the two has it.
    """
    extra = extra_metrics(metrics, MetricOptions(objects, synonyms, device, no_cache))
    if references is None and (not extra or any(metric.needs_references for metric in extra)):
        raise CapnetError("these scores need references; only CHAIR and the similarity do not")
    columns = Columns(image_column, caption_column)
    candidates = _read(captions, columns, "the captions")
    by_image: dict[str, list[str]] = defaultdict(list)
    if references is None:
        truth = replace(candidates, problems=[])  # only to name the images and find their photos
        known = truth.rows
    else:
        truth = _read(references, columns, "the references")
        if truth.is_list:
            candidates = _by_position(candidates, truth)
        _check_columns_are_used(columns, candidates, truth)
        for row in truth.rows:
            if row.caption.strip():
                by_image[row.image].append(row.caption)
        known = [row for row in truth.rows if row.image in by_image]

    scored, unmatched = _one_each(candidates.rows, known, truth.name)
    problems = candidates.problems + truth.problems + unmatched
    warn_of(problems)
    if references is not None and not scored:
        raise CapnetError(f"{candidates.name}: none of its images has a reference in {truth.name}")
    if not scored:
        raise CapnetError(f"{candidates.name}: there is nothing to score")
    scored = dict(sorted(scored.items()))  # so that the order of lines cannot move the intervals
    texts = [row.caption for row in scored.values()]
    photos = _photos(scored, truth) if extra else None
    scores = score_captions(texts, [by_image[i] for i in scored], bleu, extra=extra, photos=photos)
    return replace(scores, skipped=len(problems))


def captions_for(path: Path, photos: Sequence[Path], root: Path) -> list[str | None]:
    """What the caption file at `path` says of each of a dataset's `photos`, if anything."""
    reading = _read(path, Columns(), "")
    warn_of(reading.problems)
    names = [os.path.relpath(photo, root) for photo in photos]
    scored, _ = _one_each(reading.rows, [Row(name, "", root, "") for name in names], "")
    return [scored[name].caption if name in scored else None for name in names]


def _check_columns_are_used(named: Columns, candidates: _Reading, truth: _Reading) -> None:
    image_is_used = named.image in (candidates.columns.image, truth.columns.image)
    caption_is_used = named.caption in (candidates.columns.caption, truth.columns.caption)
    if truth.refusal and not (image_is_used and caption_is_used):
        raise truth.refusal


def _one_each(
    rows: list[Row], references: list[Row], source: str
) -> tuple[dict[str, Row], list[str]]:
    """`rows` by the name that the references give each image, and why the rest match none."""
    scored: dict[str, Row] = {}
    problems = []
    for row, matches in zip(rows, _match(rows, references), strict=True):
        if len(matches) != 1:
            cause = f"could be {matches[0]} or {matches[1]}" if matches else "has no reference"
            problems.append(f"{row.where}: {row.image} {cause} in {source}")
        elif (first := scored.setdefault(matches[0], row)) is not row:
            raise CapnetError(
                f"{row.where}: a second caption for {matches[0]} (the first is at {first.place}). "
                "The first file holds one caption an image, and the second the references"
            )
    return scored, problems


def _photos(scored: Mapping[str, Row], truth: _Reading) -> list[str]:
    """Each caption's photo: at its own path, or where its references lie, or else just its name."""
    paths = [row.photo or Path(row.image) for row in scored.values()]
    if not truth.root or all(map(os.path.isfile, paths)):
        return list(map(str, paths))
    by_image = {row.image: row for row in truth.rows}
    located = DatasetFolder(truth.root).locate([by_image[image] for image in scored])
    return [str(p) if isinstance(p, Path) else i for p, i in zip(located, scored, strict=True)]


def _match(rows: list[Row], references: list[Row]) -> list[list[str]]:
    """For each row, the names that the references may have for its image."""
    names = {row.image: row.image for row in references}
    exact = {row.image_id: row.image for row in references} | names
    index = NameIndex(names)
    matches = [[exact[r.image]] if r.image in exact else index.matches(r.image) for r in rows]
    refused = false_claims(rows, matches, str)
    return [[] if r.image in refused else images for r, images in zip(rows, matches, strict=True)]


def _read(given: Captions, columns: Columns, name: str) -> _Reading:
    if isinstance(given, str | os.PathLike):
        return _read_path(local_path(user_path(given)), columns)
    if not isinstance(given, Iterable):
        raise CapnetError(f"{name} are a path, a list or a dict, not {type(given).__name__}")
    entries = list(given.items() if isinstance(given, Mapping) else enumerate(given, 1))
    records = [value for _, value in entries if isinstance(value, dict)]
    if records and (fields := columns.find(records)):  # such as COCO's results
        rows = list(fields.read(((f"entry {key}", value) for key, value in entries), Path(name)))
        problems = [str(row) for row in rows if isinstance(row, BadRow)]
        return _Reading(name, good_rows(rows), problems, columns)
    is_list, good = not isinstance(given, Mapping), []
    for key, value in entries:
        texts = [] if value is None else value if isinstance(value, list | tuple) else [value]
        for text in (getattr(caption, "text", caption) for caption in texts or [""]):
            if not isinstance(text, str):
                raise CapnetError(f"{name}, entry {key}: {text!r:.60} is not a caption")
            image = (getattr(value, "image", None) or f"#{key:09d}") if is_list else str(key)
            good.append(Row(image, text, Path(name), f"entry {key}"))
    return _Reading(name, good, [], columns, is_list=is_list)


def _by_position(candidates: _Reading, truth: _Reading) -> _Reading:
    """`candidates` under the names that a list of references gave its entries."""
    images = list({row.place: row.image for row in truth.rows}.values())
    if len(candidates.rows) != len(images):
        raise CapnetError(
            f"there are {len(candidates.rows)} captions, and references for {len(images)} images"
        )
    rows = [
        replace(row, image=image, photo=Path(row.image))
        for row, image in zip(candidates.rows, images, strict=True)
    ]
    return replace(candidates, rows=rows)


def _read_path(path: Path, columns: Columns) -> _Reading:
    """With both of the named columns, or else with as many of them as the file has."""
    attempts = [columns, Columns(caption=columns.caption), Columns(image=columns.image), Columns()]
    is_dataset = os.path.isdir(path)
    root = path if is_dataset else path.parent
    refusals: list[CapnetError] = []
    for attempt in dict.fromkeys(attempts):
        try:
            if is_dataset:
                _, rows = find_captions(path, attempt)
            else:
                rows = merge_repeated_photos(read_caption_file(path, attempt))
        except NotCaptionsError as error:
            refusals.append(error)
            continue
        good = _with_folders(good_rows(rows), root, is_dataset)
        problems = [str(row) for row in rows if isinstance(row, BadRow)]
        return _Reading(str(path), good, problems, attempt, refusals[0] if refusals else None, root)
    raise refusals[0]


def _with_folders(rows: list[Row], root: Path, is_dataset: bool) -> list[Row]:
    """Name by its path from `root` each photo of a dataset, and any whose name is not unique."""
    places: dict[str, set[Path]] = defaultdict(set)
    for row in rows:
        places[row.image].add(row.photo or row.file)
    named = []
    for row in rows:
        photo = row.photo or row.file.parent / row.image
        if len(places[row.image]) > 1 or (is_dataset and os.path.isfile(photo)):
            row = replace(row, image=os.path.relpath(photo, root))
        named.append(row)
    return named
