"""Whether two systems' TER differs by more than chance."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np
from scipy import stats

from capnet.metrics.segments import Numbers, Segment, sum_by_group
from capnet.metrics.ter import TER


def ter_by_group(segments: Sequence[Segment], groups: Sequence[Hashable] | None) -> Numbers:
    """One TER for each image, or each article: its images are not independent of each other."""
    return TER.scores(sum_by_group(TER.statistics(segments), groups))["ter"]


def wilcoxon(ours: Numbers, theirs: Numbers) -> float:
    """The two-sided p of Wilcoxon's signed-rank test."""
    if np.array_equal(ours, theirs):
        return 1.0
    return float(stats.wilcoxon(ours, theirs).pvalue)
