"""What a run gave, in plain words: after `init`, what got better and what got worse."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from capnet.captioner import caption_features
from capnet.captions import Caption
from capnet.features.photos import CHUNK, Extractor
from capnet.metrics import segments_of
from capnet.metrics.cider import cider_of_each
from capnet.model.folder import TrainedModel, load_model
from capnet.request import Request
from capnet.text.style import MARKS
from capnet.text.tokens import tokenize
from capnet.training.data import Sources
from capnet.training.epochs import Epochs
from capnet.training.rehearsal import made_up_vectors
from capnet.training.splits import Split

_MOST_PHOTOS = 100
_MADE_UP = 200


@dataclass(frozen=True)
class _Change:
    text: str
    gain: float  # above 1 is better, and below -1 is worse


def report_on(
    epochs: Epochs, base: TrainedModel | None, sources: Sources, extractor: Extractor
) -> str:
    cider = epochs.checkpoint.history[epochs.best - 1]["dev/cider"]
    basis = f"dev CIDEr {cider:.1f}" if epochs.picks_epoch else "the last"
    lines = [f"the model of epoch {epochs.best}, {basis}"]
    # Features from the cache would not be those of a tuned encoder.
    if base is None or epochs.settings.training.encoder_blocks:
        return lines[0]
    device = epochs.processes.device
    model = load_model(epochs.folder)  # the network in memory is the last epoch's
    for each in (base, model):
        each.network.to(device)
    photos = [photo for source in sources.photos for photo in source.dev or source.train]
    photos = photos[:: math.ceil(len(photos) / _MOST_PHOTOS)]
    split = Split(photos, extractor.cache, model.vocabulary, epochs.settings.text)
    split.move_to(device)
    whose = "dev photos" if epochs.has_dev else "of your photos"
    unrehearsed = epochs.settings.seed + 1
    changes = [
        *_on_own_photos(base, model, split, f"On {len(split)} {whose}"),
        *_on_other_photos(base, model, made_up_vectors(base.network, _MADE_UP, unrehearsed)),
    ]
    for heading, chosen in (
        ("Better", [change for change in changes if change.gain > 1]),
        ("Worse", [change for change in changes if change.gain < -1]),
        ("About the same", [change for change in changes if abs(change.gain) <= 1]),
    ):
        if chosen:
            lines += [f"{heading}:", *(f"- {change.text}" for change in chosen)]
        elif heading != "About the same":
            lines.append(f"{heading}: nothing that was measured.")
    if not epochs.has_dev:
        lines.append("It learnt from those photos of yours, so it will do less well on new ones.")
    return "\n".join(lines)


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


def _on_other_photos(
    base: TrainedModel, model: TrainedModel, made_up: tuple[Tensor, list[int]]
) -> list[_Change]:
    vectors, subjects = made_up
    features = vectors.to(model.network.rarity.device)
    before, after = (_captions(each, features) for each in (base, model))
    where = f"On {len(features)} made-up photos of other things"
    new_words = set(model.vocabulary.words) - set(base.vocabulary.words) - MARKS
    strays = np.mean([not new_words.isdisjoint(caption.words) for caption in after])
    changes = [_Change(f"{where}, {strays:.0%} get one of your new words.", -float(strays) / 0.03)]
    if subjects:
        old, new = (_named(base, captions, subjects) for captions in (before, after))
        text = f"{where}, it names the subject in {new:.0%}, from {old:.0%}."
        changes.append(_Change(text, (new - old) / 0.05))
    else:
        same = np.mean([a.words == b.words for a, b in zip(after, before, strict=True)])
        changes.append(_Change(f"{where}, {same:.0%} keep their caption.", float(same - 1) / 0.5))
    return changes


def _named(base: TrainedModel, captions: Sequence[Caption], subjects: Sequence[int]) -> float:
    """The share of `subjects` that their captions name, exactly or by kind."""
    names = base.vocabulary.names
    assert names
    named = [
        any(names.meaning(word) in names.lineage(subject) for word in caption.words)
        for caption, subject in zip(captions, subjects, strict=False)
    ]
    return float(np.mean(named))


@torch.no_grad()
def _captions(model: TrainedModel, features: Tensor) -> list[Caption]:
    request = Request(model)
    return [
        caption for part in features.split(CHUNK) for caption in caption_features(request, part)
    ]
