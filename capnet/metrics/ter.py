"""sacreBLEU's translation edit rate, as a ratio. Lower is better."""

import functools
from collections.abc import Sequence
from typing import Any

from capnet.metrics.segments import Segment, ratios_of


@functools.lru_cache(maxsize=1 << 14)  # the slowest metric, and a comparison asks for it twice
def _edits_and_length(caption: str, *references: str) -> tuple[float, float]:
    import sacrebleu

    result: Any = sacrebleu.sentence_ter(caption, references)
    return result.num_edits, result.ref_length


def _terms(segments: Sequence[Segment]) -> list[tuple[float, float]]:
    return [_edits_and_length(" ".join(s.caption), *map(" ".join, s.references)) for s in segments]


TER = ratios_of({"ter": "TER"}, _terms)
