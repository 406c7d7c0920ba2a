"""The people who are said to be in a photo, found in its story."""

import difflib
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from capnet.errors import CapnetError
from capnet.news.article.reading import Article
from capnet.news.article.titles import Title, titles_of
from capnet.news.language import Span
from capnet.news.names import is_title
from capnet.news.people import NameWords, is_part, name_words
from capnet.news.word_lists import GENERATIONS

log = logging.getLogger(__name__)

_MOST_PEOPLE = 20
_LONGEST_NAME = 100  # characters
_GENERATION = re.compile(rf",? ({'|'.join(GENERATIONS)})\b\.?", re.IGNORECASE)
_SEVERAL_NAMES = re.compile("[,;&]| and ")
_ALSO_FIRST_NAMES = ("dean", "king", "prince", "princess", "queen")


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
        for story_title in titles_of(article, mention, number):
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
