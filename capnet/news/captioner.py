"""Captioning a photo from its article with a trained news model."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from capnet.devices import pick_device
from capnet.errors import CapnetError, PhotoError
from capnet.images import Photo, load_photo
from capnet.news.language import analyse, check_article
from capnet.news.model import NewsModel, load_news_model
from capnet.news.visual import Describer
from capnet.storage import read_text


@dataclass(frozen=True, kw_only=True)
class NewsCaption:
    text: str
    method: str
    image: str | None  # the path as given; None for an image in memory
    keywords: tuple[str, ...]  # the annotation model's, best first
    topics: tuple[float, ...]  # each topic's share of the photo and article together

    def __str__(self) -> str:
        return self.text


class NewsCaptioner:
    """Feng and Lapata's systems. Make one with `NewsCaptioner.load`."""

    def __init__(self, model: NewsModel | None, device: torch.device) -> None:
        self._model = model
        self._describer = Describer(model.config.visual, model.encoder, device) if model else None

    @classmethod
    def load(
        cls, model: str | os.PathLike[str] | None = None, *, device: str | None = None
    ) -> NewsCaptioner:
        """Open a run of `train_news`. Without one, there is only the `lead` method."""
        chosen = pick_device(device)
        return cls(None if model is None else load_news_model(Path(model).expanduser()), chosen)

    @property
    def methods(self) -> tuple[str, ...]:
        return self._model.methods if self._model else ("lead",)

    def topic_words(self, topic: int, count: int = 10) -> tuple[str, ...]:
        """The likeliest words of one topic."""
        if not (self._model and 0 <= topic < len(self._model.topics.alpha)):
            raise CapnetError(f"this model has no topic {topic}")
        topics = self._model.topics
        return topics.keywords(topics.annotation(np.arange(len(topics.alpha)) == topic), count)

    def caption(
        self,
        photo: Photo,
        article: str | os.PathLike[str] | None = None,
        *,
        method: str | None = None,
    ) -> NewsCaption:
        """`article` is the text itself, or a `Path` to it. The default method is the last one."""
        method = method or self.methods[-1]
        if method not in self.methods:
            cause = "this model has" if self._model else "without a trained model there is"
            raise CapnetError(f"no method {method!r}: {cause} only {', '.join(self.methods)}")
        sentences = analyse(text) if (text := self._article(article)) else []
        image = None if isinstance(photo, Image.Image) else os.fspath(photo)
        if not (self._model and self._describer):
            load_photo(photo, 1)
            return NewsCaption(
                text=sentences[0].text, method=method, image=image, keywords=(), topics=()
            )
        (described,) = self._describer.each([photo])
        if isinstance(described, PhotoError):
            raise described
        story = self._model.story(sentences, described)
        return NewsCaption(
            text=self._model.caption(story, method),
            method=method,
            image=image,
            keywords=story.keywords,
            topics=tuple(story.topics.tolist()),
        )

    def _article(self, article: str | os.PathLike[str] | None) -> str | None:
        if self._model and self._model.pool:
            if article is not None:
                raise CapnetError("this model was trained without articles; give it only a photo")
            return None
        if article is None:
            raise CapnetError("this method captions a photo from its article; give both")
        is_text = isinstance(article, str)
        if is_text and os.path.isfile(article):
            raise CapnetError(f"{article}: a string is the article's text; pass Path({article!r})")
        text = article if isinstance(article, str) else read_text(Path(article))
        check_article(text, "the text given" if is_text else os.fspath(article))
        return text
