"""Scoring a model on one split of a dataset."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from capnet.captioner import Captioner
from capnet.datasets import Example, load_dataset
from capnet.datasets.dataset import check_limit, subset, warn_if_trained_on
from capnet.errors import CapnetError, PhotoError
from capnet.markup.pages import render
from capnet.metrics import LABELS, Scores, metrics, score_captions, segments_of
from capnet.metrics.cider import cider_of_each
from capnet.model.folder import ModelSource
from capnet.photos.find import check_output
from capnet.photos.load import photo_digest
from capnet.photos.thumbnails import thumbnail
from capnet.runtime.progress import progress
from capnet.storage.writing import write_bytes

log = logging.getLogger(__name__)

_SHOWN = 20  # of the best photos, and of the worst


def evaluate(
    data: str | os.PathLike[str],
    *,
    model: ModelSource = None,
    split: str = "test",
    bleu: str = "coco",
    device: str | None = None,
    no_cache: bool = False,
    speed: str | None = None,
    report: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    image_column: str | None = None,
    caption_column: str | None = None,
    limit: int | None = None,
    **options: Any,
) -> Scores:
    """Caption one split of a dataset and score the result. `options` are `Captioner`'s.

    `report` names an HTML file for the scores, and the best and worst photos. `limit` takes only
    that many photos, the same ones each time.
    """
    check_limit(limit)
    metrics(bleu)  # refuse a wrong name before the long part
    if report:
        check_output(Path(report), overwrite)
    captioner = Captioner.load(model, device=device, speed=speed, no_cache=no_cache)
    request = captioner.request(**options)
    dataset = load_dataset(data, image_column=image_column, caption_column=caption_column)
    examples = subset(dataset.split(split), limit)

    captions: list[str] = []
    scored: list[tuple[Example, str]] = []
    results = captioner.stream((example.photo for example in examples), **options)
    shown = progress(results, "captioning", "photo", len(examples))
    for example, result in zip(examples, shown, strict=True):
        if isinstance(result, PhotoError):
            log.warning("skipped %s", result)
        else:
            captions.append(result.text)
            scored.append((example, photo_digest(example.photo)))
    if not captions:
        raise CapnetError(f"{data}: no photo of the {split} split can be read")
    warn_if_trained_on(captioner.model.trained_on, scored, "the model")
    scores = score_captions(captions, [example.captions for example, _ in scored], bleu)
    signature = f"{scores.signature}|split:{split}|{request}" + (f"|speed:{speed}" if speed else "")
    signature += f"|limit:{limit}" if limit else ""
    skipped = dataset.skipped + len(examples) - len(captions)
    scores = replace(scores, signature=signature, skipped=skipped)
    if report:
        page = _report(scores, captions, [example for example, _ in scored])
        write_bytes(Path(report), page.encode())
    return scores


def _report(scores: Scores, captions: Sequence[str], examples: Sequence[Example]) -> str:
    ciders = cider_of_each(segments_of(captions, [example.captions for example in examples]))
    order = sorted(range(len(ciders)), key=lambda i: -ciders[i])
    best = order[: min(_SHOWN, (len(order) + 1) // 2)]
    worst = order[len(best) :][::-1][:_SHOWN]

    def figure(i: int) -> dict[str, Any]:
        return {
            "picture": thumbnail(examples[i].photo),
            "caption": captions[i],
            "name": examples[i].photo.name,
            "note": f"CIDEr {ciders[i]:.0f}",
            "others": examples[i].captions,
        }

    rows = [(label, scores.cell(name)) for name, label in LABELS.items()]
    sections = [("Best", list(map(figure, best))), ("Worst", list(map(figure, worst)))]
    return render("report", scores.images, rows, scores.signature, sections)
