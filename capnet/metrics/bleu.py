"""Corpus BLEU-1 to BLEU-4 (Papineni et al. 2002), times 100."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from capnet.metrics.segments import Metric, Ngram, Numbers, Segment, ngrams

_LABELS = {f"bleu{n}": f"BLEU-{n}" for n in range(1, 5)}


def _statistics(segments: Sequence[Segment], fewest_ngrams: int) -> Numbers:
    rows = []
    for segment in segments:
        length = len(segment.caption)
        closest = min((len(r) for r in segment.references), key=lambda n: (abs(n - length), n))
        matches, totals = [], []
        for n in range(1, 5):
            allowed: Counter[Ngram] = Counter()
            for reference in segment.references:
                allowed |= Counter(ngrams(reference, n))
            matches.append((Counter(ngrams(segment.caption, n)) & allowed).total())
            totals.append(max(length - n + 1, fewest_ngrams))
        rows.append([length, closest, *matches, *totals])
    return np.array(rows, np.float64)


def _scores(sums: Numbers) -> dict[str, Numbers]:
    length, reference_length = np.maximum(sums[..., 0], 1e-9), sums[..., 1]
    brevity = np.exp(np.minimum(0, 1 - reference_length / length))
    products = np.cumprod(sums[..., 2:6] / np.maximum(sums[..., 6:10], 1), axis=-1)
    return {f"bleu{n}": 100 * brevity * products[..., n - 1] ** (1 / n) for n in range(1, 5)}


# NLTK counts one n-gram for a caption too short to have any; the COCO toolkit counts none.
BLEU_VARIANTS = {
    "coco": Metric(_LABELS, partial(_statistics, fewest_ngrams=0), _scores),
    "nltk": Metric(_LABELS, partial(_statistics, fewest_ngrams=1), _scores),
}
