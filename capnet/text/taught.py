"""The grammar of a name that a user taught, and how it takes a general name's place."""

import re
from dataclasses import dataclass
from typing import Self

from capnet.text.english import article_for, is_plural
from capnet.text.names import NameList
from capnet.text.phrases import Phrase

ARTICLES = ("a", "an", "the")


@dataclass(frozen=True)
class TaughtName:
    text: str  # in the user's spelling, without an article
    article: str  # empty for "Rex", "Blue Harbour coffee" or "Zeiss binoculars"
    plural: str  # empty where there is only one, as of "Rex"; the same as `text` for a mass noun
    general: int  # the model's own name for such a thing

    @classmethod
    def of(cls, spelling: str, general: int, names: NameList, is_proper: bool) -> Self:
        """An article at the start of `spelling` is the user's choice, and holds."""
        article, text = split_article(spelling)
        if article.lower() == "the" or (is_proper and not article):
            return cls(text, article, "", general)
        head = head_name(text, names)
        is_uncounted = head and (names.named(head).number != "count" or is_plural(head, names))
        if is_uncounted and not article:
            return cls(text, "", text, general)
        return cls(text, article.lower() or article_for(text), _plural(text, names), general)

    def alone(self) -> list[str]:
        return [self.article, self.text] if self.article else [self.text]

    def in_place_of(self, phrase: Phrase, names: NameList, keep_modifiers: bool) -> list[str]:
        """The words of `phrase`, with this name as its head."""
        name = names.named(phrase.head)
        is_several = is_plural(phrase.head, names) and name.number != "pair"
        if is_several and not self.plural:
            is_two = phrase.determiner[:1] == ["two"]
            others = ["another", name.text] if is_two else ["other", phrase.head]
            return [*phrase.link, *self.alone(), "and", *others]
        modifiers = phrase.modifiers if keep_modifiers and self.plural else []
        if is_several or (self.plural and phrase.determiner[-1:] == ["of"]):
            head = self.plural if is_several else self.text
            return [*phrase.link, *phrase.determiner, *modifiers, head]
        if self.plural and phrase.determiner not in ([], ["a"], ["an"]):  # "the", "his"
            return [*phrase.link, *phrase.determiner, *modifiers, self.text]
        if self.article and modifiers:
            return [*phrase.link, article_for(modifiers[0]), *modifiers, self.text]
        return [*phrase.link, *modifiers, *self.alone()]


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


def _plural(text: str, names: NameList) -> str:
    start, space, last = text.rpartition(" ")
    if (known := names.forms.get(last.lower())) is not None and names[known].plural:
        return start + space + last[0] + names[known].plural[1:]
    if re.search("[^aeiou]y$", last):
        return text[:-1] + "ies"
    return text + ("es" if re.search("(s|x|z|[cs]h)$", last) else "s")
