"""A trained news model: its parts, the systems that they make, and its folder on disk."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from capnet.errors import CapnetError, reason
from capnet.model.folder import CONFIG_FILE, WEIGHTS_FILE
from capnet.news.article.scorer import ArticleWeights
from capnet.news.config import ARTICLE_METHODS, MODEL_KIND, NewsConfig, Tuned, is_news_model
from capnet.news.language import Sentence
from capnet.news.paper import abstractive, extractive
from capnet.news.paper.corpus import CorpusModel, Lexicon
from capnet.news.paper.extractive import CaptionPool
from capnet.news.paper.topics import MixDocument, TopicModel
from capnet.news.paper.trigram import Trigram
from capnet.news.paper.visual import Descriptors, visual_terms
from capnet.storage.encoder_spec import EncoderSpec
from capnet.storage.files import content_hash, read_bytes, stamp, unstamp
from capnet.storage.settings import Settings
from capnet.storage.tensors import read_tensors, write_tensors
from capnet.storage.writing import write_bytes

FORMAT_VERSION = 2  # version 1 has no distilled towers
METHODS = ("lead", *extractive.DISTANCES, *abstractive.ABSTRACTIVE_MODELS)

_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


@dataclass(frozen=True)
class NewsModel:
    config: NewsConfig
    tuned: Tuned
    centres: NDArray[np.float32]
    topics: TopicModel
    encoder: EncoderSpec | None = None  # None for SIFT
    corpus: CorpusModel | None = None  # if it was trained with articles
    pool: CaptionPool | None = None  # if it was trained without
    trained_on: frozenset[int] = frozenset()
    article: ArticleWeights | None = None

    @property
    def methods(self) -> tuple[str, ...]:
        """Those that were trained."""
        if self.pool:
            return ("kl",)
        return (*METHODS, *ARTICLE_METHODS) if self.article else METHODS

    def document(self, sentences: Sequence[Sentence], photo: Descriptors) -> MixDocument:
        terms = visual_terms(photo, self.centres, self.config.visual)
        keywords = self.config.topics.keywords
        return MixDocument(sentences, terms, self.topics, keywords, self.tuned.neighbour_weight)

    def caption(self, document: MixDocument, method: str) -> str:
        if self.pool:
            return self.pool.nearest(document.topics)
        if method == "lead":
            return document.sentences[0].text
        if method in extractive.DISTANCES:
            return extractive.ranked_sentences(document, method)[0].text
        assert self.corpus
        tuned, config = getattr(self.tuned, method), self.config.abstractive
        captions = abstractive.captions_by_length(document, method, self.corpus, config, tuned.beta)
        return abstractive.best_caption(captions, tuned.length, config.length_sigma)


class _ConfigFile(Settings):
    config: NewsConfig
    tuned: Tuned
    encoder: EncoderSpec | None
    topic_words: tuple[str, ...]
    words: tuple[str, ...] | None
    unknown_words: int
    captions: tuple[str, ...] | None
    article: ArticleWeights | None = None


def save_news_model(model: NewsModel, folder: Path) -> None:
    corpus, pool = model.corpus, model.pool
    content = _ConfigFile(
        config=model.config,
        tuned=model.tuned,
        encoder=model.encoder,
        topic_words=model.topics.words,
        words=corpus.lexicon.words if corpus else None,
        unknown_words=corpus.lexicon.unknown_words if corpus else 0,
        captions=pool.captions if pool else None,
        article=model.article,
    )
    arrays: dict[str, Any] = {
        "centres": model.centres,
        "term_given_topic": model.topics.term_given_topic,
        "alpha": model.topics.alpha,
        "trained_on": np.array(sorted(model.trained_on), np.int64),
    }
    if pool:
        arrays["log_topics"] = pool.log_topics
    if corpus:
        arrays |= {"selection": corpus.selection, "adjacent": corpus.adjacent}
        arrays |= {field.name: getattr(corpus.trigram, field.name) for field in fields(Trigram)}
    tensors: dict[str, torch.Tensor] = {}
    for name, array in arrays.items():
        if sparse.issparse(array):
            tensors |= {f"{name}.{p}": torch.as_tensor(getattr(array, p)) for p in _SPARSE_PARTS}
        else:
            tensors[name] = torch.from_numpy(array)
    write_tensors(folder / WEIGHTS_FILE, MODEL_KIND, FORMAT_VERSION, tensors, _texts_hash(content))
    stamped = stamp(MODEL_KIND, FORMAT_VERSION, content.model_dump(mode="json"))
    write_bytes(folder / CONFIG_FILE, stamped)


def load_news_model(folder: Path) -> NewsModel:
    path, weights = folder / CONFIG_FILE, folder / WEIGHTS_FILE
    if not is_news_model(folder):
        raise CapnetError(f"{folder}: not a news model. `capnet news train` makes one")
    stored = unstamp(MODEL_KIND, FORMAT_VERSION, read_bytes(path), path)
    content = _ConfigFile.checked(stored, lambda key: f"{path}: ")
    tensors, notes = read_tensors(weights, MODEL_KIND, FORMAT_VERSION)
    if not _texts_hash(content).items() <= notes.items():
        raise CapnetError(f"{weights}: not trained with the words in {path}")

    def array(name: str) -> Any:
        if name in tensors:
            return tensors[name].numpy()
        *parts, shape = (tensors[f"{name}.{part}"].numpy() for part in _SPARSE_PARTS)
        matrix = sparse.csr_array(tuple(parts), tuple(shape))
        matrix.check_format()  # SciPy's kernels trust the indices
        return matrix

    try:
        corpus = pool = None
        if content.captions is not None:
            pool = CaptionPool(content.captions, array("log_topics"))
        else:
            trigram = Trigram(*(array(field.name) for field in fields(Trigram)))
            lexicon = Lexicon(content.words or (), content.unknown_words)
            corpus = CorpusModel(lexicon, trigram, array("selection"), array("adjacent"))
        topics = TopicModel(content.topic_words, array("term_given_topic"), array("alpha"))
        centres, trained_on = array("centres"), frozenset(array("trained_on").tolist())
    except (KeyError, ValueError) as error:
        raise CapnetError(f"{weights}: damaged: {reason(error)}") from error
    parts = centres, topics, content.encoder, corpus, pool, trained_on, content.article
    return NewsModel(content.config, content.tuned, *parts)


def _texts_hash(content: _ConfigFile) -> dict[str, str]:
    return {"texts_sha256": content_hash([content.topic_words, content.words, content.captions])}
