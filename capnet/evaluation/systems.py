"""What a SYSTEM of `capnet compare` names, as something that captions a split."""

import functools
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from capnet.captioner import Captioner
from capnet.datasets import Example
from capnet.errors import CapnetError, optional
from capnet.evaluation.score import captions_for
from capnet.model.folder import CONFIG_FILE, WEIGHTS_FILE, load_model
from capnet.news.config import ARTICLE_METHODS, is_news_model
from capnet.request import Request
from capnet.runtime.progress import progress
from capnet.storage.files import user_path

if TYPE_CHECKING:
    from capnet.news.model import NewsModel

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
    whole_runs = {spec: _news_model(spec) for spec in specs if is_news_model(user_path(spec))}
    offered = [method for model in whole_runs.values() for method in model.methods]
    systems = []
    for spec in specs:
        path = user_path(spec)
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
        elif folder and not os.path.exists(path) and os.path.isdir(user_path(folder)):
            model = _news_model(folder)
            if method not in model.methods:
                raise CapnetError(f"{spec}: that model has only {', '.join(model.methods)}")
            systems.append(_news(spec, model, {spec: method}, device, no_cache))
        elif os.path.isfile(path) and path.name not in (CONFIG_FILE, WEIGHTS_FILE):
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
        found = captions_for(user_path(spec), photos, Path(os.path.commonpath(photos)))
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
    spec: str, model: "NewsModel | None", rows: dict[str, str], device: torch.device, no_cache: bool
) -> System:
    from capnet.evaluation import news_systems

    captions = functools.partial(news_systems.captions, model, rows, device, no_cache)
    needs_article = model is None or not model.pool
    return System(spec, rows, needs_article, model.trained_on if model else frozenset(), captions)


def _news_model(folder: str) -> "NewsModel":
    optional("scipy", "news")
    from capnet.news.model import load_news_model

    return load_news_model(user_path(folder))
