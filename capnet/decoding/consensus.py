"""Choosing the caption that the others agree with: minimum Bayes risk, by a CIDEr-like score.

The likeliest caption is often a short one that no person would write. The one that shares most
with the rest of the beam is likelier to share most with a person's. Captions drawn from the model
are better judges still: they vary as people's do, where the beam's are all alike.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from capnet.decoding.stepper import Hypothesis
from capnet.metrics.cider import ORDERS, SIGMA

_SHARPNESS = 2.0  # a caption's vote is the exponential of this times its score in the search


def by_consensus(captions: Sequence[Hypothesis], rarity: NDArray[np.float32]) -> list[Hypothesis]:
    """`captions`, most agreed with by each other first."""
    if len(captions) < 3:
        return list(captions)
    scores = np.array([caption.score for caption in captions])
    support = _similarity(captions, captions, rarity) @ np.exp(_SHARPNESS * (scores - scores.max()))
    return [captions[i] for i in np.argsort(-support, kind="stable")]


def by_votes(
    captions: Sequence[Hypothesis], drawn: Sequence[Hypothesis], rarity: NDArray[np.float32]
) -> list[Hypothesis]:
    """`captions`, most agreed with by those `drawn` first."""
    if len(captions) < 2:
        return list(captions)
    support = _similarity(captions, drawn, rarity).sum(axis=1)
    return [captions[i] for i in np.argsort(-support, kind="stable")]


def _similarity(
    captions: Sequence[Hypothesis], judges: Sequence[Hypothesis], rarity: NDArray[np.float32]
) -> NDArray[np.float64]:
    """[captions, judges]. An n-gram weighs the sum of its words' `rarity`."""
    rows: dict[tuple[int, ...], int] = {}
    ours, theirs = ([rows.setdefault(c.words, len(rows)) for c in cs] for cs in (captions, judges))
    tables = (_vectors(list(rows), n, rarity) for n in ORDERS)
    cosines = sum(vectors[ours] @ vectors[theirs].T for vectors in tables)
    lengths = np.array(list(map(len, rows)))
    return cosines * np.exp(-((lengths[ours, None] - lengths[theirs]) ** 2) / (2 * SIGMA**2))


def _vectors(
    captions: Sequence[tuple[int, ...]], n: int, rarity: NDArray[np.float32]
) -> NDArray[np.float64]:
    columns: dict[tuple[int, ...], int] = {}
    ngrams = [
        [columns.setdefault(words[i : i + n], len(columns)) for i in range(len(words) - n + 1)]
        for words in captions
    ]
    counts = np.array([np.bincount(np.array(ids, int), minlength=len(columns)) for ids in ngrams])
    vectors = counts * rarity[np.array(list(columns), int).reshape(-1, n)].sum(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
