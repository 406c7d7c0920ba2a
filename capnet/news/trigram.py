"""An interpolated Kneser-Ney trigram model, and its adaptation to a photo (equations 9 to 11)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from capnet.metrics.segments import Numbers

Ids = NDArray[np.int64]

START, END, UNKNOWN = range(3)  # the ids before the first word's
DISCOUNT = 0.75


@dataclass(frozen=True)
class Trigram:
    """P(w | u v) = trigrams[u v, w] + left(u v) * (bigrams[v, w] + left(v) * unigram[w]).

    The sparse rows hold discounted probabilities, and `left` is what a row lacks of 1.
    """

    frequency: Numbers  # [words]: P_back(w)
    unigram: Numbers  # [words]: Kneser-Ney's, from the number of words that precede w
    bigrams: sparse.csr_array  # [words, words]
    histories: Ids  # u * words + v, sorted, for each row of `trigrams`
    trigrams: sparse.csr_array  # [histories, words]


@dataclass(frozen=True)
class Table:
    """Log probabilities among a few words: log P(w | u v) is `logprob[row[u, v], w]`."""

    row: Ids
    logprob: Numbers


def train_trigram(sentences: Sequence[Sequence[int]], size: int) -> Trigram:
    stream = np.fromiter((i for s in sentences for i in (START, START, *s, END)), np.int64)
    predicted = stream[2:] != START
    u, v, w = stream[:-2][predicted], stream[1:-1][predicted], stream[2:][predicted]
    histories, row = np.unique(u * size + v, return_inverse=True)
    trigrams = sparse.csr_array((np.ones(len(w)), (row, w)), (len(histories), size))
    # Lower orders count contexts, not occurrences.
    kinds = trigrams.tocoo()
    bigrams = sparse.csr_array(
        (np.ones(kinds.nnz), (histories[kinds.row] % size, kinds.col)), (size, size)
    )
    return Trigram(
        frequency=_add_one(np.bincount(w, minlength=size)),
        unigram=_add_one(np.bincount(bigrams.indices, minlength=size)),
        bigrams=_discounted(bigrams),
        histories=histories,
        trigrams=_discounted(trigrams),
    )


def scaling(model: Trigram, ids: Ids, annotation: Numbers, beta: float) -> Numbers:
    """Equation 10: alpha(w), given the annotation probabilities of the words `ids`.

    The annotation model knows only content words. They share the probability that they have in
    the background model, and every other word keeps alpha = 1.
    """
    alpha = np.ones(len(model.frequency))
    if len(ids):
        background = model.frequency[ids]
        alpha[ids] = (annotation / annotation.sum() * background.sum() / background) ** beta
    return alpha


def adapted(model: Trigram, alpha: Numbers, ids: Ids) -> Table:
    """Equations 9 and 11 among the words `ids`. z(h) sums over the whole vocabulary."""
    size, count = len(model.unigram), len(ids)
    bigrams = model.bigrams[ids]
    left = 1 - bigrams.sum(axis=1)
    after_one = bigrams[:, ids].toarray() + left[:, None] * model.unigram[ids]
    z_one = bigrams @ alpha + left * (model.unigram @ alpha)

    wanted = ids[:, None] * size + ids
    found = np.searchsorted(model.histories, wanted).clip(max=len(model.histories) - 1)
    u, v = np.nonzero(model.histories[found] == wanted)
    trigrams = model.trigrams[found[u, v]]
    left = 1 - trigrams.sum(axis=1)
    after_two = trigrams[:, ids].toarray() + left[:, None] * after_one[v]
    z_two = trigrams @ alpha + left * z_one[v]

    row = np.tile(np.arange(count), (count, 1))  # an unseen history falls back on its last word
    row[u, v] = count + np.arange(len(u))
    z = np.concatenate([z_one, z_two])
    with np.errstate(divide="ignore"):  # START never follows anything
        return Table(row, np.log(np.concatenate([after_one, after_two]) * alpha[ids] / z[:, None]))


def _add_one(counts: Ids) -> Numbers:
    smoothed = counts + 1.0
    smoothed[START] = 0
    return smoothed / smoothed.sum()


def _discounted(counts: sparse.csr_array) -> sparse.csr_array:
    totals = np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
    return sparse.csr_array(
        ((counts.data - DISCOUNT) / totals, counts.indices, counts.indptr), counts.shape
    )
