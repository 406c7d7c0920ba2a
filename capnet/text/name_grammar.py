"""The grammar of a name that a user taught, and how it takes a general name's place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from capnet.text.english import DETERMINERS, article_for, is_link, is_plural, is_verb
from capnet.text.names import NameList

ARTICLES = ("a", "an", "the")


@dataclass(frozen=True)
class TaughtName:
    text: str  # in the user's spelling, without an article
    article: str  # empty for "Rex", "Blue Harbour coffee" or "Zeiss binoculars"
    plural: str  # empty where there is only one, as of "Rex"; the same as `text` for a mass noun
    general: int  # the model's own name for such a thing

    @classmethod
    def of(cls, spelling: str, general: int, names: NameList, is_proper: bool) -> Self:
        """An article at the start of `spelling` is the user's choice, and is kept."""
        article, text = split_article(spelling)
        if article.lower() == "the" or (is_proper and not article):
            return cls(text, article, "", general)
        head = head_name(text, names)
        is_uncounted = head and (names.named(head).number != "count" or is_plural(head, names))
        if is_uncounted and not article:
            return cls(text, "", text, general)
        return cls(text, article.lower() or article_for(text), plural(text, names), general)

    def alone(self) -> list[str]:
        return [self.article, self.text] if self.article else [self.text]

    def added_to(self, words: Sequence[str], names: NameList) -> list[str]:
        link = "at" if names[self.general].family == "place" else "with"
        return [*words, "and" if link in words else link, *self.alone()]

    def in_place_of(self, words: Sequence[str], place: int, names: NameList) -> list[str]:
        """`words` with this name for the one at `place`, and its noun phrase made to agree."""
        head, start = words[place], _phrase_start(words, place, names)
        determiner = [words[start]] if words[start] in DETERMINERS else []
        is_same = names.meaning(self.text.lower()) == names.number(head)
        modifiers = list(words[start + len(determiner) : place]) if is_same and self.plural else []
        is_several = is_plural(head, names) and names.named(head).number != "pair"
        is_part = start > 0 and not determiner and words[start - 1] == "of"  # "a slice of pizza"
        rest = list(words[place + 1 :])
        if not self.plural:
            another = ["another", names.named(head).text]
            others = ["and", *(another if determiner == ["two"] else ["other", head])]
            phrase = self.alone() + others if is_several else self.alone()
            if is_several and is_part:  # not "a herd of Daisy"
                start = _phrase_start(words, max(0, start - 2), names)
            rest = rest[2:] if rest[:2] == ["that", "is"] else rest
        elif is_several or is_part or determiner not in ([], ["a"], ["an"]):
            phrase = [*determiner, *modifiers, self.plural if is_several else self.text]
        elif self.article and modifiers:
            phrase = [article_for(modifiers[0]), *modifiers, self.text]
        else:
            phrase = [*modifiers, *self.alone()]
        return [*words[:start], *phrase, *rest]


def _phrase_start(words: Sequence[str], head: int, names: NameList) -> int:
    """Where the determiner, or else the first modifier, of a noun phrase is."""
    for start in range(head, 0, -1):
        before = words[start - 1]
        after_name = start > 1 and names.meaning(words[start - 2]) is not None
        joins_modifiers = before == "and" and start < head and not after_name  # "black and white"
        ends = (is_link(before, names) and not joins_modifiers) or before == "'s"
        if words[start] in DETERMINERS or ends or (after_name and is_verb([before])):
            return start
    return 0


def split_article(spelling: str) -> tuple[str, str]:
    """ "A4 paper" and "A Team poster" have none, and "The Shard" has "The"."""
    first, _, rest = spelling.partition(" ")
    return (first, rest) if rest and first in (*ARTICLES, "The") else ("", spelling)


def head_name(text: str, names: NameList) -> str | None:
    """The longest of the model's names that `text` ends on: "mug", of "Blue Harbour mug"."""
    words = text.lower().split()
    endings = (" ".join(words[start:]) for start in range(len(words)))
    return next((ending for ending in endings if names.meaning(ending) is not None), None)


def is_capitalised(text: str) -> bool:
    """Whether it starts and ends with a word that could be a proper name's."""
    words = text.split()
    return not (words[0][0].islower() or words[-1][0].islower())


def plural(text: str, names: NameList) -> str:
    start, space, last = text.rpartition(" ")
    if (known := names.forms.get(last.lower())) is not None and names[known].plural:
        return start + space + last[0] + names[known].plural[1:]
    if re.search("[^aeiou]y$", last):
        return text[:-1] + "ies"
    return text + ("es" if re.search("(s|x|z|[cs]h)$", last) else "s")
