"""Seconds for one news caption, from the photo's file and the article's text, with nothing cached.

python -m benchmarks.news_speed RUN CORPUS
"""

from __future__ import annotations

import json
import statistics
import sys
import time
from pathlib import Path

import capnet
from benchmarks.timing import no_features

_WORDS = 500


def main(run: str, corpus: str) -> None:
    every = list({e.article or "": e.photo for e in capnet.load_dataset(corpus).dev}.items())
    first, *stories = every[:31]
    captioner = capnet.NewsCaptioner.load(run)

    def seconds(method: str, article: str, photo: Path) -> float:
        began = time.perf_counter()
        captioner.caption(photo, article, method=method)
        return time.perf_counter() - began

    def summary(each: list[float]) -> dict[str, float]:
        return {"median": round(statistics.median(each), 3), "slowest": round(max(each), 3)}

    figures = {}
    for method in ("kl", "words", "phrases"):
        seconds(method, *first)  # loads the parser
        each = [seconds(method, *story) for story in stories]
        # Ten different articles as one, against the mean of the same ten.
        tens = [stories[start : start + 10] for start in range(0, len(stories), 10)]
        joined = [seconds(method, "\n\n".join(text for text, _ in ten), ten[0][1]) for ten in tens]
        growth = round(statistics.mean(joined) / statistics.mean(each), 1)
        figures[method] = summary(each) | {"ten_times_longer": growth}

    seconds("article", *first)
    long = [(text.split(" "), photo) for text, photo in every[1:] if text.count(" ") >= _WORDS]
    cut = [(" ".join(words[:_WORDS]), photo) for words, photo in long[:30]]
    figures["article"] = summary([seconds("article", *story) for story in cut])
    print(json.dumps(figures))


if __name__ == "__main__":
    with no_features():
        main(*sys.argv[1:])
