"""What a finished run says of itself: the epoch kept, what fine-tuning changed, a model card."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import yaml
from torch import Tensor

from capnet.features.photos import CHUNK
from capnet.metrics import segments_of
from capnet.metrics.cider import cider_of_each
from capnet.model.folder import TrainedModel, load_model
from capnet.request import Request
from capnet.runtime.devices import exclusive
from capnet.storage.downloads import is_hub_id
from capnet.storage.writing import write_bytes
from capnet.text.tokens import tokenize
from capnet.training.context import Run
from capnet.training.epochs import Epochs
from capnet.training.splits import Split, evenly_spaced
from capnet.training.validation import ignores_image

log = logging.getLogger(__name__)

_MOST_PHOTOS = 100  # that are captioned before and after fine-tuning
_CARD_FILE = "README.md"

_CARD = """\
---
{header}---

# {title}

An image captioner, trained with capnet{origin}.

```sh
capnet caption photos/ --model USER/REPOSITORY   # or the path of this folder
```

## The model

| | |
|---|---|
| Encoder | {encoder} |
| Merge layer | {architecture} |
| Words learnt | {words:,} |
| Names in its open vocabulary | {names:,} |

## Training data

| Dataset | Training photos | Dev photos |
|---|---|---|
{datasets}

## Results

This is {report}

## Limits

Its captions can be false, and carry the habits and gaps of the captions that it learnt from. Its
vocabulary holds every word of those captions, the names of people and places among them.
"""


def write_report(epochs: Epochs) -> str:
    """The report, which also goes into the model card."""
    run = epochs.run
    figures = run.checkpoint.history[epochs.best - 1]
    basis = f"dev CIDEr {figures['dev/cider']:.1f}" if epochs.picks_epoch else "the last"
    lines = [f"the model of epoch {epochs.best}, {basis}"]
    # Features from the cache would not be those of a tuned encoder.
    if run.base and not run.settings.training.encoder_blocks:
        kept = load_model(run.folder)  # the network in memory is the last epoch's
        with exclusive(run.processes.device):
            lines += _what_changed(run, run.base, kept)
    report = "\n".join(lines)
    _write_card(run, epochs.model, report)
    fewest_dev = min(len(source.dev) for source in run.sources.photos)
    if ignores_image(figures, fewest_dev):
        log.warning(
            "the image does not matter to this model: it writes one caption for every dev photo, "
            "or does as well with the photos shuffled. Check that the captions belong to their "
            "photos, or train on more of them"
        )
    return report


def _write_card(run: Run, model: TrainedModel, report: str) -> None:
    """The README.md that a model hub shows. An existing one stays: its owner may have edited it."""
    folder, sources = run.folder, run.sources
    if (folder / _CARD_FILE).exists():
        return
    header = {"library_name": "capnet", "pipeline_tag": "image-to-text", "tags": ["capnet"]}
    origin = ""
    if init := run.settings.init:
        is_public = is_hub_id(init) and not Path(init).exists()
        origin = " from its shipped model" if init == "shipped" else " from an earlier model"
        header |= {"base_model": init} if is_public else {}
    rows = [(_name(s.dataset.root), len(s.train), len(s.dev)) for s in sources.photos]
    rows += [(f"{_name(Path(s.config.path))} (captions alone)", 0, 0) for s in sources.texts]
    first_line, *changes = report.splitlines()
    paragraphs = [line if line.startswith("-") else f"\n{line}" for line in changes]
    card = _CARD.format(
        header=yaml.safe_dump(header),
        title=_name(folder),
        origin=origin,
        encoder=model.encoder.name,
        architecture=model.config.architecture,
        words=len(model.vocabulary.learnt_words),
        names=len(model.vocabulary.names or ()),
        datasets="\n".join(f"| {name} | {train:,} | {dev:,} |" for name, train, dev in rows),
        report="\n".join([f"{first_line}.", *paragraphs]),
    )
    write_bytes(folder / _CARD_FILE, card.encode(errors="replace"))


def _name(path: Path) -> str:
    """The last part alone, which tells nothing of the machine, as text that is not Markdown."""
    return re.sub(r"[^\w .,-]|(?<!\w)_", r"\\\g<0>", " ".join(path.resolve().name.split()))


@dataclass(frozen=True)
class _Change:
    text: str
    gain: float  # above 1 is better, and below -1 is worse


def _what_changed(run: Run, base: TrainedModel, model: TrainedModel) -> list[str]:
    """What fine-tuning changed on the user's photos, in plain words."""
    device, sources, lines = run.encoder.device, run.sources, []
    for each in (base, model):
        each.network.to(device)
    photos = [photo for source in sources.photos for photo in source.dev or source.train]
    photos = evenly_spaced(photos, _MOST_PHOTOS)
    split = Split(photos, run.speeds.own.cache, model.vocabulary, run.settings.text)
    split.move_to(device)
    whose = "dev photos" if sources.has_dev else "of your photos"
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
    if not sources.has_dev:
        lines.append("It learnt from those photos of yours, so it will do less well on new ones.")
    return lines


def _on_own_photos(
    base: TrainedModel, model: TrainedModel, split: Split, where: str
) -> list[_Change]:
    features = split.features(range(len(split)))
    references = [example.captions for example in split.examples]
    before, after = _captions(base, features), _captions(model, features)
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
def _captions(model: TrainedModel, features: Tensor) -> list[str]:
    request = Request(model)
    return [caption.text for part in features.split(CHUNK) for caption in request.captions(part)]
