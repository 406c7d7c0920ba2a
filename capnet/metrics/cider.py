"""CIDEr-D (Vedantam et al. 2015), times 100, with frequencies from the scored references."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from capnet.metrics.segments import Segment, Tokens, mean_of, ngrams

_SIGMA = 6.0
_ORDERS = range(1, 5)


def _values(segments: Sequence[Segment]) -> list[float]:
    photos_with = Counter(
        gram
        for segment in segments
        for gram in {g for r in segment.references for n in _ORDERS for g in ngrams(r, n)}
    )

    def tf_idf(tokens: Tokens, n: int) -> dict[tuple[str, ...], float]:
        return {
            gram: count * math.log(len(segments) / max(1, photos_with[gram]))
            for gram, count in ngrams(tokens, n).items()
        }

    values = []
    for segment in segments:
        total = 0.0
        for n in _ORDERS:
            ours = tf_idf(segment.caption, n)
            for reference in segment.references:
                theirs = tf_idf(reference, n)
                clipped = sum(min(w, theirs[g]) * theirs[g] for g, w in ours.items() if g in theirs)
                if clipped:
                    norms = math.hypot(*ours.values()) * math.hypot(*theirs.values())
                    gap = len(segment.caption) - len(reference)
                    total += clipped / norms * math.exp(-(gap**2) / (2 * _SIGMA**2))
        values.append(100 * 10 * total / len(_ORDERS) / len(segment.references))
    return values


CIDER = mean_of("cider", _values)
