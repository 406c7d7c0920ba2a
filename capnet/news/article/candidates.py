"""Captions that an article could give: its clauses and noun phrases, cut short or put together.

Every name and number in them is the article's. Other words come only from the merge model's
caption, and only if they are everyday ones.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import permutations, product

from capnet.news.article.compression import FINITE, Kept, shortenings, written
from capnet.news.article.matching import Match
from capnet.news.article.reading import AMOUNTS, Span, Token, rarity, words_of
from capnet.news.article.salience import PEOPLE

_LONGEST, _LONGEST_PERSON, _LONGEST_THING = 30, 9, 4  # words; the last two before a setting
_SUBJECTS, _SETTINGS = 10, 6  # the best of each are put together
_PLACES = ("GPE", "LOC", "FAC", "EVENT")
_NOUN_ROLES = ("nsubj", "nsubjpass", "dobj", "pobj", "attr", "appos", "conj", "ROOT")
_BEFORE_A_NOUN = ("det", "predet", "poss", "amod", "compound", "nmod", "nummod", "punct")
_SETTING_WORDS = ("at", "in", "on", "near", "during", "outside", "inside")
_OCCASIONS = frozenset(
    "meeting conference rally ceremony event service hearing party game match concert festival "
    "protest march session debate trial visit opening show parade school court".split()
)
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
                if text and len(text.split()) <= _LONGEST and _is_whole(kind, head, kept, text):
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
    finite = any(t.tag_ in FINITE for t in (root, *root.lefts))
    states = finite and not reports and "?" not in sentence.text
    if len(subjects) == 1 and states and root.pos_ in ("VERB", "AUX"):
        yield "clause", root, subjects[0]
    for token in sentence:
        if token.pos_ not in ("NOUN", "PROPN") or token.ent_type_ in AMOUNTS:
            continue
        if token.dep_ in _NOUN_ROLES and _stands_alone(token):
            yield "phrase", token, token
        if token.dep_ == "pobj" and token.head.lower_ in _SETTING_WORDS:
            is_occasion = token.head.lower_ in ("at", "during") and token.lower_ in _OCCASIONS
            if (is_occasion or token.ent_type_ in _PLACES) and token.head.left_edge == token.head:
                yield "setting", token.head, token


def _stands_alone(noun: Token) -> bool:
    """Not the bare "door" of "door to door", nor what the parser has given parts of a clause."""
    is_bare = noun.tag_ == "NN" and not noun.n_lefts
    return not is_bare and all(child.dep_ in _BEFORE_A_NOUN for child in noun.lefts)


def _is_whole(kind: str, head: Token, kept: Kept, text: str) -> bool:
    """A setting is one plain place, and what follows a phrase's comma is about its noun."""
    if kind != "phrase":
        return kind == "clause" or not re.search(",| and ", text)
    asides = [child for child in head.rights if child.dep_ == "appos" and child.i in kept]
    other_name = any(a.ent_type_ != head.ent_type_ and a.pos_ == "PROPN" for a in asides)
    is_half_a_list = text.count(",") == 1 and ", and " in text
    return not (len(asides) > 1 or (head.ent_type_ == "PERSON" and other_name) or is_half_a_list)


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
        own = subject.text.split()
        is_simple = len(own) <= (_LONGEST_PERSON if subject.is_person else _LONGEST_THING)
        repeats = setting.text.split()[0] in own or own[-1] in ("smiling", "looking")  # "at" what?
        if belongs and is_simple and _apart(subject, setting) and not repeats:
            kind = "scene" if subject.kind == "scene" else "placed"
            yield _join(subject, ", " if subject.text.count(",") == 1 else " ", setting, kind)


def _acting(subject: Candidate, match: Match) -> str | None:
    """The merge model's "a man standing at a podium", with a name for the man."""
    scene = match.photo.scene
    if not (subject.is_person and len(scene) > 3 and scene[0] == "a" and scene[1] in PEOPLE):
        return None
    if not _EVERYDAY.issuperset(scene[2:]) or scene[2] == "and" or "," in subject.text:
        return None
    return " ".join([subject.text, *(word for word in scene[2:] if word != "is")])


def _apart(first: Candidate, second: Candidate) -> bool:
    shared = set(words_of(first.text)) & set(words_of(second.text))
    return all(rarity(word) < 0.5 for word in shared) and first.head != second.head


def _join(first: Candidate, link: str, second: Candidate, kind: str) -> Candidate:
    sentences = tuple(sorted({*first.sentences, *second.sentences}))
    return replace(first, text=first.text + link + second.text, kind=kind, sentences=sentences)
