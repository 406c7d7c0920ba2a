"""Training every news system on a corpus, or KL alone on a dataset without articles.

Settings are chosen by dev CIDEr, because TER would choose the shortest captions.
"""

import functools
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

from capnet.datasets import Dataset, Example, load_dataset
from capnet.datasets.dataset import fingerprints
from capnet.encoders import describe
from capnet.errors import CapnetError, PhotoError
from capnet.metrics import CIDER, segments_of
from capnet.model.folder import WEIGHTS_FILE, refuse_to_overwrite
from capnet.news import language
from capnet.news.article.fitting import adapt
from capnet.news.config import NewsConfig, Realisation, Tuned
from capnet.news.language import Sentence
from capnet.news.model import NewsModel, save_news_model
from capnet.news.paper import abstractive, extractive
from capnet.news.paper.corpus import count_corpus
from capnet.news.paper.topics import DocumentTerms, train_topics
from capnet.news.paper.visual import Describer, Descriptors, cluster, visual_terms
from capnet.news.stories import has_articles, usable
from capnet.photos.load import photo_digest
from capnet.photos.tally import with_results
from capnet.runtime.devices import pick_device
from capnet.runtime.progress import progress
from capnet.storage.configs import load_config
from capnet.storage.files import read_text, user_path
from capnet.storage.writing import check_writable

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class NewsTrainingResult:
    folder: Path
    methods: tuple[str, ...]
    skipped: int  # rows and photos that were named in a warning and left out


@dataclass(frozen=True)
class ParsedExample:
    """An example after the slow work: its photo described and its article parsed."""

    example: Example
    photo: Descriptors
    sentences: Sequence[Sentence]


# The examples of one article, or without articles of one photo. The topic model takes them as one
# document, so that an article's words count once.
Story = list[ParsedExample]


def train_news(
    config: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    device: str | None = None,
    no_cache: bool = False,
    image_column: str | None = None,
    caption_column: str | None = None,
) -> NewsTrainingResult:
    """Train on the train split, tune on dev, and save the model in `out`."""
    settings = load_config(NewsConfig, config, overrides)
    torch_device, folder = pick_device(device), user_path(out)
    refuse_to_overwrite(folder)
    dataset = load_dataset(data, image_column=image_column, caption_column=caption_column)
    with_articles = has_articles(dataset.train)
    extra_path = settings.abstractive.extra_text
    extra_text = read_text(user_path(extra_path)) if extra_path and with_articles else ""
    if with_articles:
        language.parser()  # if spaCy's model is missing, fail before the slow work
    encoder = None
    if settings.visual.source == "encoder":
        encoder = describe(settings.encoder.name, settings.encoder.weights, settings.encoder.speed)
    check_writable(folder / WEIGHTS_FILE, overwrite=False)

    describer = Describer(settings.visual, encoder, torch_device, no_cache)
    apart = _apart_from_held_out(dataset)
    train = _parse(apart, describer, with_articles, "train")
    dev = _parse(dataset.dev, describer, with_articles, "dev")
    if not (train and dev):
        raise CapnetError(f"{data}: training needs a usable photo in both train and dev")
    log.info("training on %d photos, tuning on %d", len(train), len(dev))

    stories = _as_stories(train, with_articles)
    if with_articles:
        model = _train_papers_systems(stories, dev, extra_text, settings)
    else:
        model = _train_kl_alone(stories, dev, settings)
    if with_articles and settings.article.stories:
        examples = [[item.example for item in story] for story in stories]
        model = replace(model, article=adapt(examples, settings, torch_device, no_cache))

    hashes = (fingerprints(item.example, photo_digest(item.example.photo)) for item in train)
    save_news_model(replace(model, encoder=encoder, trained_on=frozenset().union(*hashes)), folder)
    skipped = dataset.skipped + len(apart) + len(dataset.dev) - len(train) - len(dev)
    return NewsTrainingResult(folder=folder, methods=model.methods, skipped=skipped)


def _apart_from_held_out(dataset: Dataset) -> list[Example]:
    def identities(example: Example) -> set[str]:
        try:
            return {photo_digest(example.photo), example.article or ""} - {""}
        except PhotoError:  # reported later, when the photo is read
            return set()

    held_out = set().union(*map(identities, dataset.dev + dataset.test))
    apart = [example for example in dataset.train if held_out.isdisjoint(identities(example))]
    if shared := len(dataset.train) - len(apart):
        log.warning("not training on %d photo(s) whose file or article is in dev or test", shared)
    return apart


