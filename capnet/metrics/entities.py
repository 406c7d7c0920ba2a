"""Precision and recall of names: does a caption name whom and what the reference names?"""

import functools
import re
from collections.abc import Sequence

from capnet.metrics.segments import Segment, ratios_of
from capnet.text.tokens import tokenize

_AFTER_SENTENCE = re.compile(r"(?:(?<!\b[A-Z][a-z])(?<!\b[A-Z][a-z]{2})(?<!\b[A-Z])[.!?:]|\n)\W*")


@functools.lru_cache(maxsize=2048)  # a comparison asks again for every system
def name_words(*texts: str) -> frozenset[str]:
    """Words that `texts` capitalise inside a sentence and never write in lower case.

    The rule needs no tagger, so it favours no system that uses one, and it also finds names in
    a caption that is all lower case.
    """
    capitalised: set[str] = set()
    lower: set[str] = set()
    for text in texts:
        for sentence in _AFTER_SENTENCE.split(text):
            for position, chunk in enumerate(sentence.split()):
                first = next((c for c in chunk if c.isalnum()), "")
                if first.islower():
                    lower.update(tokenize(chunk))
                elif first.isupper() and position:
                    capitalised.update(tokenize(chunk)[:1])
    return frozenset(capitalised - lower - {"i"})


def _terms(segments: Sequence[Segment]) -> list[tuple[int, int, int, int]]:
    rows = []
    for segment in segments:
        predicted = segment.names.intersection(segment.caption)
        expected = segment.names.intersection(word for r in segment.references for word in r)
        right = len(predicted & expected)
        rows.append((100 * right, len(predicted), 100 * right, len(expected)))
    return rows


NAMES = ratios_of({"name_precision": "names P", "name_recall": "names R"}, _terms)
