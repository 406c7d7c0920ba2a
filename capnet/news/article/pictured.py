"""The people who are said to be in a photo: where its story names them, and by what titles."""

import difflib
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from capnet.errors import CapnetError
from capnet.news.article.candidates import is_anaphor
from capnet.news.article.compression import FINITE
from capnet.news.article.reading import Article
from capnet.news.language import Span, Token
from capnet.news.people import NameWords, is_part, is_title, name_words
from capnet.news.word_lists import (
    ABBREVIATED_TITLES,
    GENERATIONS,
    RELATIONS,
    TITLE_QUALIFIERS,
    TITLES,
    WEEKDAYS,
)

log = logging.getLogger(__name__)

_MOST_PEOPLE = 20
_LONGEST_NAME = 100  # characters
_GENERATION = re.compile(rf",? ({'|'.join(GENERATIONS)})\b\.?", re.IGNORECASE)
_SEVERAL_NAMES = re.compile("[,;&]| and ")
_ALSO_FIRST_NAMES = ("dean", "king", "prince", "princess", "queen")

_LONGEST_TITLE = 14  # words
_MODIFIERS = ("compound", "amod", "nmod", "nummod", "advmod", "npadvmod", "punct")
_NUMBERED = ("district", "precinct", "ward")  # as in "Ward 4 Councillor"
_ENDS_AS_A_TRADE = re.compile(r"\w{3,}(er|or|ist|ian|man|ant|ent)s?")
_BEFORE_A_DESCRIPTION = re.compile(r"(,? ?[JS]r\.?)? ?(,|,? ?is( now| also| currently)?)")
_AFTER_A_DESCRIPTION = frozenset("who whose that which when where while about because but".split())


@dataclass(frozen=True)
class Title:
    """As in "Mayor Ada Finch", or "Ada Finch, the mayor of Dunmore"."""

    text: str
    follows: bool  # it stands after the name and a comma
    sentences: tuple[int, ...]  # that it came from
    plural: str | None = None  # if several people share it, as in "Attorneys A and B"

    def with_name(self, name: str) -> str:
        return f"{name}, {self.text}" if self.follows else f"{self.text} {name}"


@dataclass(frozen=True)
class Pictured:
    name: str  # as the caption writes it
    titles: tuple[Title, ...]  # in the story's order
    mentions: tuple[tuple[int, Span], ...]  # each with the number of its sentence


def checked_names(who: str | Sequence[str] | None) -> tuple[str, ...]:
    names = [who] if isinstance(who, str) else list(who or ())
    if len(names) > _MOST_PEOPLE:
        raise CapnetError(f"`who` is over the limit of {_MOST_PEOPLE} people")
    for name in names:
        if isinstance(name, str) and len(name) > _LONGEST_NAME:
            raise CapnetError(f"a name in `who` is over the limit of {_LONGEST_NAME} characters")
        if not (isinstance(name, str) and any(map(str.isalpha, "".join(name_words(name))))):
            raise CapnetError(f"`who` needs a person's name, not {name!r}")
        if _SEVERAL_NAMES.search(_GENERATION.sub("", name)):
            raise CapnetError(f"`who` takes each person's name on its own, not {name!r}")
    texts = (name.encode(errors="replace").decode() for name in names)
    return tuple(unicodedata.normalize("NFC", " ".join(text.split())) for text in texts)


def find_pictured(article: Article, names: Sequence[str]) -> list[Pictured]:
    """In the order given, and each person once."""
    people: dict[tuple[NameWords, str], Pictured] = {}
    for name in names:
        person = _find(article, name)
        people.setdefault((name_words(person.name), _generation(person.name)), person)
    return list(people.values())


def _find(article: Article, given: str) -> Pictured:
    title, name = _split_title(given)
    mentions = tuple(
        (number, mention)
        for number, mention in _mentions(article, _whole_name(article, name))
        if not _is_other_generation(mention, name)
    )
    titles: dict[str, Title] = {}
    for number, mention in mentions:
        for story_title in _titles_of(article, mention, number):
            titles.setdefault(story_title.text.lower(), story_title)
    # "Mrs Finch" need not be the Tom Finch of the story.
    must_have_title = bool(title) and " " not in name
    has_title = any(is_part(name_words(title), name_words(text)) for text in titles)
    if not mentions or (must_have_title and not has_title):
        _warn_of_absence(article, given)
        return Pictured(given, (), ())
    if title and not titles:
        titles[title] = Title(title, False, ())
    return Pictured(_spelling(name, mentions), tuple(titles.values()), mentions)


def _split_title(given: str) -> tuple[str, str]:
    words = given.split()
    for end in reversed(range(1, len(words))):
        last, name = words[end - 1], " ".join(words[end:])
        is_a_name = bool(name_words(name)) and name_words(name)[0] not in GENERATIONS
        if is_title(last) and last.lower() not in _ALSO_FIRST_NAMES and is_a_name:
            return " ".join(words[:end]), name
    return "", given


def _generation(text: str) -> str:
    return match[1].lower() if (match := _GENERATION.search(text)) else ""


