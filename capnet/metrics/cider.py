"""CIDEr-D (Vedantam et al. 2015), times 100, with frequencies from the scored references."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import permutations
from typing import NamedTuple

from capnet.metrics.segments import Segment, mean_of

_SIGMA = 6.0
_ORDERS = range(1, 5)

Words = Sequence[Hashable]  # as text or as ids
Gram = tuple[Hashable, ...]


class _Vector(NamedTuple):
    weights: dict[Gram, float]
    norms: list[float]  # by n-gram order
    length: int


class Cider:
    def __init__(self, corpus: Sequence[Sequence[Words]]) -> None:
        """`corpus` has each photo's references. An n-gram weighs less the more photos have it."""
        photos = Counter(gram for own in corpus for gram in {g for r in own for g in _grams(r)})
        self._rarest = math.log(len(corpus)) if corpus else 0.0
        self._rarity = {g: math.log(len(corpus) / n) for g, n in photos.items() if n > 1}

    def scores(self, captions: Sequence[Words], references: Sequence[Words]) -> list[float]:
        """Of several captions for one photo."""
        theirs = [self._vector(reference) for reference in references]
        return [
            1000 * sum(_likeness(ours, each) for each in theirs) / len(theirs)
            for ours in map(self._vector, captions)
        ]

    def among(self, references: Sequence[Words]) -> float:
        """The mean score of one photo's references, each against the others."""
        pairs = list(permutations(map(self._vector, references), 2))
        return 1000 * sum(_likeness(*pair) for pair in pairs) / len(pairs)

    def _vector(self, words: Words) -> _Vector:
        weights = {
            gram: count * self._rarity.get(gram, self._rarest)
            for gram, count in Counter(_grams(words)).items()
        }
        squares = [0.0] * len(_ORDERS)
        for gram, weight in weights.items():
            squares[len(gram) - 1] += weight**2
        return _Vector(weights, [math.sqrt(square) for square in squares], len(words))


def _grams(words: Words) -> list[Gram]:
    return [gram for n in _ORDERS for gram in zip(*(words[i:] for i in range(n)), strict=False)]


def _likeness(ours: _Vector, theirs: _Vector) -> float:
    total = 0.0
    for gram, mine in ours.weights.items():
        if other := theirs.weights.get(gram):
            order = len(gram) - 1
            total += min(mine, other) * other / (ours.norms[order] * theirs.norms[order])
    return total / len(_ORDERS) * math.exp(-((ours.length - theirs.length) ** 2) / (2 * _SIGMA**2))


def cider_of_each(segments: Sequence[Segment]) -> list[float]:
    cider = Cider([segment.references for segment in segments])
    return [cider.scores([segment.caption], segment.references)[0] for segment in segments]


CIDER = mean_of("cider", cider_of_each)
