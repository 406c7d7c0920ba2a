"""Which photos the page shows, and in what order."""

import re
from collections.abc import Callable
from typing import Literal

from capnet.errors import CapnetError
from capnet.server.review.collection import Collection
from capnet.server.review.entries import Entry

Show = Literal["all", "open", "reviewed", "problems"]
Order = Literal["name", "confidence"]

_SHOWN: dict[Show, Callable[[Entry], object]] = {
    "all": lambda entry: True,
    "open": lambda entry: not (entry.is_reviewed or entry.unreadable),
    "reviewed": lambda entry: entry.is_reviewed,
    "problems": lambda entry: entry.problem,
}
_SEARCHED = 300  # the most photos that are found by their look


def listed(collection: Collection, query: str, show: Show, order: Order) -> list[Entry]:
    entries = _found(collection, query) if query.strip() else collection.entries()
    entries = list(filter(_SHOWN[show], entries))
    return sorted(entries, key=_doubt_first) if order == "confidence" else entries


def _found(collection: Collection, query: str) -> list[Entry]:
    """First the photos whose name, caption or keywords have every word, then those like it."""
    words = [re.compile(rf"(?<![^\W_]){re.escape(word)}", re.I) for word in query.split()]

    def has_words(entry: Entry) -> bool:
        text = " ".join([entry.name, entry.shown_text, *entry.shown_keywords])
        return all(word.search(text) for word in words)

    exact = dict.fromkeys(filter(has_words, collection.entries()))
    try:
        similar = [entry for entry, _ in collection.search(query, _SEARCHED, only_fitting=True)]
    except CapnetError:  # such as a file's name, which this model has no words for
        if not exact:
            raise
        similar = []
    best = [entry for entry in similar if entry in exact]
    return list(dict.fromkeys([*best, *exact, *similar]))


def _doubt_first(entry: Entry) -> tuple[bool, bool, float]:
    """What has no caption yet comes after what has, and what is reviewed comes last."""
    confidence = entry.choices[0].confidence if entry.choices else 0.0
    return entry.is_reviewed, not entry.choices, confidence
