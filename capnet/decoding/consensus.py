"""Choosing the caption that the others agree with: minimum Bayes risk, on a likeness like CIDEr's.

The likeliest caption is often a short one that no person would write. The one that shares most
with the rest of the beam is likelier to share most with a person's.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from capnet.decoding.options import Hypothesis

_ORDERS = range(1, 5)
_SIGMA = 6.0
_TRUST = 2.0  # a caption's vote is the exponential of this times its score in the search


def by_consensus(
    captions: Sequence[Hypothesis], rarity: NDArray[np.float32], length_penalty: float
) -> list[Hypothesis]:
    """`captions`, most agreed with first. An n-gram weighs the sum of its words' `rarity`."""
    if len(captions) < 3:
        return list(captions)
    likeness = sum(_cosines([caption.words for caption in captions], n, rarity) for n in _ORDERS)
    lengths = np.array([len(caption.words) for caption in captions])
    likeness = likeness * np.exp(-((lengths - lengths[:, None]) ** 2) / (2 * _SIGMA**2))
    scores = np.array([caption.logprob for caption in captions]) / (lengths + 1) ** length_penalty
    support = likeness @ np.exp(_TRUST * (scores - scores.max()))
    return [captions[i] for i in np.argsort(-support, kind="stable")]


def _cosines(
    captions: Sequence[tuple[int, ...]], n: int, rarity: NDArray[np.float32]
) -> NDArray[np.float64]:
    columns: dict[tuple[int, ...], int] = {}
    found = [
        [columns.setdefault(words[i : i + n], len(columns)) for i in range(len(words) - n + 1)]
        for words in captions
    ]
    counts = np.array([np.bincount(np.array(own, int), minlength=len(columns)) for own in found])
    vectors = counts * rarity[np.array(list(columns), int).reshape(-1, n)].sum(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return vectors @ vectors.T
