"""Section 5: the sentence, or without an article the training caption, nearest to the photo."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from capnet.errors import optional
from capnet.metrics.segments import Numbers
from capnet.news.language import Sentence
from capnet.news.paper.topics import MixDocument, TopicModel, bags

_FEWEST_WORDS = 3  # anything shorter is a heading or a fragment


def word_overlap(keywords: Iterable[str], sentence: Iterable[str]) -> float:
    """Equation 2."""
    keyword_set, word_set = set(keywords), set(sentence)
    return len(keyword_set & word_set) / len(keyword_set | word_set)


def cosine_similarity(keywords: Sequence[str], sentences: Sequence[Sequence[str]]) -> Numbers:
    """Equation 3, in the tf-idf space of these sentences."""
    space = optional("sklearn.feature_extraction.text", "news").TfidfVectorizer(analyzer=list)
    return (space.fit_transform(sentences) @ space.transform([keywords]).T).toarray()[:, 0]


def kl_divergence(p: Numbers, q: Numbers) -> Numbers:
    """Equation 4, along the last axis."""
    return (p * np.log2(p / q)).sum(-1)


def js_divergence(p: Numbers, q: Numbers) -> Numbers:
    """Equation 5."""
    middle = (p + q) / 2
    return (kl_divergence(p, middle) + kl_divergence(q, middle)) / 2


# Each sentence's distance from the photo.
DISTANCES: dict[str, Callable[[MixDocument], Numbers]] = {
    "overlap": lambda d: -np.array([word_overlap(d.keywords, s.words) for s in d.sentences]),
    "cosine": lambda d: -cosine_similarity(d.keywords, [s.words for s in d.sentences]),
    "kl": lambda d: kl_divergence(d.topics, d.sentence_topics),
    "js": lambda d: js_divergence(d.topics, d.sentence_topics),
}


def ranked_sentences(document: MixDocument, method: str) -> list[Sentence]:
    """Nearest first. Of two that tie, the earlier comes first."""
    is_fragment = np.array([len(sentence.words) < _FEWEST_WORDS for sentence in document.sentences])
    return [document.sentences[i] for i in np.lexsort((DISTANCES[method](document), is_fragment))]


@dataclass(frozen=True)
class CaptionPool:
    captions: tuple[str, ...]
    log_topics: NDArray[np.float32]  # [captions, topics]

    def nearest(self, topics: Numbers) -> str:
        # Of equation 4, only -sum(p log q) differs between candidates.
        return self.captions[int((self.log_topics @ topics.astype(np.float32)).argmax())]


def build_pool(
    photos: Sequence[Sequence[tuple[str, Sequence[str]]]], model: TopicModel, sibling_weight: float
) -> CaptionPool:
    """`photos` holds each photo's captions with their content words.

    A caption's neighbours are the other captions of its photo.
    """
    counts = model.counts((words, ()) for captions in photos for _, words in captions)
    photo_of = bags([[i] for i, captions in enumerate(photos) for _ in captions], len(photos))
    siblings = photo_of @ (photo_of.T @ counts) - counts
    topics = model.infer(sparse.csr_array(counts + sibling_weight * siblings))
    texts = tuple(" ".join(text.split()) for captions in photos for text, _ in captions)
    return CaptionPool(texts, np.log(topics).astype(np.float32))
