"""Whether two systems differ by more than chance."""

from collections.abc import Hashable, Sequence

import numpy as np

from capnet.errors import optional
from capnet.metrics.cider import CIDER
from capnet.metrics.segments import Numbers, Segment, bootstrap_sums, sum_by_group
from capnet.metrics.ter import TER


def ter_by_group(segments: Sequence[Segment], groups: Sequence[Hashable] | None) -> Numbers:
    """One TER for each image, or each article: its images are not independent of each other."""
    return TER.scores(sum_by_group(TER.statistics(segments), groups))["ter"]


def cider_resamples(segments: Sequence[Segment], groups: Sequence[Hashable] | None) -> Numbers:
    """CIDEr on resamples that are the same for every system, so that differences are paired."""
    return CIDER.scores(bootstrap_sums(sum_by_group(CIDER.statistics(segments), groups)))["cider"]


def wilcoxon(first: Numbers, second: Numbers) -> float:
    """The two-sided p of Wilcoxon's signed-rank test."""
    if np.array_equal(first, second):
        return 1.0
    return float(optional("scipy.stats", "news").wilcoxon(first, second).pvalue)
