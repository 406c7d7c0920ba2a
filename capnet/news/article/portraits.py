"""Captions for a photo whose people are known.

Each opens with all of them and their titles, and goes on with words that name nobody.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from capnet.errors import CapnetError
from capnet.news.article.candidates import (
    Candidate,
    Cuts,
    heads,
    in_scene,
    in_setting,
    is_anaphor,
    join,
    share_a_rare_word,
    without_twins,
)
from capnet.news.article.compression import to_text
from capnet.news.article.matching import Match
from capnet.news.article.pictured import Pictured, Title
from capnet.news.article.reading import Article, words_of
from capnet.news.language import Token

_TITLES, _SETTINGS, _PREDICATES = 8, 6, 40  # how many of each are combined
_LONGEST_PREDICATE = 20  # words
_AT_AN_EVENT = ("at", "during", "outside", "inside")
_OPENS_A_CLAUSE = frozenset("that which who when where".split())
_MOST_WITH_ASIDES = 2  # in a longer list of people, a title after a comma needs semicolons


def propose_portraits(
    match: Match, in_caption: Mapping[str, float], pictured: Sequence[Pictured]
) -> list[Candidate]:
    article, cuts = match.article, Cuts(match, in_caption)
    settings = cuts.best(_settings(article, cuts, pictured), _SETTINGS)
    predicates = list(_predicates(article, cuts, pictured))[:_PREDICATES]
    candidates = []
    for titles in _choices_of_titles(pictured):
        subject = _subject(pictured, titles)
        link = ", " if titles[-1] and titles[-1].follows else " "
        scene = in_scene(subject, match) if len(pictured) == 1 else None
        candidates += [subject, scene] if scene else [subject]
        for setting in settings:
            if scene:
                candidates += in_setting(scene, setting)
            if not share_a_rare_word(subject, setting):
                candidates.append(join(subject, link, setting, "placed"))
        for rest in predicates:
            if not share_a_rare_word(subject, rest):
                clause = join(subject, link, rest, "clause")
                candidates.append(replace(clause, cut=rest.cut, is_anaphoric=rest.is_anaphoric))
    return without_twins(candidates)


def names_alone(pictured: Sequence[Pictured]) -> Candidate:
    return _subject(pictured, [None] * len(pictured))


def check_names_fit(pictured: Sequence[Pictured], max_words: int | None) -> None:
    if pictured and max_words:
        names = names_alone(pictured).text
        if len(names.split()) > max_words:
            raise CapnetError(f"`max_words` leaves no room for {names}")


def _choices_of_titles(pictured: Sequence[Pictured]) -> list[list[Title | None]]:
    """One person is tried with each of their titles, and a group with everyone's first."""
    if len(pictured) == 1 and pictured[0].titles:
        return [[title] for title in pictured[0].titles[:_TITLES]]
    return [[next(iter(person.titles), None) for person in pictured]]


def _subject(pictured: Sequence[Pictured], titles: Sequence[Title | None]) -> Candidate:
    """The people as one noun phrase, without the comma that would close a last title."""
    parts = [t.with_name(p.name) if t else p.name for p, t in zip(pictured, titles, strict=True)]
    closings = ["," if title and title.follows else "" for title in titles]
    plurals = {title and title.plural for title in titles}
    if len(parts) > 1 and len(plurals) == 1 and (plural := plurals.pop()):
        parts = [f"{plural} {pictured[0].name}", *(person.name for person in pictured[1:])]
    if len(parts) == 1:
        text = parts[0]
    elif len(parts) > _MOST_WITH_ASIDES and any(closings[:-1]):
        text = f"{'; '.join(parts[:-1])}; and {parts[-1]}"
    else:
        text = f"{', '.join(parts[:-1])}{closings[-2]} and {parts[-1]}"
    sentences: set[int] = set()
    for person, title in zip(pictured, titles, strict=True):
        first_mention = [number for number, _ in person.mentions[:1]]
        sentences.update(title.sentences if title and title.sentences else first_mention)
    kind, head = "phrase" if len(parts) == 1 else "pair", words_of(pictured[0].name)[-1]
    return Candidate(text, kind, tuple(sorted(sentences)), head, is_person=True)


def _settings(article: Article, cuts: Cuts, pictured: Sequence[Pictured]) -> Iterator[Candidate]:
    """The occasions and venues of the lead, and of sentences that name all of the people."""
    theirs = set.intersection(*({number for number, _ in p.mentions} for p in pictured))
    for cut in cuts.all:
        if cut.kind == "setting" and cut.sentences[0] in (0, *theirs):
            words = cut.text.split()
            is_plain = words[0] in _AT_AN_EVENT and _OPENS_A_CLAUSE.isdisjoint(words)
            if is_plain and not article.people.named_in(cut.text):
                yield cut


def _predicates(article: Article, cuts: Cuts, pictured: Sequence[Pictured]) -> Iterator[Candidate]:
    """What the story says of exactly these people, from its verb on."""
    for number in sorted({number for number, _ in pictured[0].mentions}):
        for kind, verb, subject in heads(article.sentences[number]):
            if kind == "clause" and _is_exactly(subject, number, pictured):
                is_second_title = pictured[0].titles and any(c.dep_ == "attr" for c in verb.rights)
                if not is_second_title:
                    yield from _shortened_predicates(article, cuts, verb, subject, number)


def _shortened_predicates(
    article: Article, cuts: Cuts, verb: Token, subject: Token, number: int
) -> Iterator[Candidate]:
    size = len(list(verb.subtree))
    for kept in cuts.shortened(verb):
        words = [verb.doc[i] for i in sorted(kept) if not verb.doc[i].is_punct]
        predicate = [word for word in words if word.i > subject.right_edge.i]
        needs_opening = any(w.i < subject.left_edge.i for w in words)  # "If it rains, Ada will go"
        if needs_opening or not _can_follow(predicate, subject):
            continue
        text = to_text(article, verb, frozenset(i for i in kept if i >= predicate[0].i))
        if text and not article.people.named_in(text):
            anaphor = any(is_anaphor(word, "clause") for word in predicate)
            cut = 1 - len(kept) / size
            yield Candidate(text, "clause", (number,), verb.lower_, cut, True, anaphor)


def _can_follow(predicate: list[Token], subject: Token) -> bool:
    """It must open like a verb phrase and agree in number, or the subject was parsed wrongly."""
    if not 1 < len(predicate) <= _LONGEST_PREDICATE:
        return False
    first = predicate[0]
    is_plural = first.tag_ == "VBP" or first.lower_ == "were"
    return first.pos_ in ("VERB", "AUX", "ADV") and (bool(subject.conjuncts) or not is_plural)


def _is_exactly(subject: Token, number: int, pictured: Sequence[Pictured]) -> bool:
    """Whether the nouns of this subject are the people's names, and no others."""
    nouns = {noun.i for noun in (subject, *subject.conjuncts)}
    ends = [{name.end - 1 for at, name in p.mentions if at == number} for p in pictured]
    return len(nouns) == len(pictured) and all(nouns & places for places in ends)
