"""The people of a story: which names are one person's, and whom a caption names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from capnet.news.language import Span
from capnet.news.names import capitalised_names, is_labelled, is_title, personal_names
from capnet.news.word_lists import GENERATIONS

NameWords = tuple[str, ...]

_PLAIN_LETTERS = str.maketrans("\u00f8\u0142\u0111\u0131", "oldi")  # NFKD leaves them whole
# "The Finch Administration" still names a person.
_RETINUES = ("administration", "campaign", "family", "government", "team")


class People:
    """Each person is known by the words of the longest name that the story gives them."""

    def __init__(self, sentences: Sequence[Span]) -> None:
        # Every capitalised name, of a person or not, with the number of its sentence.
        self.names = [(i, run) for i, s in enumerate(sentences) for run in capitalised_names(s)]
        common = {token.text for sentence in sentences for token in sentence if token.is_lower}
        self.mentions = list(personal_names(self.names, common))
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
        """A surname that two people have stands for neither."""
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
    first_names = {name[0].text for name in mentions if is_labelled(name[:1])}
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
