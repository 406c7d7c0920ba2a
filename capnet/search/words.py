"""Finding a query's words in the descriptions and keywords that people wrote."""

import math
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import regex
import torch
from torch import Tensor

from capnet.photos.descriptions import read_places, summary
from capnet.photos.pairs import Listings
from capnet.text.english import CONNECTIVES, DETERMINERS, PREPOSITIONS

# Scripts that are written without spaces are matched letter by letter.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+")
_ACCENT_OR_POSSESSIVE = regex.compile(r"[\u0300-\u036f]|['\u2019]s\b")
_STOP_WORDS = PREPOSITIONS | CONNECTIVES | DETERMINERS | {"my", "our"}
# Nats for each nat of a word's rarity. The picture shows a dog, but only the words say it is Rex.
_NAME_WEIGHT, _WORD_WEIGHT = 3.0, 0.25


@dataclass(frozen=True)
class Matches:
    scores: Tensor  # [photos]
    has_any: Tensor  # [photos]
    has_all: Tensor  # [photos]


def written_words(photo: Path, listings: Listings) -> str:
    """With a space on each side of each. capnet's own words add nothing to the picture."""
    places = read_places(photo, listings)
    description = summary(places)
    texts = [text for place in places for text in place.by_people(place.texts + place.alt_texts)]
    texts += set(description.keywords) - set(description.capnets_keywords)
    words = sorted(set(plain_words(" ".join(texts))))
    return f" {' '.join(words)} " if words else ""


def plain_words(text: str) -> list[str]:
    """Without case, accents or a possessive ending."""
    plain = _ACCENT_OR_POSSESSIVE.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _WORD.findall(plain)


def find_words(query: str, written: Sequence[str], is_known: Callable[[str], bool]) -> Matches:
    """`written` holds each photo's `written_words`.

    A word is taken for a name if it has a capital, or the model does not know it.
    """
    capitalised = plain_words(" ".join(word for word in query.split() if not word.islower()))
    words = set(plain_words(query)) - _STOP_WORDS
    rows = [row for row, text in enumerate(written) if text]
    scores, counts = torch.zeros(len(written)), torch.zeros(len(written))
    for word in sorted(words):
        forms = [f" {form} " for form in _singular_and_plural(word)]
        having = list({row for form in forms for row in rows if form in written[row]})
        if having:
            is_name = word in capitalised or not is_known(word)
            weight = _NAME_WEIGHT if is_name else _WORD_WEIGHT
            scores[having] += weight * math.log(len(written) / len(having))
            counts[having] += 1
    return Matches(scores, has_any=counts > 0, has_all=counts >= max(1, len(words)))


def _singular_and_plural(word: str) -> set[str]:
    """By English's regular endings. A form that is no word does no harm."""
    if len(word) < 3 or not word.isalpha():
        return {word}
    forms = {word, word + ("es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s")}
    if word.endswith("y"):
        forms.add(word[:-1] + "ies")
    if word.endswith("s") and not word.endswith("ss"):
        forms.add(word[:-1])
    if word.endswith("ies"):
        forms.add(word[:-3] + "y")
    if word.endswith(("ses", "xes", "zes", "ches", "shes")):
        forms.add(word[:-2])
    return forms