def _is_other_generation(mention: Span, given: str) -> bool:
    """Whether one is the "Jr." and the other the "Sr."."""
    in_story = _generation(mention.doc[mention.start : mention.end + 2].text)
    return len({in_story, _generation(given)} - {""}) == 2


def _whole_name(article: Article, name: str) -> NameWords:
    words = name_words(name)
    people = article.people.called(words)
    if " " in name:  # Jane Finch is not Mary Jane Finch
        people = {person for person in people if person[0] == words[0]}
    if len(people) > 1:
        texts = {name_words(mention.text): mention.text for _, mention in article.people.mentions}
        choices = " or ".join(sorted(texts[person] for person in people))
        raise CapnetError(f"{name} could be {choices} in this story. Give `who` the whole name")
    return people.pop() if people else words


def _mentions(article: Article, words: NameWords) -> Iterator[tuple[int, Span]]:
    """Where the story has the whole name, or a part of it that is nobody else's.

    It looks at every capitalised name, so it also finds someone who was taken for a company.
    """
    people = article.people
    starts = {(id(mention.doc), mention.end): mention.start for _, mention in people.mentions}
    for number, run in people.names:
        endings = (run[i:] for i in range(len(run)) if name_words(run[i].text))
        name = next((end for end in endings if is_part(name_words(end.text), words)), None)
        if name is None:
            continue
        part = name_words(name.text)
        is_whole = part[0] == words[0] and len(part) >= min(2, len(words))
        stands_alone = starts.get((id(run.doc), run.end), run.start) == name.start
        is_shared = any(not is_part(other, words) for other in people.called(part))
        if is_whole or (stands_alone and not is_shared):
            yield number, name


def _spelling(given: str, mentions: Sequence[tuple[int, Span]]) -> str:
    """The story's fullest, unless the name was given with more words or more accents."""

    def fullness(name: str) -> tuple[int, int]:
        return len(re.findall(r"\w+", name)), sum(c.isalpha() and not c.isascii() for c in name)

    given = given.title() if given.islower() else given
    name = max([*(mention.text for _, mention in mentions), given], key=fullness)
    generation = _GENERATION.search(given)
    return name + generation[0] if generation and not _generation(name) else name


def _warn_of_absence(article: Article, name: str) -> None:
    known = {mention.text for _, mention in article.people.mentions}
    similar = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
    hint = f". It has {similar[0]}" if similar else ""
    log.warning("the story does not name %s, so the caption has that name as given%s", name, hint)


def _titles_of(article: Article, name: Span, number: int) -> Iterator[Title]:
    """Those that sentence `number` gives to `name`, and that name no other person."""
    before = _title_before(article, name, number) or _title_of_list(article, name, number)
    for title in (before and _without_names(article, before), _title_after(name, number)):
        is_short = title is not None and len(title.text.split()) <= _LONGEST_TITLE
        if title and is_short and not article.people.named_in(title.text):
            yield title


def _without_names(article: Article, title: Title) -> Title:
    """A "Principal" is still true without its "Albert Finch". A "critic" is not."""
    words = title.text.split()
    if title.plural or not title.text.istitle() or words[0].lower() in TITLE_QUALIFIERS:
        return title
    while len(words) > 1 and article.people.named_in(" ".join(words)):
        words = words[1:]
    return replace(title, text=" ".join(words))


def _title_before(article: Article, name: Span, number: int) -> Title | None:
    passage, end = name.doc, name.start
    if end > 1 and passage[end - 1].text == "." and passage[end - 2].lower_ in ABBREVIATED_TITLES:
        noun: Token | None = passage[end - 2]
    else:
        noun = _title_noun(name)
    if noun is None or (noun.lower_ in RELATIONS and noun.text != "Father"):
        return None
    start = noun.i
    while start and _modifies(passage[start - 1], name):
        start -= 1
    if passage[start].pos_ in ("CCONJ", "ADP", "DET"):  # it joins the title to something else
        start += 1
    words = passage[start:end]
    if not len(words) or words[0].is_punct or words[0].lower_ == "fellow" or "in-law" in words.text:
        return None
    text = words.text if article.people.named_in(words.text) else _as_inside_a_sentence(words)
    word = noun.lower_.rstrip(".")
    is_plural = noun.tag_ in ("NNS", "NNPS") or word.removesuffix("s") in TITLES
    if word in TITLES or not is_plural:
        return Title(text, False, (number,))
    singular = re.sub(r"s(?=\.?$)", "", text)
    opens_a_list = passage[name.end : name.end + 1].text in (",", "and")
    is_counted = words[0].like_num or words[0].lower_ in ("several", "many", "other")
    if singular == text or is_counted or not opens_a_list:
        return None
    return Title(singular, False, (number,), text)


def _title_of_list(article: Article, name: Span, number: int) -> Title | None:
    """The plural before the first of the names that `name` is listed with."""
    first = name
    earlier = [m for at, m in article.people.mentions if at == number and m.end < name.start]
    for other in reversed(earlier):
        if name.doc[other.end : first.start].text not in (",", "and", ", and"):
            break
        first = other
    title = _title_before(article, first, number)
    return title if title and title.plural else None


