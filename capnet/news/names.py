"""Finding the names in a story, and telling which of them are people's.

spaCy's small model takes many people for companies or places. To miss one is worse here than to
see one too many, so a name is a person's unless the story shows that it is something else's.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from capnet.news.language import Span, Token
from capnet.news.word_lists import (
    ABBREVIATED_TITLES,
    GENERATIONS,
    INSTITUTIONS,
    MONTHS,
    NAME_PARTICLES,
    TITLES,
    WEEKDAYS,
)

_SPEECH = frozenset("said says told tells asked added explained argued recalled replied".split())
_BEFORE_A_THING = ("the", "a", "an", "in", "near")
_BEFORE_A_TOWN_OR_BODY = re.compile(
    "(bishop|ceo|chair|city|director|founder|governor|mayor|owner|pastor|president|principal"
    "|residents?|state|town|university) of"
)
_UNLIKE_PEOPLE = ("GPE", "LOC", "NORP", "LANGUAGE", "DATE", "TIME", "EVENT", "LAW")


def is_title(word: str) -> bool:
    word = word.lower().rstrip(".")
    return word in TITLES or word.removesuffix("s") in TITLES


def capitalised_names(sentence: Span) -> Iterator[Span]:
    """Each run of capitalised words, with any title that is part of it."""
    for is_name, group in groupby(sentence, lambda t: _is_capitalised(t) or _links_names(t)):
        if is_name:
            tokens = list(group)
            yield sentence.doc[tokens[0].i : tokens[-1].i + 1]


def _is_capitalised(token: Token) -> bool:
    """As a name is, and not as a date or the first word of a sentence."""
    if not (token.text[0].isupper() and token.text[0].isalpha()):
        return False
    following = token.doc[token.i + 1 : token.i + 2].text
    if token.lower_ in WEEKDAYS or (token.lower_ in MONTHS and not following.istitle()):
        return False
    if token.pos_ == "PROPN" or (token.ent_type_ == "PERSON" and token.pos_ != "ADV"):
        return True
    return not (token.is_sent_start or token.nbor(-1).is_left_punct or token.is_stop)


def _links_names(token: Token) -> bool:
    """The hyphen of "Day-Lewis", or the "van" and "der" of "Anna van der Berg"."""

    def is_link(link: Token) -> bool:
        return link.text in NAME_PARTICLES or (link.text == "-" and not link.whitespace_)

    if not is_link(token):
        return False
    passage, sentence = token.doc, token.sent
    before = next((t for t in reversed(passage[sentence.start : token.i]) if not is_link(t)), None)
    after = next((t for t in passage[token.i : sentence.end] if not is_link(t)), None)
    return all(side is not None and _is_capitalised(side) for side in (before, after))


def personal_names(names: list[tuple[int, Span]], common: set[str]) -> Iterator[tuple[int, Span]]:
    """Those of `names` that are people's, without their titles. Each has its sentence's number.

    `common` holds the words that the story writes in lower case.
    """
    untitled = [(number, _without_title(run)) for number, run in names]
    by_surname: dict[str, list[Span]] = defaultdict(list)
    for _, name in untitled:
        by_surname[name[-1].text].append(name)
    surnames = {word for word, uses in by_surname.items() if _is_surname(uses, common)}
    for (number, name), (_, run) in zip(untitled, names, strict=True):
        if is_person := name[-1].text in surnames:
            yield number, name
        # A title can hold a name of its own, as "Ada Finch Campaign Manager" does.
        if is_person or is_title(name[-1].text):
            title = run[: name.start - run.start] if is_person else run[:-1]
            yield from ((number, e) for e in title.ents if is_labelled(e) and _may_be_a_name(e))


def _without_title(run: Span) -> Span:
    starts = [token.i + 1 for token in run[:-1] if is_title(token.text)]
    name = run.doc[max(starts, default=run.start) : run.end]
    entity = next((e for e in name.ents if e.end == name.end and is_labelled(e)), name)
    name = entity if len(entity) > 1 else name
    return name[1:] if name[0].text == "-" else name


def _is_surname(uses: list[Span], common: set[str]) -> bool:
    """`uses` holds all of the story's names that end in one word."""
    word = uses[0][-1].lower_.rstrip(".")
    if word in ABBREVIATED_TITLES:
        return False
    if word in INSTITUTIONS or word.removesuffix("s") in INSTITUTIONS or word in GENERATIONS:
        return any(is_labelled(name) and _acts_as_a_person(name) for name in uses)
    if not _may_be_a_name(uses[0]):  # a title or an acronym, unless it is "Ann Bishop"
        return any(len(name) > 1 and (is_labelled(name) or _speaks(name)) for name in uses)
    as_person = sum(is_labelled(name) + 2 * _acts_as_a_person(name) for name in uses)
    as_thing = sum(_looks_like_a_thing(name) + 2 * _acts_as_a_thing(name) for name in uses)
    return as_person >= as_thing and (as_person > 0 or word not in common)


def _may_be_a_name(name: Span) -> bool:
    last = name[-1].text
    return not (is_title(last) or last.removesuffix("s").isupper())


def is_labelled(name: Span) -> bool:
    """As a person, by spaCy."""
    return name[-1].ent_type_ == "PERSON"


def _looks_like_a_thing(name: Span) -> bool:
    last = name[-1]
    if len(name) == 1:
        is_brand = last.dep_ == "compound" and any(t.dep_ == "det" for t in last.head.lefts)
        return is_brand or last.tag_ in ("NNS", "NNPS") or last.ent_type_ in _UNLIKE_PEOPLE
    if is_labelled(name) or last.dep_ == "nsubj":
        return False
    has_acronym = any(token.is_upper and token.is_alpha and len(token) > 1 for token in name)
    is_institution = any(token.lower_ in INSTITUTIONS for token in name)
    return has_acronym or is_institution or last.ent_type_ in _UNLIKE_PEOPLE


def _acts_as_a_person(name: Span) -> bool:
    """It speaks, or has a title before it or after a comma."""
    after = [token.lower_ for token in name.doc[name.end : name.end + 3]]
    is_described = after[:1] == [","] and any(word == "who" or is_title(word) for word in after)
    return _speaks(name) or is_title(_word_before(name)) or is_described


def _speaks(name: Span) -> bool:
    after_quotation = re.fullmatch(r'["\u201d] ?said', name.doc[: name.start][-2:].text)
    is_subject = name.root.dep_ == "nsubj" and name.root.head.lower_ in _SPEECH
    return bool(after_quotation or is_subject) and not _acts_as_a_thing(name)


def _acts_as_a_thing(name: Span) -> bool:
    """As in "the Gazette", "mayor of Dunmore", "N. Albert" and "Ward 4", not "in Ada's car"."""
    is_possessive = name.doc[name.end : name.end + 1].text in ("'s", "\u2019s", "'", "\u2019")
    is_address = len(name) == 2 and name[0].text in ("N.", "S.", "E.", "W.")
    is_numbered = len(name) == 1 and name.doc[name.end : name.end + 1].text.isdigit()
    follows_of = _BEFORE_A_TOWN_OR_BODY.fullmatch(name.doc[: name.start][-2:].text.lower())
    follows_the = _word_before(name) in _BEFORE_A_THING and not is_possessive
    return bool(is_address or is_numbered or follows_of or follows_the)


def _word_before(name: Span) -> str:
    return name[0].nbor(-1).lower_ if name.start else ""
