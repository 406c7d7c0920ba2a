"""What fine-tuning changed on the user's photos, in plain words."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from capnet.captions import Caption
from capnet.features.photos import CHUNK, Extractor
from capnet.metrics import segments_of
from capnet.metrics.cider import cider_of_each
from capnet.model.folder import TrainedModel
from capnet.request import Request
from capnet.text.tokens import tokenize
from capnet.training.config import TextConfig
from capnet.training.data import Sources
from capnet.training.splits import Split

_MOST_PHOTOS = 100


@dataclass(frozen=True)
class _Change:
    text: str
    gain: float  # above 1 is better, and below -1 is worse


def what_changed(
    base: TrainedModel,
    model: TrainedModel,
    sources: Sources,
    extractor: Extractor,
    text: TextConfig,
) -> list[str]:
    device, has_dev, lines = extractor.encoder.device, sources.can_pick_epoch(0), []
    for each in (base, model):
        each.network.to(device)
    photos = [photo for source in sources.photos for photo in source.dev or source.train]
    photos = photos[:: math.ceil(len(photos) / _MOST_PHOTOS)]
    split = Split(photos, extractor.cache, model.vocabulary, text)
    split.move_to(device)
    whose = "dev photos" if has_dev else "of your photos"
    changes = _on_own_photos(base, model, split, f"On {len(split)} {whose}")
    for heading, chosen in (
        ("Better", [change for change in changes if change.gain > 1]),
        ("Worse", [change for change in changes if change.gain < -1]),
        ("About the same", [change for change in changes if abs(change.gain) <= 1]),
    ):
        if chosen:
            lines += [f"{heading}:", *(f"- {change.text}" for change in chosen)]
    lines.append(
        "What it has forgotten about other photos was not measured. `capnet compare` on a dataset "
        "of those shows it."
    )
    if not has_dev:
        lines.append("It learnt from those photos of yours, so it will do less well on new ones.")
    return lines


def _on_own_photos(
    base: TrainedModel, model: TrainedModel, split: Split, where: str
) -> list[_Change]:
    features = split.features(range(len(split)))
    references = [example.captions for example in split.examples]
    before, after = ([c.text for c in _captions(each, features)] for each in (base, model))
    old, new = (np.mean(cider_of_each(segments_of(texts, references))) for texts in (before, after))
    closeness = f"{where}, its captions score CIDEr {new:.0f} against yours, from {old:.0f}."
    changes = [_Change(closeness, float(new - old) / 5)]

    wanted = [set(tokenize(" ".join(captions))) for captions in references]
    wanted = [{word for word in words if word not in base.vocabulary} for words in wanted]
    if written := [bool(w & set(tokenize(t))) for w, t in zip(wanted, after, strict=True) if w]:
        text = (
            f"Where your caption has a word that was new to it, it writes such a word in "
            f"{sum(written)} of {len(written)} photos."
        )
        share = float(np.mean(written))
        text += " More epochs or more photos would help." if share < 0.5 else ""
        changes.append(_Change(text, share / 0.1))

    yours, old, new = (
        np.mean([len(text.split()) for text in texts])
        for texts in ([text for captions in references for text in captions], before, after)
    )
    length = f"Its captions have {new:.0f} words, from {old:.0f}. Yours have {yours:.0f}."
    return [*changes, _Change(length, float(abs(old - yours) - abs(new - yours)) / 1.5)]


@torch.no_grad()
def _captions(model: TrainedModel, features: Tensor) -> list[Caption]:
    request = Request(model)
    return [caption for part in features.split(CHUNK) for caption in request.captions(part)]
