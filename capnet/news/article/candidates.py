"""Captions that an article could give: its clauses and noun phrases, cut short or put together.

Every name and number in them is the article's. Other words come only from the merge model's
caption, and only if they are everyday ones.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations, product

from capnet.news.article.compression import FINITE, Positions, shortenings, to_text
from capnet.news.article.matching import Match
from capnet.news.article.reading import AMOUNTS, rarity, words_of
from capnet.news.article.salience import PEOPLE
from capnet.news.language import Span, Token

_LONGEST = 30  # words
_LONGEST_PERSON, _LONGEST_THING = 9, 4  # words, before a setting is added
_SUBJECTS, _SETTINGS = 10, 6  # how many of the best are combined
_PLACES = ("GPE", "LOC", "FAC", "EVENT")
_NOUN_ROLES = ("nsubj", "nsubjpass", "dobj", "pobj", "attr", "appos", "conj", "ROOT")
_BEFORE_A_NOUN = ("det", "predet", "poss", "amod", "compound", "nmod", "nummod", "punct")
_SETTING_WORDS = ("at", "in", "on", "near", "during", "outside", "inside")
_OCCASIONS = frozenset(
    "meeting conference rally ceremony event service hearing party game match concert festival "
    "protest march session debate trial visit opening show parade school court".split()
)
_ANAPHORS = frozenset(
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
    is_anaphoric: bool = False  # a word, such as "they", needs the rest of the article


class Cuts:
    """The clauses, noun phrases and settings of the matched sentences, each at every length."""

    def __init__(self, match: Match, in_caption: Mapping[str, float]) -> None:
        """`in_caption` holds each word's probability of being in the caption."""
        self._article, self._in_caption = match.article, in_caption
        self.all = [cut for number in match.sentences for cut in self._of_sentence(number)]

    def importance(self, text: str) -> float:
        words = set(words_of(text))
        return sum(self._in_caption.get(word, 0) * rarity(word) ** 2 for word in words)

    def best(self, cuts: Iterable[Candidate], count: int) -> list[Candidate]:
        """The `count` most important for their length, at most two of them with one head."""
        chosen: dict[str, Candidate] = {}
        eligible = [cut for cut in cuts if not cut.is_anaphoric]
        eligible.sort(key=lambda c: -self.importance(c.text) / len(c.text.split()) ** 0.4)
        for candidate in eligible:
            if len(chosen) < count and sum(c.head == candidate.head for c in chosen.values()) < 2:
                chosen.setdefault(candidate.text.lower(), candidate)
        return list(chosen.values())

    def shortened(self, head: Token) -> Iterator[Positions]:
        return shortenings(head, lambda token: self.importance(self._article.form(token)))

    def _of_sentence(self, number: int) -> Iterator[Candidate]:
        for kind, head, noun in heads(self._article.sentences[number]):
            size = len(list(head.subtree))
            person = noun.ent_type_ == "PERSON" and noun.pos_ == "PROPN"
            for kept in self.shortened(head):
                text = to_text(self._article, head, kept)
                if text and _is_well_formed(kind, head, kept, text):
                    anaphor = any(is_anaphor(head.doc[i], kind) for i in kept)
                    cut = 1 - len(kept) / size
                    yield Candidate(text, kind, (number,), noun.lower_, cut, person, anaphor)


def propose(match: Match, in_caption: Mapping[str, float]) -> list[Candidate]:
    cuts = Cuts(match, in_caption)
    subjects = cuts.best((c for c in cuts.all if c.kind == "phrase"), _SUBJECTS)
    settings = cuts.best((c for c in cuts.all if c.kind == "setting"), _SETTINGS)
    candidates = [c for c in cuts.all if c.kind != "setting"]
    return without_twins([*candidates, *_combinations(subjects, settings, match)])


