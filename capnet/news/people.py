"""The people of a story: which names are people's, which are one person's, whom a caption names.

spaCy's small model takes many people for companies or places. To miss one is worse here than to
see one too many, so a name is a person's unless the story shows that it is something else's.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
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

NameWords = tuple[str, ...]

_PLAIN_LETTERS = str.maketrans("\u00f8\u0142\u0111\u0131", "oldi")  # NFKD leaves them whole
# "The Finch Administration" still names a person.
_RETINUES = ("administration", "campaign", "family", "government", "team")
_SPEECH = frozenset("said says told tells asked added explained argued recalled replied".split())
_BEFORE_A_THING = ("the", "a", "an", "in", "near")
_BEFORE_A_TOWN_OR_BODY = re.compile(
    "(bishop|ceo|chair|city|director|founder|governor|mayor|owner|pastor|president|principal"
    "|residents?|state|town|university) of"
)
_UNLIKE_PEOPLE = ("GPE", "LOC", "NORP", "LANGUAGE", "DATE", "TIME", "EVENT", "LAW")


class People:
    """Each person is known by the words of the longest name that the story gives them."""

    def __init__(self, sentences: Sequence[Span]) -> None:
        # Every capitalised name, of a person or not, with the number of its sentence.
        self.names = [(i, run) for i, s in enumerate(sentences) for run in _capitalised_names(s)]
        common = {token.text for sentence in sentences for token in sentence if token.is_lower}
        self.mentions = list(_personal_names(self.names, common))
        self._by_word: dict[str, set[NameWords]] = defaultdict(set)
        for _, mention in self.mentions:
            for word in (words := name_words(mention.text)):
                self._by_word[word].add(words)
        self._by_sentence: dict[int, set[NameWords]] = defaultdict(set)
        for number, mention in self.mentions:
            self._by_sentence[number].add(self._person(mention.text))
        self._pattern = _pattern([name for _, name in self.mentions], [r for _, r in self.names])

    def called(self, part: NameWords) -> set[NameWords]:
        """Everyone whose name has these words, in this order."""
        names = [name for name in self._by_word.get(part[-1], ()) if is_part(part, name)]
        return {a for a in names if not any(a != b and is_part(a, b) for b in names)}

    def named_in(self, text: str) -> set[NameWords]:
        return {self._person(name) for name in self._pattern.findall(text) if name}

    def share_a_sentence(self, people: set[NameWords]) -> bool:
        return any(people <= named for named in self._by_sentence.values())

    def _person(self, name: str) -> NameWords:
        """The one person who is called `name`. A surname that two people have is left as it is."""
        people = self.called(words := name_words(name))
        return people.pop() if len(people) == 1 else words


def name_words(name: str) -> NameWords:
    """As names are compared: without case, accents, punctuation or a "Jr."."""
    letters = unicodedata.normalize("NFKD", name.casefold()).translate(_PLAIN_LETTERS)
    plain = "".join(c for c in letters if not (unicodedata.combining(c) or c in "'\u2019"))
    words = re.findall(r"[^\W_]+", plain)
    return tuple(words[:-1] if len(words) > 1 and words[-1] in GENERATIONS else words)


def is_part(part: Iterable[str], whole: Iterable[str]) -> bool:
    """Whether `whole` has the words of `part` in their order, with or without others between."""
    remaining = iter(whole)
    return all(word in remaining for word in part)


def _pattern(mentions: list[Span], runs: list[Span]) -> re.Pattern[str]:
    """Its group finds each person's name whole, their surname, and a first name on its own.

    It passes over a thing that is named after a person, such as "Finch High School".
    """
    surnames = {name[-1].text for name in mentions}
    names = surnames | {name.text for name in mentions}
    first_names = {name[0].text for name in mentions if _is_labelled(name[:1])}
    things = {
        run.text
        for run in runs
        if len(run) > 1
        and not (run[-1].text in surnames or is_title(run[-1].text) or run[-1].lower_ in _RETINUES)
    }

    def any_of(texts: set[str]) -> str:
        without_initials = (text for text in texts if len(text.rstrip(".")) > 1)
        return "|".join(map(re.escape, sorted(without_initials, key=len, reverse=True))) or "(?!)"

    person = f"{any_of(names)}|(?:{any_of(first_names)})(?! [A-Z])"
    return re.compile(rf"(?<!\w)(?:{any_of(things)}|({person}))(?!\w)")


def is_title(word: str) -> bool:
    word = word.lower().rstrip(".")
    return word in TITLES or word.removesuffix("s") in TITLES


def _capitalised_names(sentence: Span) -> Iterator[Span]:
    """Each run of capitalised words, with any title that is part of it."""
    for is_name, group in groupby(sentence, lambda t: _is_capitalised(t) or _links_names(t)):
        if is_name:
            tokens = list(group)
            yield sentence.doc[tokens[0].i : tokens[-1].i + 1]


def _is_capitalised(token: Token) -> bool:
    """Whether its capital marks a name, and not a date or the start of a sentence."""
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


def _personal_names(names: list[tuple[int, Span]], common: set[str]) -> Iterator[tuple[int, Span]]:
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
            yield from ((number, e) for e in title.ents if _is_labelled(e) and _may_be_a_name(e))


def _without_title(run: Span) -> Span:
    starts = [token.i + 1 for token in run[:-1] if is_title(token.text)]
    name = run.doc[max(starts, default=run.start) : run.end]
    entity = next((e for e in name.ents if e.end == name.end and _is_labelled(e)), name)
    name = entity if len(entity) > 1 else name
    return name[1:] if name[0].text == "-" else name


def _is_surname(uses: list[Span], common: set[str]) -> bool:
    """`uses` holds all of the story's names that end in one word."""
    word = uses[0][-1].lower_.rstrip(".")
    if word in ABBREVIATED_TITLES:
        return False
    if word in INSTITUTIONS or word.removesuffix("s") in INSTITUTIONS or word in GENERATIONS:
        return any(_is_labelled(name) and _acts_as_a_person(name) for name in uses)
    if not _may_be_a_name(uses[0]):  # a title or an acronym, unless it is "Ann Bishop"
        return any(len(name) > 1 and (_is_labelled(name) or _speaks(name)) for name in uses)
    as_person = sum(_is_labelled(name) + 2 * _acts_as_a_person(name) for name in uses)
    as_thing = sum(_looks_like_a_thing(name) + 2 * _acts_as_a_thing(name) for name in uses)
    return as_person >= as_thing and (as_person > 0 or word not in common)


def _may_be_a_name(name: Span) -> bool:
    last = name[-1].text
    return not (is_title(last) or last.removesuffix("s").isupper())


def _is_labelled(name: Span) -> bool:
    """Whether spaCy labels it as a person."""
    return name[-1].ent_type_ == "PERSON"


def _looks_like_a_thing(name: Span) -> bool:
    last = name[-1]
    if len(name) == 1:
        is_brand = last.dep_ == "compound" and any(t.dep_ == "det" for t in last.head.lefts)
        return is_brand or last.tag_ in ("NNS", "NNPS") or last.ent_type_ in _UNLIKE_PEOPLE
    if _is_labelled(name) or last.dep_ == "nsubj":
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
