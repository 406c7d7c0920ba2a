"""Training every news system on a corpus, or KL alone on a dataset without articles."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from capnet.datasets import Dataset, Example, load_dataset
from capnet.datasets.dataset import fingerprints
from capnet.encoders import describe
from capnet.errors import CapnetError, PhotoError
from capnet.model.folder import WEIGHTS_FILE, refuse_to_overwrite
from capnet.news import language
from capnet.news.article.fitting import adapt
from capnet.news.config import NewsConfig, Tuned
from capnet.news.language import Sentence
from capnet.news.model import NewsModel, save_news_model
from capnet.news.paper import abstractive
from capnet.news.paper.corpus import ParsedArticle, count_corpus
from capnet.news.paper.extractive import build_pool
from capnet.news.paper.topics import DocumentTerms, train_topics
from capnet.news.paper.visual import Describer, cluster, visual_terms
from capnet.news.stories import has_articles, usable
from capnet.news.tuning import ParsedExample, best_annotator, tune_realisation
from capnet.photos.load import photo_digest
from capnet.photos.tally import with_results
from capnet.runtime.devices import pick_device
from capnet.runtime.progress import progress
from capnet.storage.configs import load_config
from capnet.storage.files import read_text
from capnet.storage.writing import check_writable

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class NewsTrainingResult:
    folder: Path
    methods: tuple[str, ...]
    skipped: int  # rows and photos that were named in a warning and left out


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
    torch_device, folder = pick_device(device), Path(out)
    refuse_to_overwrite(folder)
    dataset = load_dataset(data, image_column=image_column, caption_column=caption_column)
    with_articles = has_articles(dataset.train)
    extra_path = settings.abstractive.extra_text
    extra_text = read_text(Path(extra_path)) if extra_path and with_articles else ""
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

    # An article with several photos is one document, so that its words count once.
    groups: dict[object, list[ParsedExample]] = defaultdict(list)
    for item in train:
        groups[item.example.article if with_articles else item.example.photo].append(item)
    articles = [_parse_captions(group) for group in groups.values()] if with_articles else []
    model = best_annotator(_annotators(list(groups.values()), articles, settings), dev)
    if with_articles:
        paragraphs = progress(extra_text.split("\n\n"), "parsing extra text", "passage")
        extra = [sentence for paragraph in paragraphs for sentence in language.analyse(paragraph)]
        model = replace(model, corpus=count_corpus(articles, extra))
        for method in abstractive.ABSTRACTIVE_MODELS:
            model = tune_realisation(model, method, dev)
        if settings.article.stories:
            stories = [[item.example for item in group] for group in groups.values()]
            model = replace(model, article=adapt(stories, settings, torch_device, no_cache))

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
    parsed: dict[str, list[Sentence]] = {"": []}
    items = []
    for example, photo in with_results(examples, photos, f"reading {split}"):
        text = (example.article or "") if with_articles else ""
        if text not in parsed:
            parsed[text] = language.analyse(text)
        items.append(ParsedExample(example, photo, parsed[text]))
    return items


def _parse_captions(items: Sequence[ParsedExample]) -> ParsedArticle:
    captions = [caption for item in items for caption in item.example.captions]
    return items[0].sentences, [language.analyse(caption) for caption in captions]


def _annotators(
    groups: list[list[ParsedExample]], articles: list[ParsedArticle], settings: NewsConfig
) -> Iterator[NewsModel]:
    """A model for each number of topics and neighbour weight, with no abstractive part yet."""
    photos = [item.photo for group in groups for item in group]
    centres = cluster(photos, settings.visual, settings.seed)
    documents: list[DocumentTerms] = []
    pool_captions = []  # without articles: each photo's captions, with their content words
    for i, group in enumerate(groups):
        if articles:
            text, parsed_captions = articles[i]
            words = [word for s in chain(text, *parsed_captions) for word in s.content]
        else:
            captions = [(c, language.plain_content(c)) for e in group for c in e.example.captions]
            pool_captions.append(captions)
            words = [word for _, content in captions for word in content]
        terms = [visual_terms(item.photo, centres, settings.visual).tolist() for item in group]
        documents.append((words, list(chain(*terms))))
    for count in progress(settings.topics.count, "topic models", "model"):
        topics = train_topics(documents, len(centres), count, settings.topics, settings.seed)
        for weight in settings.topics.neighbour_weight:
            pool = build_pool(pool_captions, topics, weight) if pool_captions else None
            tuned = Tuned(neighbour_weight=weight)
            yield NewsModel(settings, tuned, None, centres, topics, None, pool, frozenset())
