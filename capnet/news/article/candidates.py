"""Captions that an article could give: its clauses and noun phrases, cut short or put together.

Every name and number in them is the article's. Other words come only from the merge model's
caption, and only if they are everyday ones.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import permutations, product

from capnet.news.article.compression import shortenings, written
from capnet.news.article.matching import Match
from capnet.news.article.reading import AMOUNTS, Span, Token, rarity, words_of
from capnet.news.article.salience import PEOPLE

_LONGEST, _LONGEST_SUBJECT = 30, 4  # words
_SUBJECTS, _SETTINGS = 10, 6  # the best of each are put together
_PLACES = ("GPE", "LOC", "FAC", "EVENT")
_SETTING_WORDS = ("at", "in", "on", "near", "during", "outside", "inside")
_POINTING = frozenset(
    "this these those such that he she it they we you i his her its their our your my him them us "
    "other another both each either neither some any no same former latter following here".split()
)
_EVERYDAY = frozenset(
    "a an the and of in on at to with up down next front near his her is are standing sitting "
    "holding walking talking looking smiling wearing posing riding playing speaking stands sits "
    "holds poses suit tie shirt jacket dress hat glasses black white red blue green table desk "
    "chair room street building crowd people group camera microphone podium stage sign wall for "
    "picture field".split()
)


@dataclass(frozen=True)
class Candidate:
    text: str  # without its first capital and its full stop
    kind: str
    sentences: tuple[int, ...]  # that it came from
    head: str  # the word that it is about
    cut: float = 0  # the share of its source that was dropped
    is_person: bool = False
    pointing: bool = False  # it has a word, such as "they", that needs the rest of the article


def propose(match: Match, chances: Mapping[str, float]) -> list[Candidate]:
    """`chances` holds each word's probability of being in the caption."""

    def worth(text: str) -> float:
        return sum(chances.get(word, 0) * rarity(word) ** 2 for word in set(words_of(text)))

    def best(candidates: list[Candidate], count: int) -> list[Candidate]:
        """No more than two about the same thing."""
        chosen: dict[str, Candidate] = {}
        for each in sorted(candidates, key=lambda c: -worth(c.text) / len(c.text.split()) ** 0.4):
            if len(chosen) < count and sum(c.head == each.head for c in chosen.values()) < 2:
                chosen.setdefault(each.text.lower(), each)
        return list(chosen.values())

    found: list[Candidate] = []
    for number in match.sentences:
        for kind, head, about in _heads(match.article.sentences[number]):
            size = sum(1 for _ in head.subtree)
            for kept in shortenings(head, lambda token: worth(match.article.form(token))):
                text = written(match.article, head, kept)
                if text and len(text.split()) <= _LONGEST:
                    pointing = any(_points(head.doc[i], kind) for i in kept)
                    person = about.ent_type_ == "PERSON" and about.pos_ == "PROPN"
                    cut = 1 - len(kept) / size
                    found.append(
                        Candidate(text, kind, (number,), about.lower_, cut, person, pointing)
                    )
    whole = [c for c in found if not c.pointing]
    subjects = best([c for c in whole if c.kind == "phrase"], _SUBJECTS)
    settings = best([c for c in whole if c.kind == "setting"], _SETTINGS)
    every = [c for c in found if c.kind != "setting"] + list(_joined(subjects, settings, match))
    return list({candidate.text.lower(): candidate for candidate in reversed(every)}.values())


def _heads(sentence: Span) -> Iterator[tuple[str, Token, Token]]:
    """What a caption can be cut from: its kind, its head, and the noun that it is about."""
    root = sentence.root
    subjects = [child for child in root.lefts if child.dep_ in ("nsubj", "nsubjpass")]
    reports = any(child.dep_ == "ccomp" for child in root.lefts)
    finite = any(t.tag_ in ("VBD", "VBP", "VBZ", "MD") for t in (root, *root.lefts))
    states = finite and not reports and "?" not in sentence.text
    if len(subjects) == 1 and states and root.pos_ in ("VERB", "AUX"):
        yield "clause", root, subjects[0]
    for token in sentence:
        if token.pos_ not in ("NOUN", "PROPN") or token.ent_type_ in AMOUNTS:
            continue
        if token.dep_ in ("nsubj", "nsubjpass", "dobj", "pobj", "attr", "appos", "conj", "ROOT"):
            yield "phrase", token, token
        if token.dep_ == "pobj" and token.head.lower_ in _SETTING_WORDS:
            is_place = token.ent_type_ in _PLACES or (
                token.head.lower_ in ("at", "during") and _is_the(token)
            )
            if is_place and token.head.left_edge == token.head:
                yield "setting", token.head, token


def _is_the(noun: Token) -> bool:
    """A particular place or event, as against "at times" or "at specific wavelengths"."""
    return noun.pos_ == "PROPN" or noun.left_edge.lower_ in ("the", "a", "an")


def _points(token: Token, kind: str) -> bool:
    if token.lower_ not in _POINTING or token.pos_ in ("SCONJ", "PROPN") or token.tag_ == "WDT":
        return False
    # Late in a clause, "its" has something to point to.
    return not (kind == "clause" and token.i > token.sent.root.i and token.tag_ == "PRP$")


def _joined(
    subjects: list[Candidate], settings: list[Candidate], match: Match
) -> Iterator[Candidate]:
    """Only people are put in a place that their own sentence does not give them."""
    people = [subject for subject in subjects if subject.is_person]
    for first, second in permutations(people, 2):
        if _apart(first, second) and not re.search(",| and ", f"{first.text} {second.text}"):
            yield _join(first, " and ", second, "pair")
    acting = [replace(c, text=text, kind="scene") for c in people if (text := _acting(c, match))]
    yield from acting
    for subject, setting in product(subjects + acting, settings):
        belongs = subject.is_person or subject.sentences == setting.sentences
        is_simple = subject.is_person or len(subject.text.split()) <= _LONGEST_SUBJECT
        repeats = setting.text.split()[0] in subject.text.split()
        if belongs and is_simple and _apart(subject, setting) and not repeats:
            kind = "scene" if subject.kind == "scene" else "placed"
            yield _join(subject, ", " if subject.text.count(",") == 1 else " ", setting, kind)


def _acting(subject: Candidate, match: Match) -> str | None:
    """The merge model's "a man standing at a podium", with a name for the man."""
    scene = match.photo.scene
    if not (subject.is_person and len(scene) > 3 and scene[0] == "a" and scene[1] in PEOPLE):
        return None
    if not _EVERYDAY.issuperset(scene[2:]) or scene[2] == "and":
        return None
    return subject.text + "," * (subject.text.count(",") % 2) + " " + " ".join(scene[2:])


def _apart(first: Candidate, second: Candidate) -> bool:
    shared = set(words_of(first.text)) & set(words_of(second.text))
    return all(rarity(word) < 0.5 for word in shared) and first.head != second.head


def _join(first: Candidate, link: str, second: Candidate, kind: str) -> Candidate:
    sentences = tuple(sorted({*first.sentences, *second.sentences}))
    return replace(first, text=first.text + link + second.text, kind=kind, sentences=sentences)
