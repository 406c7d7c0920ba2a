"""Captioning photos from their article."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from pydantic import Field

from capnet.errors import CapnetError, PhotoError, raising
from capnet.news.article.matching import Matcher
from capnet.news.article.pictured import checked_names, find_pictured
from capnet.news.article.portraits import check_names_fit
from capnet.news.article.ranking import assign_to_photos, nearest_sentence, rank
from capnet.news.article.reading import Article
from capnet.news.article.scorer import ArticleWeights, shipped_weights
from capnet.news.config import ARTICLE_METHODS
from capnet.news.language import as_sentences, check_article, parse
from capnet.news.model import METHODS, NewsModel, load_news_model
from capnet.news.paper.abstractive import ABSTRACTIVE_MODELS
from capnet.news.paper.visual import Describer
from capnet.news.people import People
from capnet.news.stories import read_article, read_corpus, without_headings
from capnet.photos.load import Photo, load_photo, photo_path
from capnet.runtime.devices import pick_device
from capnet.storage.files import user_path
from capnet.storage.settings import Settings

ArticleSource = str | os.PathLike[str] | None


@dataclass(frozen=True, kw_only=True)
class NewsCaption:
    text: str
    method: str
    image: str | None  # the path as given; None for an image in memory
    sources: tuple[str, ...] = ()  # the article's sentences that it came from
    guess: bool = False  # it names a person, and no `who` said that they are pictured
    alternatives: tuple[NewsCaption, ...] = ()  # with `n_best`, the runners-up in order
    keywords: tuple[str, ...] = ()  # the annotation model's, best first; the paper's methods only
    topics: tuple[float, ...] = ()  # each topic's share of the photo and article together

    def __str__(self) -> str:
        return self.text


class _Request(Settings):
    method: str
    n_best: int = Field(ge=1, le=100)
    max_words: int | None = Field(ge=1)
    who: tuple[str, ...]


class NewsCaptioner:
    """The `article` method, and Feng and Lapata's. Make one with `NewsCaptioner.load`."""

    def __init__(
        self, model: NewsModel | None, device: torch.device, no_cache: bool = False
    ) -> None:
        self._model, self._device, self._no_cache = model, device, no_cache
        self._describer = model and Describer(model.config.visual, model.encoder, device, no_cache)

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str | None = None,
        no_cache: bool = False,
    ) -> NewsCaptioner:
        """Open a run of `train_news`, or without one the shipped settings."""
        trained = None if model is None else load_news_model(user_path(model))
        return cls(trained, pick_device(device), no_cache)

    @property
    def methods(self) -> tuple[str, ...]:
        """The last is the default."""
        if self._model and self._model.pool:
            return self._model.methods
        return (*METHODS, *ARTICLE_METHODS) if self._model else ("lead", *ARTICLE_METHODS)

    def topic_words(self, topic: int, count: int = 10) -> tuple[str, ...]:
        """The likeliest words of one topic."""
        if not (self._model and 0 <= topic < len(self._model.topics.alpha)):
            raise CapnetError(f"this model has no topic {topic}")
        topics = self._model.topics
        one_hot = np.arange(len(topics.alpha)) == topic
        return topics.keywords(topics.annotation(one_hot), count)

    def caption(
        self,
        photo: Photo,
        article: ArticleSource = None,
        *,
        method: str | None = None,
        n_best: int = 1,
        max_words: int | None = None,
        who: str | Sequence[str] | None = None,
    ) -> NewsCaption:
        """`article` is the text itself, or a `Path` to a text, Markdown or HTML file.

        `who` holds the name of each person pictured. The caption names them and nobody else.
        """
        results = self.caption_story(
            [photo], article, method=method, n_best=n_best, max_words=max_words, who=who
        )
        return next(raising(results))

    def caption_story(
        self,
        photos: Iterable[Photo | PhotoError],
        article: ArticleSource = None,
        *,
        method: str | None = None,
        n_best: int = 1,
        max_words: int | None = None,
        who: str | Sequence[str] | None = None,
    ) -> list[NewsCaption | PhotoError]:
        """One result for each photo of a story. With `article`, no two get the same caption.

        `who` holds for every one of the photos.
        """
        request = self._request(method, n_best, max_words, checked_names(who))
        given = [photos] if isinstance(photos, str | os.PathLike | Image.Image) else list(photos)
        readable = [photo for photo in given if not isinstance(photo, PhotoError)]
        results = iter(self._caption_story(readable, self._article_text(article), request))
        return [photo if isinstance(photo, PhotoError) else next(results) for photo in given]

    def caption_corpus(
        self,
        corpus: str | os.PathLike[str],
        *,
        method: str | None = None,
        n_best: int = 1,
        max_words: int | None = None,
        image_column: str | None = None,
        caption_column: str | None = None,
    ) -> Iterator[NewsCaption | PhotoError]:
        """One result for each record of a corpus file, story by story. It needs no captions."""
        request = self._request(method, n_best, max_words)
        for story in read_corpus(user_path(corpus), image_column, caption_column):
            if isinstance(story, PhotoError):
                yield story
            else:
                text, photos = story
                yield from self._caption_story(photos, text, request)

    def _request(
        self, method: str | None, n_best: int, max_words: int | None, who: tuple[str, ...] = ()
    ) -> _Request:
        method = method or self.methods[-1]
        if method not in self.methods:
            cause = "this model has" if self._model else "without a trained model there is"
            raise CapnetError(f"no method {method!r}: {cause} only {', '.join(self.methods)}")
        if method != "article" and (n_best != 1 or max_words is not None):
            raise CapnetError(f"`n_best` and `max_words` are for the article method, not {method}")
        if method != "article" and who:
            raise CapnetError(f"`who` is for the article method, not {method}")
        options = {"method": method, "n_best": n_best, "max_words": max_words, "who": who}
        return _Request.checked(options)

    def _caption_story(
        self, photos: Sequence[Photo], text: str, request: _Request
    ) -> list[NewsCaption | PhotoError]:
        write = self._by_article if request.method in ARTICLE_METHODS else self._by_paper
        return list(write(photos, without_headings(text, only_above=True), request))

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self._device, self._no_cache)

    @cached_property
    def _weights(self) -> ArticleWeights:
        return self._model.article if self._model and self._model.article else shipped_weights()

    def _by_article(
        self, photos: Sequence[Photo], text: str, request: _Request
    ) -> Iterator[NewsCaption | PhotoError]:
        article = Article(text)
        pictured = find_pictured(article, request.who)
        check_names_fit(pictured, request.max_words)
        results = list(self._matcher.evidence(photos))
        readable = [result for result in results if not isinstance(result, PhotoError)]
        if request.method == "nearest":
            similarities = (self._matcher.sentences(article, evidence) for evidence in readable)
            chosen = [[nearest_sentence(article, by_number)] for by_number in similarities]
        else:
            matches = (self._matcher.match(article, evidence) for evidence in readable)
            ranked = [rank(match, self._weights, request.max_words, pictured) for match in matches]
            chosen = assign_to_photos(ranked, request.n_best)
        for photo, result in zip(photos, results, strict=True):
            if isinstance(result, PhotoError):
                yield result
                continue
            best, *others = (
                NewsCaption(
                    text=caption.text,
                    method=request.method,
                    image=photo_path(photo),
                    sources=caption.sources,
                    guess=not pictured and bool(article.people.named_in(caption.text)),
                )
                for caption in chosen.pop(0)
            )
            yield replace(best, alternatives=tuple(others))

    def _by_paper(
        self, photos: Sequence[Photo], text: str, request: _Request
    ) -> Iterator[NewsCaption | PhotoError]:
        model, method = self._model, request.method
        spans = list(parse(text)) if text else []
        sentences, people = as_sentences(spans), People(spans)

        def result(photo: Photo, caption: str) -> NewsCaption:
            return NewsCaption(
                text=caption,
                method=method,
                image=photo_path(photo),
                sources=(caption,) if sentences and method not in ABSTRACTIVE_MODELS else (),
                guess=bool(people.named_in(caption)),
            )

        if not (model and self._describer):  # `lead`, which only checks that each photo opens
            for photo in photos:
                try:
                    load_photo(photo, 1)
                    yield result(photo, sentences[0].text)
                except PhotoError as error:
                    yield error
            return
        for photo, descriptors in zip(photos, self._describer.describe(photos), strict=True):
            if isinstance(descriptors, PhotoError):
                yield descriptors
                continue
            document = model.document(sentences, descriptors)
            best = result(photo, model.caption(document, method))
            yield replace(best, keywords=document.keywords, topics=tuple(document.topics.tolist()))

    def _article_text(self, article: ArticleSource) -> str:
        if self._model and self._model.pool:
            if article is not None:
                raise CapnetError("this model was trained without articles; give it only a photo")
            return ""
        if article is None:
            raise CapnetError("this method captions a photo from its article; give both")
        if not isinstance(article, str):
            return read_article(user_path(article))
        if os.path.isfile(article):
            raise CapnetError(f"{article}: a string is the article's text; pass Path({article!r})")
        check_article(article, "the text given")
        return article
