"""Seconds for one news caption, from the photo's file and the article's text.

python benchmarks/news_speed.py RUN CORPUS
"""

from __future__ import annotations

import json
import statistics
import sys
import time
from pathlib import Path

import capnet


def main(run: str, corpus: str) -> None:
    captioner = capnet.NewsCaptioner.load(run)
    stories = list({e.article or "": e.photo for e in capnet.load_dataset(corpus).dev}.items())[:30]

    def seconds(method: str, article: str, photo: Path) -> float:
        began = time.perf_counter()
        captioner.caption(photo, article, method=method)
        return time.perf_counter() - began

    figures = {}
    for method in ("kl", "words", "phrases"):
        seconds(method, *stories[0])  # loads the parser
        each = [seconds(method, *story) for story in stories]
        # Ten different articles as one, against the mean of the same ten.
        tens = [stories[start : start + 10] for start in range(0, len(stories), 10)]
        joined = [seconds(method, "\n\n".join(text for text, _ in ten), ten[0][1]) for ten in tens]
        figures[method] = {
            "median": round(statistics.median(each), 3),
            "slowest": round(max(each), 3),
            "ten_times_longer": round(statistics.mean(joined) / statistics.mean(each), 1),
        }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