def _parse(
    examples: Sequence[Example], describer: Describer, with_articles: bool, split: str
) -> list[ParsedExample]:
    examples = usable(examples) if with_articles else examples
    photos = describer.describe(example.photo for example in examples)
    analyse = functools.cache(language.analyse)  # several photos can have one article
    return [
        ParsedExample(example, photo, analyse(example.article or "") if with_articles else [])
        for example, photo in with_results(examples, photos, f"reading {split}")
    ]


def _as_stories(items: Sequence[ParsedExample], with_articles: bool) -> list[Story]:
    stories: dict[object, Story] = defaultdict(list)
    for item in items:
        stories[item.example.article if with_articles else item.example.photo].append(item)
    return list(stories.values())


def _captions(story: Story) -> list[str]:
    return [caption for item in story for caption in item.example.captions]


def _train_papers_systems(
    stories: Sequence[Story], dev: Sequence[ParsedExample], extra_text: str, settings: NewsConfig
) -> NewsModel:
    articles = [(s[0].sentences, list(map(language.analyse, _captions(s)))) for s in stories]
    words = [
        [word for sentence in chain(text, *captions) for word in sentence.content]
        for text, captions in articles
    ]
    model = _best_annotator(_annotators(stories, words, settings), dev)
    paragraphs = progress(extra_text.split("\n\n"), "parsing extra text", "passage")
    extra = [sentence for paragraph in paragraphs for sentence in language.analyse(paragraph)]
    model = replace(model, corpus=count_corpus(articles, extra))
    for method in abstractive.ABSTRACTIVE_MODELS:
        model = _tune_realisation(model, method, dev)
    return model


def _train_kl_alone(
    stories: Sequence[Story], dev: Sequence[ParsedExample], settings: NewsConfig
) -> NewsModel:
    photos = [[(text, language.plain_content(text)) for text in _captions(s)] for s in stories]
    words = [[word for _, content in captions for word in content] for captions in photos]
    models = (
        replace(m, pool=extractive.build_pool(photos, m.topics, m.tuned.neighbour_weight))
        for m in _annotators(stories, words, settings)
    )
    return _best_annotator(models, dev)


def _annotators(
    stories: Sequence[Story], words: Sequence[list[str]], settings: NewsConfig
) -> Iterator[NewsModel]:
    """A model for each number of topics and neighbour weight, from each story's content `words`."""
    photos = [item.photo for story in stories for item in story]
    centres = cluster(photos, settings.visual, settings.seed)
    documents: list[DocumentTerms] = []
    for story, content in zip(stories, words, strict=True):
        terms = [visual_terms(item.photo, centres, settings.visual).tolist() for item in story]
        documents.append((content, list(chain(*terms))))
    for count in progress(settings.topics.count, "topic models", "model"):
        topics = train_topics(documents, len(centres), count, settings.topics, settings.seed)
        for weight in settings.topics.neighbour_weight:
            yield NewsModel(settings, Tuned(neighbour_weight=weight), centres, topics)


def _best_annotator(models: Iterable[NewsModel], dev: Sequence[ParsedExample]) -> NewsModel:
    """The model whose extractive systems score best on average. They share its topics."""

    def score(model: NewsModel) -> float:
        documents = [model.document(item.sentences, item.photo) for item in dev]
        ciders = {
            method: _cider([model.caption(document, method) for document in documents], dev)
            for method in model.methods
            if method in extractive.DISTANCES
        }
        log.info(
            "%d topics, neighbour weight %g: dev CIDEr %s",
            len(model.topics.alpha),
            model.tuned.neighbour_weight,
            ", ".join(f"{method} {cider:.1f}" for method, cider in ciders.items()),
        )
        return fmean(ciders.values())

    return max(models, key=score)


def _tune_realisation(model: NewsModel, method: str, dev: Sequence[ParsedExample]) -> NewsModel:
    assert model.corpus
    config = model.config.abstractive
    documents = [model.document(item.sentences, item.photo) for item in dev]
    unadapted = method == "words" and config.word_equation == 7
    ciders = {}
    for beta in config.beta[:1] if unadapted else config.beta:
        searches = [
            abstractive.captions_by_length(document, method, model.corpus, config, beta)
            for document in progress(documents, f"{method}, beta {beta}", "photo")
        ]
        for length in config.length:
            captions = [abstractive.best_caption(s, length, config.length_sigma) for s in searches]
            ciders[Realisation(beta=beta, length=length)] = _cider(captions, dev)
    best = max(ciders, key=ciders.__getitem__)
    log.info("%s: beta %g, %d words: dev CIDEr %.1f", method, best.beta, best.length, ciders[best])
    return replace(model, tuned=model.tuned.model_copy(update={method: best}))


def _cider(captions: Sequence[str], dev: Sequence[ParsedExample]) -> float:
    return CIDER(segments_of(captions, [item.example.captions for item in dev]))["cider"]
