"""CHAIR (Rohrbach et al. 2018), times 100: how often a caption names an object that is not there.

An object is there if the photo's labels or any of its references name it. Lower is better.
"""

from collections.abc import Callable, Iterable, Sequence

from capnet.metrics.segments import Metric, Segment, ratios_of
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

    def terms(segments: Sequence[Segment]) -> list[tuple[int, int, int, int]]:
        rows = []
        for segment in segments:
            there = {
                name
                for words in (*map(tokenize, objects_in(segment.photo)), *segment.references)
                for name in find(words)
            }
            mentions = find(segment.caption)
            false = sum(name not in there for name in mentions)
            rows.append((100 if false else 0, 1, 100 * false, len(mentions)))
        return rows

    return ratios_of({"chair_s": "CHAIRs", "chair_i": "CHAIRi"}, terms, needs_references=False)
