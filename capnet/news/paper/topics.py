"""Section 4: LDA over words and visual terms, and the keywords that it gives a photo."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from capnet.errors import CapnetError, optional
from capnet.metrics.segments import Numbers
from capnet.news.config import TopicsConfig
from capnet.news.language import Sentence
from capnet.news.paper.visual import Terms

DocumentTerms = tuple[Iterable[str], Iterable[int]]  # content words and visual terms

_ETA = 0.01  # the prior on a topic's terms
_EM_STEPS = 30
_BLOCK = 64  # documents inferred together; it keeps the cost linear in the article's length


@dataclass(frozen=True)
class TopicModel:
    words: tuple[str, ...]
    term_given_topic: NDArray[np.float32]  # [words, then visual terms; topics]
    alpha: NDArray[np.float32]  # [topics]: the prior on a document's topics

    @cached_property
    def word_ids(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.words)}

    def counts(self, documents: Iterable[DocumentTerms]) -> sparse.csr_array:
        """Bags of terms [documents, terms]. Unknown words are left out."""
        terms = [_term_ids(document, self.word_ids) for document in documents]
        return bags(terms, len(self.term_given_topic))

    def infer(self, counts: sparse.csr_array) -> Numbers:
        """P(z | d) [documents, topics], by EM with the topics fixed.

        Unlike Gibbs sampling, this gives one answer. The prior keeps every topic above zero,
        and is the answer for a document with no known term.
        """
        blocks = []
        for start in range(0, counts.shape[0], _BLOCK):
            block = counts[start : start + _BLOCK]
            present = np.unique(block.indices)
            frequencies = block[:, present].toarray().astype(np.float32)
            given_topic = self.term_given_topic[present]
            theta = np.ones((len(frequencies), len(self.alpha)), np.float32)
            for _ in range(_EM_STEPS):
                theta = self.alpha + theta * ((frequencies / (theta @ given_topic.T)) @ given_topic)
            blocks.append(theta / theta.sum(1, keepdims=True, dtype=np.float64))
        return np.concatenate(blocks)

    def annotation(self, topics: Numbers) -> Numbers:
        """Equation 1: P(w | d_Mix) for each of `words`. Visual terms are no part of the output."""
        probabilities = self.term_given_topic[: len(self.words)] @ topics.astype(np.float32)
        return probabilities / probabilities.sum(dtype=np.float64)

    def keywords(self, annotation: Numbers, count: int) -> tuple[str, ...]:
        return tuple(self.words[i] for i in np.argsort(-annotation, kind="stable")[:count])


@dataclass(frozen=True)
class MixDocument:
    """The paper's d_Mix: a photo's visual terms and its article's words. Every system starts here.

    It has no field for a caption, so none can reach a system.
    """

    sentences: Sequence[Sentence]  # none, on a dataset without articles
    visual_terms: Terms
    model: TopicModel
    keyword_count: int
    neighbour_weight: float

    @cached_property
    def topics(self) -> Numbers:
        """P(z | d_Mix)."""
        words = [word for sentence in self.sentences for word in sentence.content]
        return self.model.infer(self.model.counts([(words, self.visual_terms)]))[0]

    @cached_property
    def annotation(self) -> Numbers:
        return self.model.annotation(self.topics)

    @cached_property
    def keywords(self) -> tuple[str, ...]:
        return self.model.keywords(self.annotation, self.keyword_count)

    @cached_property
    def sentence_topics(self) -> Numbers:
        """[sentences, topics]. A sentence is too short alone, so its neighbours count too."""
        counts = self.model.counts((sentence.content, ()) for sentence in self.sentences)
        size = len(self.sentences)
        after = sparse.eye_array(size, k=1).tocsr()  # SciPy 1.12 cannot add diagonals of size 1
        with_neighbours = counts + self.neighbour_weight * (after + after.T) @ counts
        return self.model.infer(sparse.csr_array(with_neighbours))


def bags(rows: Sequence[Sequence[int]], width: int) -> sparse.csr_array:
    """How often each of `width` ids occurs in each row."""
    row = np.repeat(np.arange(len(rows)), [len(ids) for ids in rows])
    column = np.fromiter((i for ids in rows for i in ids), np.int64, len(row))
    return sparse.csr_array((np.ones(len(row), np.float32), (row, column)), (len(rows), width))


def train_topics(
    documents: Sequence[DocumentTerms],
    visual_terms: int,
    count: int,
    config: TopicsConfig,
    seed: int,
) -> TopicModel:
    """Each document is a d_Mix: an article with its captions and its photos' visual terms."""
    word_counts = Counter(word for words, _ in documents for word in words)
    frequent = [word for word, n in word_counts.items() if n >= config.min_count]
    words = sorted(frequent or word_counts)
    if not words:
        raise CapnetError("the training text holds no content words")
    ids = {word: i for i, word in enumerate(words)}
    with warnings.catch_warnings(action="ignore"):
        lda = optional("tomotopy", "news").LDAModel(k=count, eta=_ETA, seed=seed + 1)
        for document in documents:
            if terms := _term_ids(document, ids):
                lda.add_doc(list(map(str, terms)))
        lda.train(config.iterations, workers=1)  # more workers would not repeat from a seed
    weights = np.full((len(words) + visual_terms, count), _ETA, np.float32)
    used = [int(term) for term in lda.used_vocabs]
    weights[used] = np.transpose(
        [lda.get_topic_word_dist(k, normalize=False) for k in range(count)]
    )
    alpha = np.nan_to_num(np.array(lda.alpha, np.float32), nan=0.1).clip(1e-4, 1e3)
    return TopicModel(tuple(words), weights / weights.sum(0), alpha)


def _term_ids(document: DocumentTerms, ids: dict[str, int]) -> list[int]:
    words, visual = document
    return [ids[word] for word in words if word in ids] + [len(ids) + int(v) for v in visual]
