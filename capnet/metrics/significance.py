"""Whether two systems differ by more than chance."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np
from scipy import stats

from capnet.metrics import RESAMPLES
from capnet.metrics.cider import CIDER
from capnet.metrics.segments import Numbers, Segment, sum_by_group
from capnet.metrics.ter import TER


def ter_by_group(segments: Sequence[Segment], groups: Sequence[Hashable] | None) -> Numbers:
    """One TER for each image, or each article: its images are not independent of each other."""
    return TER.scores(sum_by_group(TER.statistics(segments), groups))["ter"]


def cider_resamples(segments: Sequence[Segment], groups: Sequence[Hashable] | None) -> Numbers:
    """CIDEr on resamples that are the same for every system, so that differences are paired."""
    statistics = sum_by_group(CIDER.statistics(segments), groups)
    count, draws = len(statistics), np.random.default_rng(0)
    sums = [statistics[draws.integers(count, size=count)].sum(axis=0) for _ in range(RESAMPLES)]
    return CIDER.scores(np.array(sums))["cider"]


def gain(ours: Numbers, theirs: Numbers) -> tuple[float, float]:
    """The 95% interval of the difference between two systems' resamples."""
    low, high = np.percentile(ours - theirs, [2.5, 97.5])
    return float(low), float(high)


def wilcoxon(ours: Numbers, theirs: Numbers) -> float:
    """The two-sided p of Wilcoxon's signed-rank test."""
    if np.array_equal(ours, theirs):
        return 1.0
    return float(stats.wilcoxon(ours, theirs).pvalue)
