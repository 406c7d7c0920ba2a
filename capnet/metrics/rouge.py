"""ROUGE-L (Lin 2004) as the COCO caption toolkit computes it, times 100."""

from capnet.metrics.segments import Segment, Tokens, mean_of

_BETA = 1.2


def _lcs_length(a: Tokens, b: Tokens) -> int:
    above = [0] * (len(b) + 1)
    for word in a:
        row = [0]
        for j, other in enumerate(b):
            row.append(above[j] + 1 if word == other else max(above[j + 1], row[j]))
        above = row
    return above[-1]


def _rouge_l(segment: Segment) -> float:
    common = [(_lcs_length(segment.caption, r), len(r)) for r in segment.references]
    if not any(shared for shared, _ in common):
        return 0.0
    # The best precision and the best recall may come from different references.
    precision = max(shared for shared, _ in common) / len(segment.caption)
    recall = max(shared / length for shared, length in common if length)
    return 100 * (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision)


ROUGE_L = mean_of(
    "rouge_l", "ROUGE-L", lambda segments: [_rouge_l(segment) for segment in segments]
)
