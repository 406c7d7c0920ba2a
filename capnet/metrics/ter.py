"""sacreBLEU's translation edit rate, as a ratio. Lower is better."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from capnet.metrics.segments import Metric, Numbers, Segment


@functools.lru_cache(maxsize=1 << 14)  # the slowest metric, and a comparison asks for it twice
def _edits_and_length(caption: str, *references: str) -> tuple[float, float]:
    import sacrebleu

    result: Any = sacrebleu.sentence_ter(caption, references)
    return result.num_edits, result.ref_length


def _statistics(segments: Sequence[Segment]) -> Numbers:
    rows = [_edits_and_length(" ".join(s.caption), *map(" ".join, s.references)) for s in segments]
    return np.array(rows, np.float64)


TER = Metric(
    {"ter": "TER"}, _statistics, lambda sums: {"ter": sums[..., 0] / np.maximum(sums[..., 1], 1e-9)}
)
