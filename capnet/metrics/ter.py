"""sacreBLEU's translation edit rate, as a ratio. Lower is better."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from capnet.metrics.segments import Metric, Numbers, Segment


def _statistics(segments: Sequence[Segment]) -> Numbers:
    from sacrebleu.metrics import TER as Scorer  # noqa: N811

    scorer = Scorer()
    results = [
        scorer.sentence_score(" ".join(s.caption), [" ".join(r) for r in s.references])
        for s in segments
    ]
    return np.array([(r.num_edits, r.ref_length) for r in results], np.float64)  # type: ignore[attr-defined]


TER = Metric(_statistics, lambda sums: {"ter": sums[..., 0] / np.maximum(sums[..., 1], 1e-9)})
