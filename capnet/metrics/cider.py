"""CIDEr-D (Vedantam et al. 2015), times 100, with frequencies from the scored references."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

from capnet.metrics.segments import Ngram, Segment, Tokens, mean_of, ngrams

ORDERS = range(1, 5)  # of the n-grams
SIGMA = 6.0  # of the Gaussian penalty on a difference in length, in words
_SCALE = 10 * 100  # the paper's factor, and the one that all scores here have


class _TfIdf(NamedTuple):
    weights: dict[Ngram, float]
    norms: list[float]  # by n-gram order
    length: int


class Cider:
    def __init__(self, corpus: Sequence[Sequence[Tokens]]) -> None:
        """`corpus` has each photo's references. An n-gram weighs less the more photos have it."""
        frequency: Counter[Ngram] = Counter()
        for references in corpus:
            frequency.update({gram for tokens in references for gram in _all_ngrams(tokens)})
        self._max_idf = math.log(len(corpus)) if corpus else 0.0
        self._idf = {gram: math.log(len(corpus) / n) for gram, n in frequency.items() if n > 1}

    def scores(self, captions: Sequence[Tokens], references: Sequence[Tokens]) -> list[float]:
        """Of several captions for one photo."""
        vectors = [self._tf_idf(reference) for reference in references]
        return [
            _SCALE * sum(_similarity(caption, reference) for reference in vectors) / len(vectors)
            for caption in map(self._tf_idf, captions)
        ]

    def among(self, references: Sequence[Tokens]) -> float:
        """The mean score of one photo's references, each against the others."""
        pairs = list(permutations(map(self._tf_idf, references), 2))
        return _SCALE * sum(_similarity(*pair) for pair in pairs) / len(pairs)

    def _tf_idf(self, tokens: Tokens) -> _TfIdf:
        counts = Counter(_all_ngrams(tokens))
        weights = {gram: n * self._idf.get(gram, self._max_idf) for gram, n in counts.items()}
        squares = [0.0] * len(ORDERS)
        for gram, weight in weights.items():
            squares[len(gram) - 1] += weight**2
        return _TfIdf(weights, [math.sqrt(square) for square in squares], len(tokens))


def _all_ngrams(tokens: Tokens) -> list[Ngram]:
    return [gram for n in ORDERS for gram in ngrams(tokens, n)]


def _similarity(caption: _TfIdf, reference: _TfIdf) -> float:
    """The clipped cosine, averaged over the orders, times the length penalty."""
    total = 0.0
    for gram, weight in caption.weights.items():
        if reference_weight := reference.weights.get(gram):
            norms = caption.norms[len(gram) - 1] * reference.norms[len(gram) - 1]
            total += min(weight, reference_weight) * reference_weight / norms
    length_penalty = math.exp(-((caption.length - reference.length) ** 2) / (2 * SIGMA**2))
    return total / len(ORDERS) * length_penalty


def cider_of_each(segments: Sequence[Segment]) -> list[float]:
    cider = Cider([segment.references for segment in segments])
    return [cider.scores([segment.caption], segment.references)[0] for segment in segments]


CIDER = mean_of("cider", "CIDEr-D", cider_of_each)
