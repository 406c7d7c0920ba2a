"""What a SYSTEM of `capnet compare` names, as something that captions a split."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from capnet.captioner import Captioner
from capnet.datasets import Example
from capnet.errors import CapnetError, PhotoError
from capnet.model_folder import load_model
from capnet.news.language import analyse
from capnet.news.model import NewsModel, is_news_model, load_news_model
from capnet.news.visual import Describer
from capnet.progress import progress

# By row name, each example's caption with its own photo and with the other one.
Captions = dict[str, list[tuple[str, str]]]


@dataclass(frozen=True)
class System:
    source: str
    methods: dict[str, str]  # by row name
    needs_article: bool
    trained_on: frozenset[int]
    captions: Callable[[Sequence[Example], Sequence[int]], Captions]


def open_systems(specs: Sequence[str], device: torch.device) -> list[System]:
    """Load everything first, so that a wrong name is told before any work."""
    specs = list(dict.fromkeys(specs))
    whole_runs = {spec: load_news_model(Path(spec)) for spec in specs if is_news_model(Path(spec))}
    offered = [method for model in whole_runs.values() for method in model.methods]
    systems = []
    for spec in specs:
        folder, _, method = spec.rpartition(":")
        if model := whole_runs.get(spec):
            # Methods go by their own names, unless another run offers the same.
            rows = {m if offered.count(m) == 1 else f"{spec}:{m}": m for m in model.methods}
            systems.append(_news(spec, model, rows, device))
        elif spec == "lead":
            if offered.count("lead") != 1:
                systems.append(System(spec, {spec: spec}, True, frozenset(), _lead))
        elif folder and not os.path.exists(spec) and os.path.isdir(folder):
            model = load_news_model(Path(folder))
            if method not in model.methods:
                raise CapnetError(f"{spec}: that model has only {', '.join(model.methods)}")
            systems.append(_news(spec, model, {spec: method}, device))
        else:
            taken = spec in (*offered, "empty")
            systems.append(_neural(spec, f"./{spec}" if taken else spec, device))
    if not systems:
        raise CapnetError("name at least one system")
    return systems


def _lead(examples: Sequence[Example], others: Sequence[int]) -> Captions:
    leads = (analyse(example.article or "")[0].text for example in examples)
    return {"lead": [(lead, lead) for lead in leads]}


def _neural(spec: str, name: str, device: torch.device) -> System:
    model = load_model(spec)

    def captions(examples: Sequence[Example], others: Sequence[int]) -> Captions:
        photos = progress([example.photo for example in examples], name, "photo")
        texts = [caption.text for caption in Captioner(model, device).caption(photos)]
        return {name: [(text, texts[other]) for text, other in zip(texts, others, strict=True)]}

    return System(spec, {name: model.config.architecture}, False, model.trained_on, captions)


def _news(spec: str, model: NewsModel, rows: dict[str, str], device: torch.device) -> System:
    def captions(examples: Sequence[Example], others: Sequence[int]) -> Captions:
        photos = []
        for photo in Describer(model.config.visual, model.encoder, device).each(
            e.photo for e in examples
        ):
            if isinstance(photo, PhotoError):
                raise photo
            photos.append(photo)
        parse = functools.lru_cache(maxsize=16)(analyse)
        found: Captions = {name: [] for name in rows}
        for i, example in enumerate(progress(examples, spec, "photo")):
            sentences = [] if model.pool else parse(example.article or "")
            own, other = (model.story(sentences, photos[j]) for j in (i, others[i]))
            for name, method in rows.items():
                found[name].append((model.caption(own, method), model.caption(other, method)))
        return found

    return System(spec, rows, not model.pool, model.trained_on, captions)