def _title_noun(name: Span) -> Token | None:
    """The last word before the name, or the "Chief" of "Chief of Police Ada Finch"."""
    before = name.doc[name.sent.start : name.start]
    if not len(before):
        return None
    if len(before) > 2 and before[-1].is_title:
        of = next((token for token in reversed(before[-4:]) if not token.is_title), before[0])
        if of.lower_ == "of" and of.i and of.nbor(-1).is_title and is_title(of.nbor(-1).text):
            return of.nbor(-1)
    last = before[-1]
    is_linked = name.start <= last.head.i < name.end or name.root.head == last
    # In "told the mayor Ada Finch had left", the noun is complete without the name.
    is_bare = last.tag_ == "NN" and not last.n_lefts
    return last if _is_role(last) and (is_linked or is_bare or last.is_title) else None


def _modifies(token: Token, name: Span) -> bool:
    """Whether `token` belongs to the title that follows it."""
    following = token.nbor()
    is_hyphenated = "-" in (token.text, following.text) and not token.whitespace_
    if token.lower_ in TITLE_QUALIFIERS or is_hyphenated:
        return True
    before = token.doc[: token.i][-1:].text
    if token.text == ".":  # the parser may take "Lt." for the end of a sentence
        return before.lower() in ABBREVIATED_TITLES
    if token.like_num and before.lower() in _NUMBERED:
        return True
    if token.is_title and (is_title(token.text) or token.lower_ in _NUMBERED):
        return True
    if token.text == "and" and is_title(before) and is_title(following.text):
        return before.lower() in TITLES and before.istitle() and following.is_title
    if following.is_sent_start or token.lower_ in WEEKDAYS or token.is_punct:
        return False
    is_inside_a_name = following.ent_iob_ == "I" and token.tag_ not in ("DT", "POS")
    return is_inside_a_name or (token.dep_ in _MODIFIERS and token.i < token.head.i < name.end)


def _as_inside_a_sentence(title: Span) -> str:
    first, text = title[0], title.text
    is_common = first.is_sent_start and first.is_title and title[-1].is_lower
    return text[0].lower() + text[1:] if is_common and first.pos_ != "PROPN" else text


def _title_after(name: Span, number: int) -> Title | None:
    """From "Ada Finch, the mayor," or "Ada Finch is the mayor"."""
    rest = name.doc[name.end : name[-1].sent.end]
    links = [n for n in range(1, 6) if _BEFORE_A_DESCRIPTION.fullmatch(rest[:n].text)]
    if not links or "?" in rest.text:
        return None
    is_after_is = rest[links[-1] - 1 : links[-1]].text != ","
    is_subject = name.root.dep_ in ("nsubj", "appos")
    if is_after_is and not is_subject:  # "A friend of Ada Finch is the mayor"
        return None
    words = _description(rest[links[-1] :])
    noun = next((token for token in words if _ends_noun_phrase(token, words)), None)
    if noun is None or not _is_role(noun) or noun.tag_ not in ("NN", "NNP"):
        return None
    if noun.dep_ == "appos":  # its closing comma may be missing
        words = name.doc[words.start : min(words.end, noun.right_edge.i + 1)]
    is_clause = any(token.tag_ in FINITE for token in words)
    depends = any(is_anaphor(token, "phrase") or token.lower_ in RELATIONS for token in words)
    is_denied = any(token.norm_ in ("no", "not", "never") for token in words)
    if is_clause or depends or is_denied or words[-1].pos_ in ("ADP", "DET", "CCONJ", "PART"):
        return None
    return Title(words.text, True, (number,))


def _description(rest: Span) -> Span:
    """Up to the next punctuation or clause."""

    def ends(token: Token) -> bool:
        is_joining = token.text == "&" or (token.text in "-/" and not token.whitespace_)
        is_next_item = token.lower_ == "and" and not _is_same_item(token)
        is_mark = token.is_punct and not is_joining
        return is_mark or is_next_item or token.lower_ in _AFTER_A_DESCRIPTION

    return rest[: next((i for i, token in enumerate(rest) if ends(token)), len(rest))]


def _is_same_item(conjunction: Token) -> bool:
    """Whether "and" joins two words of one name or field, as in "Health and Safety"."""
    after = conjunction.doc[conjunction.i + 1 : conjunction.i + 2]
    is_noun = any(t.pos_ in ("NOUN", "PROPN") and t.ent_type_ != "PERSON" for t in after)
    return is_noun and after[0].is_title == conjunction.nbor(-1).is_title


def _ends_noun_phrase(token: Token, words: Span) -> bool:
    if token.i + 1 == words.end:
        return True
    return token.nbor().pos_ in ("ADP", "CCONJ", "AUX", "VERB") and token.pos_ in ("NOUN", "PROPN")


def _is_role(noun: Token) -> bool:
    if noun.pos_ not in ("NOUN", "PROPN"):  # the tagger can err on a sentence's first word
        return noun.is_title and is_title(noun.text)
    is_place = noun.ent_type_ in ("GPE", "LOC", "FAC", "DATE")
    return is_title(noun.text) or (bool(_ENDS_AS_A_TRADE.fullmatch(noun.lower_)) and not is_place)
