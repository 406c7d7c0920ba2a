"""Scoring a model on one split of a dataset."""

import os
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from capnet.captioner import Captioner
from capnet.captions import DoubtPolicy
from capnet.datasets import Example, load_dataset
from capnet.datasets.dataset import check_limit, subset, warn_if_trained_on
from capnet.errors import CapnetError
from capnet.evaluation.extra_metrics import MetricOptions, Objects, extra_metrics
from capnet.markup.pages import render
from capnet.metrics import Scores, bleu_variant, score_captions, segments_of
from capnet.metrics.cider import cider_of_each
from capnet.model.folder import ModelSource
from capnet.outputs import open_writer
from capnet.photos.find import check_output
from capnet.photos.load import photo_digest
from capnet.photos.tally import with_results
from capnet.photos.thumbnails import thumbnail
from capnet.storage.files import user_path
from capnet.storage.writing import write_bytes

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
    output: str | os.PathLike[str] | None = None,
    metrics: str | Iterable[str] | None = None,
    objects: Objects = None,
    synonyms: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Scores:
    """Caption one split of a dataset and score the result. `options` are `Captioner`'s.

    `report` names an HTML file for the scores, and the best and worst photos, and `output` a file
    for the captions. `limit` takes only that many photos, the same ones each time.
    """
    check_limit(limit)
    bleu_variant(bleu)  # refuse a wrong name before the long part
    extra = extra_metrics(metrics, MetricOptions(objects, synonyms, device, no_cache))
    if report:
        check_output(user_path(report), overwrite)
    captioner = Captioner.load(model, device=device, speed=speed, no_cache=no_cache)
    request = captioner.request(**options)
    saving = (
        open_writer(None, user_path(output), DoubtPolicy(), overwrite=overwrite) if output else None
    )
    with saving or nullcontext() as writer:
        dataset = load_dataset(data, image_column=image_column, caption_column=caption_column)
        examples = subset(dataset.split(split), limit)
        stream = captioner.stream((example.photo for example in examples), **options)
        results = list(with_results(examples, stream, "captioning"))
        if not results:
            raise CapnetError(f"{data}: no photo of the {split} split can be read")
        if writer:
            writer.write(caption for _, caption in results)
    scored = [example for example, _ in results]
    captions = [caption.text for _, caption in results]
    with_digests = [(example, photo_digest(example.photo)) for example in scored]
    warn_if_trained_on(captioner.model.trained_on, with_digests, "the model")
    references = [example.captions for example in scored]
    photos = [str(example.photo) for example in scored]
    scores = score_captions(captions, references, bleu, extra=extra, photos=photos)
    signature = f"{scores.signature}|split:{split}|{request}" + (f"|speed:{speed}" if speed else "")
    signature += f"|limit:{limit}" if limit else ""
    skipped = dataset.skipped + len(examples) - len(captions)
    scores = replace(scores, signature=signature, skipped=skipped)
    if report:
        write_bytes(user_path(report), _report(scores, captions, scored).encode())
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

    rows = [(label, scores.cell(name)) for name, label in scores.labels.items()]
    sections = [("Best", list(map(figure, best))), ("Worst", list(map(figure, worst)))]
    return render("report", scores.images, rows, scores.signature, sections)
