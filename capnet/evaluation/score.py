"""Scoring a file of captions against references. It needs no model, and does not import torch."""

import os
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from capnet.datasets.columns import Columns
from capnet.datasets.dataset import warn_of
from capnet.datasets.files import read_caption_file
from capnet.datasets.layouts import find_captions
from capnet.datasets.parquet import merge_repeated_photos
from capnet.datasets.photo_names import NameIndex, false_claims
from capnet.datasets.rows import BadRow, NotCaptionsError, Row
from capnet.errors import CapnetError
from capnet.metrics import Scores, score_captions


@dataclass(frozen=True)
class _Reading:
    rows: list[Row]
    problems: list[str]
    columns: Columns  # those of the user's that the file has
    refusal: CapnetError | None  # why it could not be read with all of them


def score(
    captions: str | os.PathLike[str],
    references: str | os.PathLike[str],
    *,
    bleu: str = "coco",
    image_column: str | None = None,
    caption_column: str | None = None,
) -> Scores:
    """Score the images named in `captions`. Either may be a caption file or a dataset's folder.

    A named column is used in whichever of the two has it.
    """
    columns = Columns(image_column, caption_column)
    candidates, truth = _read(Path(captions), columns), _read(Path(references), columns)
    image_is_used = image_column in (candidates.columns.image, truth.columns.image)
    caption_is_used = caption_column in (candidates.columns.caption, truth.columns.caption)
    if truth.refusal and not (image_is_used and caption_is_used):
        raise truth.refusal

    by_image: dict[str, list[str]] = defaultdict(list)
    for row in truth.rows:
        if row.caption.strip():
            by_image[row.image].append(row.caption)
    problems = candidates.problems + truth.problems
    scored: dict[str, Row] = {}
    referenced = [row for row in truth.rows if row.image in by_image]
    for row, matches in zip(candidates.rows, _match(candidates.rows, referenced), strict=True):
        if len(matches) != 1:
            cause = f"could be {matches[0]} or {matches[1]}" if matches else "has no reference"
            problems.append(f"{row.where}: {row.image} {cause} in {references}")
        elif (first := scored.setdefault(matches[0], row)) is not row:
            raise CapnetError(
                f"{row.where}: a second caption for {matches[0]} (the first is at {first.place}). "
                "The first file holds one caption an image, and the second the references"
            )
    warn_of(problems)
    if not scored:
        raise CapnetError(f"{captions}: none of its images has a reference in {references}")
    images = sorted(scored)  # so that the order of lines cannot move the intervals
    scores = score_captions(
        [scored[i].caption for i in images], [by_image[i] for i in images], bleu
    )
    return replace(scores, skipped=len(problems))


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


def _read(path: Path, columns: Columns) -> _Reading:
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
            return _Reading(good, problems, attempt, errors[0] if errors else None)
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