def without_twins(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Of candidates whose texts differ only in case, keep the first."""
    return list({c.text.lower(): c for c in reversed(candidates)}.values())


def heads(sentence: Span) -> Iterator[tuple[str, Token, Token]]:
    """What a caption can be cut from: its kind, its head, and the noun that it is about."""
    root = sentence.root
    subjects = [child for child in root.lefts if child.dep_ in ("nsubj", "nsubjpass")]
    is_reported_speech = any(child.dep_ == "ccomp" for child in root.lefts)
    finite = any(t.tag_ in FINITE for t in (root, *root.lefts))
    is_statement = finite and not is_reported_speech and "?" not in sentence.text
    if len(subjects) == 1 and is_statement and root.pos_ in ("VERB", "AUX"):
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
    """Not the bare "door" of "door to door", nor a noun wrongly parsed as a clause's head."""
    is_bare = noun.tag_ == "NN" and not noun.n_lefts
    return not is_bare and all(child.dep_ in _BEFORE_A_NOUN for child in noun.lefts)


def _is_well_formed(kind: str, head: Token, kept: Positions, text: str) -> bool:
    """A setting is one plain place, and what follows a phrase's comma is about its noun."""
    if len(text.split()) > _LONGEST:
        return False
    if kind != "phrase":
        return kind == "clause" or not re.search(",| and ", text)
    asides = [child for child in head.rights if child.dep_ == "appos" and child.i in kept]
    other_name = any(a.ent_type_ != head.ent_type_ and a.pos_ == "PROPN" for a in asides)
    is_half_a_list = text.count(",") == 1 and ", and " in text
    return not (len(asides) > 1 or (head.ent_type_ == "PERSON" and other_name) or is_half_a_list)


def is_anaphor(token: Token, kind: str) -> bool:
    if token.lower_ not in _ANAPHORS or token.pos_ in ("SCONJ", "PROPN") or token.tag_ == "WDT":
        return False
    # After the verb, "its" has its antecedent in the clause.
    return not (kind == "clause" and token.i > token.sent.root.i and token.tag_ == "PRP$")


def _combinations(
    subjects: list[Candidate], settings: list[Candidate], match: Match
) -> Iterator[Candidate]:
    """Only people are put in a place that their own sentence does not give them.

    Two people are put together only if one sentence of the story has both.
    """
    named = match.article.people

    def may_meet(first: Candidate, second: Candidate) -> bool:
        one, other = named.named_in(first.text), named.named_in(second.text)
        if one and other:
            return named.share_a_sentence(one | other)
        return not second.is_person  # a setting may follow, but no unrecognised person

    people = [subject for subject in subjects if subject.is_person]
    for first, second in permutations(people, 2):
        is_plain = not re.search(",| and ", f"{first.text} {second.text}")
        if is_plain and _are_distinct(first, second) and may_meet(first, second):
            yield join(first, " and ", second, "pair")
    scenes = [scene for person in people if (scene := in_scene(person, match))]
    yield from scenes
    for subject, setting in product(subjects + scenes, settings):
        belongs = subject.is_person or subject.sentences == setting.sentences
        longest = _LONGEST_PERSON if subject.is_person else _LONGEST_THING
        if belongs and len(subject.text.split()) <= longest and may_meet(subject, setting):
            yield from in_setting(subject, setting)


def in_scene(person: Candidate, match: Match) -> Candidate | None:
    """The merge model's "a man standing at a podium", with a name for the man."""
    scene = match.photo.scene
    if not (len(scene) > 3 and scene[0] == "a" and scene[1] in PEOPLE):
        return None
    if not _EVERYDAY.issuperset(scene[2:]) or scene[2] == "and" or "," in person.text:
        return None
    text = " ".join([person.text, *(word for word in scene[2:] if word != "is")])
    return replace(person, text=text, kind="scene")


def in_setting(subject: Candidate, setting: Candidate) -> Iterator[Candidate]:
    """The two joined, or nothing if they would not read well together."""
    words = subject.text.split()
    # "looking" followed by "at the court" would turn the place into an object.
    misleads = setting.text.split()[0] in words or words[-1] in ("smiling", "looking")
    if _are_distinct(subject, setting) and not misleads:
        kind = "scene" if subject.kind == "scene" else "placed"
        yield join(subject, ", " if subject.text.count(",") == 1 else " ", setting, kind)


def share_a_rare_word(first: Candidate, second: Candidate) -> bool:
    shared = set(words_of(first.text)) & set(words_of(second.text))
    return any(rarity(word) >= 0.5 for word in shared)


def _are_distinct(first: Candidate, second: Candidate) -> bool:
    return first.head != second.head and not share_a_rare_word(first, second)


def join(first: Candidate, link: str, second: Candidate, kind: str) -> Candidate:
    sentences = tuple(sorted({*first.sentences, *second.sentences}))
    return replace(first, text=first.text + link + second.text, kind=kind, sentences=sentences)
