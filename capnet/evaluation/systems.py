"""What a SYSTEM of `capnet compare` names, as something that captions a split."""

import functools
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from capnet.captioner import Captioner
from capnet.datasets import Example
from capnet.errors import CapnetError, raising
from capnet.evaluation.score import captions_for
from capnet.model.folder import CONFIG_FILE, WEIGHTS_FILE, load_model
from capnet.news.article.writer import ARTICLE_METHODS
from capnet.news.captioner import NewsCaptioner
from capnet.news.language import analyse
from capnet.news.model import NewsModel, is_news_model, load_news_model
from capnet.news.paper.visual import Describer
from capnet.request import Request
from capnet.runtime.progress import progress

log = logging.getLogger(__name__)


# By row name, each example's caption with its own photo and with the shuffled one.
CaptionPairs = dict[str, list[tuple[str, str]]]


@dataclass(frozen=True)
class System:
    source: str
    methods: dict[str, str]  # by row name
    needs_article: bool
    trained_on: frozenset[int]
    captions: Callable[[Sequence[Example], Sequence[int]], CaptionPairs]


def open_systems(
    specs: Sequence[str], device: torch.device, no_cache: bool, options: Mapping[str, Any]
) -> list[System]:
    """Load everything first, so that a wrong name is told before any work.

    `options` are those of `Captioner.caption`, for the systems that take them.
    """
    specs = list(dict.fromkeys(specs))
    whole_runs = {spec: load_news_model(Path(spec)) for spec in specs if is_news_model(Path(spec))}
    offered = [method for model in whole_runs.values() for method in model.methods]
    systems = []
    for spec in specs:
        folder, _, method = spec.rpartition(":")
        if model := whole_runs.get(spec):
            # Methods go by their own names, unless another run offers the same.
            rows = {m if offered.count(m) == 1 else f"{spec}:{m}": m for m in model.methods}
            systems.append(_news(spec, model, rows, device, no_cache))
        elif spec == "lead":
            if offered.count("lead") != 1:
                systems.append(_news(spec, None, {spec: spec}, device, no_cache))
        elif spec in ARTICLE_METHODS:
            # Beside a run that has adapted them, the shipped settings get a row of their own.
            name = f"shipped:{spec}" if offered.count(spec) == 1 else spec
            systems.append(_news(spec, None, {name: spec}, device, no_cache))
        elif folder and not os.path.exists(spec) and os.path.isdir(folder):
            model = load_news_model(Path(folder))
            if method not in model.methods:
                raise CapnetError(f"{spec}: that model has only {', '.join(model.methods)}")
            systems.append(_news(spec, model, {spec: method}, device, no_cache))
        elif os.path.isfile(spec) and Path(spec).name not in (CONFIG_FILE, WEIGHTS_FILE):
            systems.append(_captions_file(spec))
        else:
            taken = spec in (*offered, *ARTICLE_METHODS, "empty")
            systems.append(_neural(spec, f"./{spec}" if taken else spec, device, no_cache, options))
    if not systems:
        raise CapnetError("name at least one system")
    return systems


def _captions_file(spec: str) -> System:
    def captions(examples: Sequence[Example], shuffled: Sequence[int]) -> CaptionPairs:
        photos = [example.photo.absolute() for example in examples]
        found = captions_for(Path(spec), photos, Path(os.path.commonpath(photos)))
        if (missing := found.count(None)) == len(found):
            raise CapnetError(f"{spec}: it names none of these photos, such as {photos[0].name}")
        if missing:
            log.warning("%s: no caption for %d photo(s), which score as empty", spec, missing)
        return {spec: _with_shuffled([text or "" for text in found], shuffled)}

    return System(spec, {spec: "file"}, False, frozenset(), captions)


def _with_shuffled(texts: Sequence[str], shuffled: Sequence[int]) -> list[tuple[str, str]]:
    return [(text, texts[other]) for text, other in zip(texts, shuffled, strict=True)]


def _neural(
    spec: str, name: str, device: torch.device, no_cache: bool, options: Mapping[str, Any]
) -> System:
    model = load_model(spec)
    Request(model, **options)  # wrong options are refused now

    def captions(examples: Sequence[Example], shuffled: Sequence[int]) -> CaptionPairs:
        photos = progress([example.photo for example in examples], name, "photo")
        results = Captioner(model, device, no_cache=no_cache).caption(photos, **options)
        return {name: _with_shuffled([caption.text for caption in results], shuffled)}

    return System(spec, {name: model.config.architecture}, False, model.trained_on, captions)


def _news(
    spec: str, model: NewsModel | None, rows: dict[str, str], device: torch.device, no_cache: bool
) -> System:
    def captions(examples: Sequence[Example], shuffled: Sequence[int]) -> CaptionPairs:
        topical = {name: m for name, m in rows.items() if model and m not in ARTICLE_METHODS}
        pairs: CaptionPairs = {}
        if model and topical:
            describer = Describer(model.config.visual, model.encoder, device, no_cache)
            pairs = _by_topics(model, topical, examples, shuffled, describer)
        captioner = NewsCaptioner(model, device, no_cache)
        return {
            name: pairs.get(name) or _by_story(captioner, method, examples, shuffled)
            for name, method in rows.items()
        }

    needs_article = model is None or not model.pool
    return System(spec, rows, needs_article, model.trained_on if model else frozenset(), captions)


def _by_story(
    captioner: NewsCaptioner, method: str, examples: Sequence[Example], shuffled: Sequence[int]
) -> list[tuple[str, str]]:
    stories: dict[str | None, list[int]] = {}
    for i, example in enumerate(examples):
        stories.setdefault(example.article, []).append(i)
    pairs: dict[int, tuple[str, str]] = {}
    for article, indices in progress(stories.items(), method, "story"):
        photos = [examples[i].photo for i in indices]
        right = list(raising(captioner.caption_story(photos, article, method=method)))
        photos = [examples[shuffled[i]].photo for i in indices]
        wrong = list(raising(captioner.caption_story(photos, article, method=method)))
        pairs |= {i: (a.text, b.text) for i, a, b in zip(indices, right, wrong, strict=True)}
    return [pairs[i] for i in range(len(examples))]


def _by_topics(
    model: NewsModel,
    rows: dict[str, str],
    examples: Sequence[Example],
    shuffled: Sequence[int],
    describer: Describer,
) -> CaptionPairs:
    """The paper's methods together, because they share each story's topics."""
    photos = list(raising(describer.describe(example.photo for example in examples)))
    parse = functools.lru_cache(maxsize=16)(analyse)
    pairs: CaptionPairs = {name: [] for name in rows}
    for i, example in enumerate(progress(examples, "topic models", "photo")):
        sentences = [] if model.pool else parse(example.article or "")
        right, wrong = (model.document(sentences, photos[j]) for j in (i, shuffled[i]))
        for name, method in rows.items():
            pairs[name].append((model.caption(right, method), model.caption(wrong, method)))
    return pairs
