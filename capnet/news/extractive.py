"""Section 5: the caption is the article's sentence that is most like the photo."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from capnet.errors import optional
from capnet.metrics.segments import Numbers
from capnet.news.story import Story

_FEWEST_WORDS = 3  # less is a heading or a scrap


def word_overlap(keywords: Iterable[str], sentence: Iterable[str]) -> float:
    """Equation 2."""
    ours, theirs = set(keywords), set(sentence)
    return len(ours & theirs) / len(ours | theirs)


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
DISTANCES: dict[str, Callable[[Story], Numbers]] = {
    "overlap": lambda s: -np.array([word_overlap(s.keywords, each.words) for each in s.sentences]),
    "cosine": lambda s: -cosine_similarity(s.keywords, [each.words for each in s.sentences]),
    "kl": lambda s: kl_divergence(s.topics, s.sentence_topics),
    "js": lambda s: js_divergence(s.topics, s.sentence_topics),
}


def ranked_sentences(story: Story, method: str) -> list[int]:
    """Nearest first. Of two that tie, the earlier comes first."""
    scraps = np.array([len(sentence.words) < _FEWEST_WORDS for sentence in story.sentences])
    return np.lexsort((DISTANCES[method](story), scraps)).tolist()


def extract(story: Story, method: str) -> str:
    return story.sentences[ranked_sentences(story, method)[0]].text
