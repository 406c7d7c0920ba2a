"""Scoring a model on one split of a dataset."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from capnet.datasets import Example, load_dataset
from capnet.decoding import search
from capnet.devices import pick_device
from capnet.errors import CapnetError
from capnet.extraction import Extractor, in_chunks
from capnet.metrics import Scores, metrics, score_captions
from capnet.model_folder import ModelSource, load_model, warn_if_trained_on


def evaluate(
    data: str | os.PathLike[str],
    *,
    model: ModelSource = None,
    split: str = "test",
    bleu: str = "coco",
    device: str | None = None,
    speed: str | None = None,
    **options: Any,
) -> Scores:
    """Caption one split of a dataset and score the result. `options` are `Captioner`'s."""
    metrics(bleu)  # refuse a wrong name before the long part
    chosen = pick_device(device)
    trained = load_model(model)
    settings = trained.decoding.changed(**options)
    trained.network.to(chosen)
    extractor = Extractor(trained.open_encoder(chosen, speed), need_cache=False)
    dataset = load_dataset(data)
    examples = dataset.split(split)

    captions: list[str] = []
    scored: list[tuple[Example, str]] = []
    for chunk in in_chunks(extractor.readable(examples, "captioning")):
        with extractor.stacked([photo for _, photo in chunk]) as features:
            found = search(trained.network, features, settings)
        captions += [trained.text(ranked[0].words) for ranked in found]
        scored += [(example, photo.digest) for example, photo in chunk]
    if not captions:
        raise CapnetError(f"{data}: no photo of the {split} split can be read")
    warn_if_trained_on(trained.trained_on, scored, "the model")
    references = [example.captions for example, _ in scored]
    scores = score_captions(captions, references, bleu)
    unused = ("n_best",) if settings.sample else ("n_best", "temperature", "top_k", "seed")
    decoded = "|".join(f"{k}:{v}" for k, v in settings if v and k not in unused)
    decoded += f"|speed:{speed}" if speed else ""
    return replace(
        scores,
        signature=f"{scores.signature}|split:{split}|{decoded}",
        skipped=dataset.skipped + len(examples) - len(captions),
    )
