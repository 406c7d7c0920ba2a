"""The captions of a comparison's news systems. Only these need the `news` extra."""

import functools
from collections.abc import Sequence

import torch

from capnet.datasets import Example
from capnet.errors import raising
from capnet.news.captioner import NewsCaptioner
from capnet.news.config import ARTICLE_METHODS
from capnet.news.language import analyse
from capnet.news.model import NewsModel
from capnet.news.paper.visual import Describer
from capnet.runtime.progress import progress


def captions(
    model: NewsModel | None,
    rows: dict[str, str],
    device: torch.device,
    no_cache: bool,
    examples: Sequence[Example],
    shuffled: Sequence[int],
) -> dict[str, list[tuple[str, str]]]:
    """`rows` has each row's method."""
    topical = {name: m for name, m in rows.items() if model and m not in ARTICLE_METHODS}
    pairs = {}
    if model and topical:
        describer = Describer(model.config.visual, model.encoder, device, no_cache)
        pairs = _by_topics(model, topical, examples, shuffled, describer)
    captioner = NewsCaptioner(model, device, no_cache)
    return {
        name: pairs.get(name) or _by_story(captioner, method, examples, shuffled)
        for name, method in rows.items()
    }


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
) -> dict[str, list[tuple[str, str]]]:
    """The paper's methods together, because they share each story's topics."""
    photos = list(raising(describer.describe(example.photo for example in examples)))
    parse = functools.lru_cache(maxsize=16)(analyse)
    pairs: dict[str, list[tuple[str, str]]] = {name: [] for name in rows}
    for i, example in enumerate(progress(examples, "topic models", "photo")):
        sentences = [] if model.pool else parse(example.article or "")
        right, wrong = (model.document(sentences, photos[j]) for j in (i, shuffled[i]))
        for name, method in rows.items():
            pairs[name].append((model.caption(right, method), model.caption(wrong, method)))
    return pairs
