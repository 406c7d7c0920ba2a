"""Scoring captions against references. Only the similarity needs a model, or imports torch."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from capnet.datasets.columns import Columns
from capnet.datasets.dataset import warn_of
from capnet.datasets.files import read_caption_file
from capnet.datasets.folder import DatasetFolder
from capnet.datasets.hub import local_path
from capnet.datasets.layouts import find_captions
from capnet.datasets.parquet import merge_repeated_photos
from capnet.datasets.photo_names import NameIndex, false_claims
from capnet.datasets.rows import BadRow, NotCaptionsError, Row
from capnet.errors import CapnetError
from capnet.evaluation.extra_metrics import MetricOptions, Objects, extra_metrics
from capnet.metrics import Metric, Scores, score_captions

# A caption file or a dataset; a dict by image; or a list.
Captions = str | os.PathLike[str] | Mapping[Any, Any] | Iterable[Any]


@dataclass(frozen=True)
class _Reading:
    name: str  # for messages
    rows: list[Row]
    problems: list[str]
    columns: Columns  # those of the user's that the file has
    refusal: CapnetError | None = None  # why it could not be read with all of them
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
    if references is None:
        scored, _ = _one_each(candidates.rows, candidates.rows, candidates.name)
        return _scores(scored, {}, candidates, candidates.problems, bleu, extra)
    truth = _read(references, columns, "the references")
    if truth.is_list:
        candidates = _by_position(candidates, truth)
    image_is_used = image_column in (candidates.columns.image, truth.columns.image)
    caption_is_used = caption_column in (candidates.columns.caption, truth.columns.caption)
    if truth.refusal and not (image_is_used and caption_is_used):
        raise truth.refusal

    by_image: dict[str, list[str]] = defaultdict(list)
    for row in truth.rows:
        if row.caption.strip():
            by_image[row.image].append(row.caption)
    referenced = [row for row in truth.rows if row.image in by_image]
    scored, unmatched = _one_each(candidates.rows, referenced, truth.name)
    problems = candidates.problems + truth.problems + unmatched
    if not scored:
        warn_of(problems)
        raise CapnetError(f"{candidates.name}: none of its images has a reference in {truth.name}")
    return _scores(scored, by_image, truth, problems, bleu, extra)


def _scores(
    scored: Mapping[str, Row],
    references: Mapping[str, list[str]],
    truth: _Reading,
    problems: list[str],
    bleu: str,
    extra: Sequence[Metric],
) -> Scores:
    """`truth` tells where the photos lie."""
    warn_of(problems)
    images = sorted(scored)  # so that the order of lines cannot move the intervals
    photos = _photos([scored[image] for image in images], images, truth) if extra else None
    texts = [scored[image].caption for image in images]
    scores = score_captions(
        texts, [references.get(i, []) for i in images], bleu, None, extra, photos
    )
    return replace(scores, skipped=len(problems))


def captions_for(path: Path, photos: Sequence[Path], root: Path) -> list[str | None]:
    """What the caption file at `path` says of each of a dataset's `photos`, if anything."""
    reading = _read(path, Columns(), "")
    warn_of(reading.problems)
    names = [os.path.relpath(photo, root) for photo in photos]
    scored, _ = _one_each(reading.rows, [Row(name, "", root, "") for name in names], "")
    return [scored[name].caption if name in scored else None for name in names]


def _one_each(
    rows: list[Row], references: list[Row], source: str
) -> tuple[dict[str, Row], list[str]]:
    """By the references' name for its image, each of `rows`; and what is wrong with the rest."""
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


def _photos(rows: list[Row], images: list[str], truth: _Reading) -> list[str]:
    """Each caption's photo: at its own path, or where its references lie, or else just its name."""
    paths = [row.photo or Path(row.image) for row in rows]
    if not truth.root or all(map(os.path.isfile, paths)):
        return list(map(str, paths))
    by_image = {row.image: row for row in truth.rows}
    located = DatasetFolder(truth.root).locate([by_image[image] for image in images])
    return [str(p) if isinstance(p, Path) else i for p, i in zip(located, images, strict=True)]


def _match(rows: list[Row], references: list[Row]) -> list[list[str]]:
    """For each row, the names that the references may have for its image."""
    names = {row.image: row.image for row in references}
    exact = {row.image_id: row.image for row in references} | names
    index = NameIndex(names)
    matches = [[exact[r.image]] if r.image in exact else index.matches(r.image) for r in rows]
    claims: dict[str, set[str]] = defaultdict(set)
    for row, images in zip(rows, matches, strict=True):
        if len(images) == 1:
            claims[images[0]].add(row.image)
    refused = {name for image, names in claims.items() for name in false_claims(names, image)}
    return [[] if r.image in refused else images for r, images in zip(rows, matches, strict=True)]


def _read(given: Captions, columns: Columns, name: str) -> _Reading:
    if isinstance(given, str | os.PathLike):
        return _read_path(local_path(Path(given)), columns)
    if not isinstance(given, Iterable):
        raise CapnetError(f"{name} are a path, a list or a dict, not {type(given).__name__}")
    entries = list(given.items() if isinstance(given, Mapping) else enumerate(given, 1))
    records = [value for _, value in entries if isinstance(value, dict)]
    if records and (fields := columns.find(records)):  # such as COCO's results
        rows = list(fields.read(((f"entry {key}", value) for key, value in entries), Path(name)))
        problems = [str(row) for row in rows if isinstance(row, BadRow)]
        return _Reading(name, [row for row in rows if isinstance(row, Row)], problems, columns)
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
    errors: list[CapnetError] = []
    for attempt in dict.fromkeys(sorted(attempts, key=lambda c: [c.image, c.caption].count(None))):
        try:
            rows = _rows(path, attempt)
        except NotCaptionsError as error:
            errors.append(error)
        else:
            good = [row for row in rows if isinstance(row, Row)]
            problems = [str(row) for row in rows if isinstance(row, BadRow)]
            root = path if os.path.isdir(path) else path.parent
            return _Reading(str(path), good, problems, attempt, errors[0] if errors else None, root)
    raise errors[0]


def _rows(path: Path, columns: Columns) -> list[Row | BadRow]:
    """A name that repeats from folder to folder, or from shard to shard, gets its folder."""
    if os.path.isdir(path):
        root, rows = path, find_captions(path, columns)[1]
    else:
        root, rows = path.parent, merge_repeated_photos(read_caption_file(path, columns))
    places: dict[str, set[Path]] = defaultdict(set)
    for row in rows:
        if isinstance(row, Row):
            places[row.image].add(row.photo or row.file)

    def full_name(row: Row) -> str:
        photo = row.photo or row.file.parent / row.image
        is_beside = root == path and os.path.isfile(photo)
        return (
            os.path.relpath(photo, root) if is_beside or len(places[row.image]) > 1 else row.image
        )

    return [replace(row, image=full_name(row)) if isinstance(row, Row) else row for row in rows]
