"""CHAIR (Rohrbach et al. 2018), times 100: how often a caption names an object that is not there.

An object is there if the photo's labels or any of its references name it. Lower is better.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from capnet.metrics.segments import Metric, Numbers, Segment
from capnet.text.name_grammar import plural
from capnet.text.names import shipped_names
from capnet.text.tokens import tokenize


class ObjectFinder:
    def __init__(self, wordings: Iterable[Sequence[str]]) -> None:
        """Each of `wordings` is an object's name, and then its synonyms."""
        self._objects: dict[tuple[str, ...], str] = {}
        names = shipped_names()[0]
        for row in wordings:
            for words in filter(None, map(tokenize, row)):
                for last in (words[-1], plural(words[-1], names)):
                    self._objects.setdefault((*words[:-1], last), row[0].lower())
        self._longest = max(map(len, self._objects), default=1)

    def __call__(self, words: Sequence[str]) -> list[str]:
        """An object for each mention. The longest wording wins, so a hot dog is no dog."""
        found, start = [], 0
        while start < len(words):
            spans = (tuple(words[start : start + n]) for n in range(self._longest, 0, -1))
            span = next((span for span in spans if span in self._objects), ())
            found += [self._objects[span]] if span else []
            start += len(span) or 1
        return found


def chair(find: ObjectFinder, objects_in: Callable[[str], Iterable[str]]) -> Metric:
    """`objects_in` gives the labels of a segment's photo."""

    def statistics(segments: Sequence[Segment]) -> Numbers:
        rows = []
        for segment in segments:
            there = {
                name
                for words in (*map(tokenize, objects_in(segment.photo)), *segment.references)
                for name in find(words)
            }
            mentions = find(segment.caption)
            false = sum(name not in there for name in mentions)
            rows.append((false > 0, 1, false, len(mentions)))
        return np.array(rows, np.float64)

    return Metric(
        {"chair_s": "CHAIRs", "chair_i": "CHAIRi"},
        statistics,
        lambda sums: {
            "chair_s": 100 * sums[..., 0] / sums[..., 1],
            "chair_i": 100 * sums[..., 2] / np.maximum(sums[..., 3], 1),
        },
        needs_references=False,
    )
