"""The model card of a run folder: the README.md that a model hub shows."""

import re
from pathlib import Path

import yaml

from capnet.model.folder import TrainedModel
from capnet.storage.downloads import is_hub_id
from capnet.storage.writing import write_bytes
from capnet.training.config import Config
from capnet.training.data import Sources

CARD_FILE = "README.md"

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


def write_card(
    folder: Path, settings: Config, model: TrainedModel, sources: Sources, report: str
) -> None:
    """One that is there already stays, since its owner may have added to it."""
    if (folder / CARD_FILE).exists():
        return
    header = {"library_name": "capnet", "pipeline_tag": "image-to-text", "tags": ["capnet"]}
    origin = ""
    if init := settings.init:
        is_public = is_hub_id(init) and not Path(init).exists()
        origin = {"shipped": " from its shipped model"}.get(init, " from an earlier model")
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
    write_bytes(folder / CARD_FILE, card.encode(errors="replace"))


def _name(path: Path) -> str:
    """The last part alone, which tells nothing of the machine, as text that is not Markdown."""
    return re.sub(r"[^\w .,-]|(?<!\w)_", r"\\\g<0>", " ".join(path.resolve().name.split()))
