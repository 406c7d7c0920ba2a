"""The names of an open vocabulary: their forms, and which are kinds of which.

docs/open-vocabulary.md describes the list.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from capnet.text.gender import NEUTRAL, PRONOUNS

SHIPPED_NAMES = Path(__file__).parents[1] / "assets" / "names.tsv"

_MOST_TOKENS = 4  # in one name


class Name(NamedTuple):
    text: str
    plural: str  # empty for a mass noun or a pair
    article: str  # "a", "an", or empty for a mass noun or a pair
    number: str  # "count", "mass" or "pair"
    broader: str  # the name of which this is a kind, if any
    family: str  # "animal", "food", "person", "place" and so on
    synonyms: str  # with "|" between them


class NameList:
    """Names go by their number in the list."""

    def __init__(self, lines: Iterable[str]) -> None:
        """Each line has the fields of a `Name` with tabs between them, and may have more."""
        self._names = [Name._make(line.split("\t")[: len(Name._fields)]) for line in lines]
        # Where a form is one name's plural and another name, as "glasses" is, the name wins.
        self.forms = {name.plural: i for i, name in enumerate(self._names) if name.plural}
        self.forms |= {name.text: i for i, name in enumerate(self._names)}
        self._meanings: dict[str, int] = {}
        for i, name in enumerate(self._names):
            for synonym in name.synonyms.split("|") if name.synonyms else ():
                self._meanings |= {synonym: i, f"{synonym}s": i}
        for word in NEUTRAL.keys() - PRONOUNS:
            if (person := self.forms.get(NEUTRAL[word], self.forms.get("person"))) is not None:
                self._meanings[word] = person
        self._meanings |= self.forms
        self._parents = [self.forms.get(name.broader) for name in self._names]

    def __getitem__(self, number: int) -> Name:
        return self._names[number]

    def __iter__(self) -> Iterator[Name]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def lines(self) -> list[str]:
        return ["\t".join(name) for name in self._names]

    def meaning(self, word: str) -> int | None:
        """The name that `word` is a form or a synonym of. "man" and "woman" mean "person"."""
        return self._meanings.get(word)

    def number(self, word: str) -> int:
        """The `meaning` of a word that is known to have one."""
        return self._meanings[word]

    def named(self, word: str) -> Name:
        return self._names[self._meanings[word]]

    def lineage(self, number: int) -> list[int]:
        """A name, and then ever broader ones."""
        lineage = [number]
        while (parent := self._parents[lineage[-1]]) is not None:
            lineage.append(parent)
        return lineage

    def are_akin(self, one: int, other: int) -> bool:
        """Whether they are the same name, or either is a kind of the other."""
        return one in self.lineage(other) or other in self.lineage(one)

    def join(self, tokens: Sequence[str]) -> list[str]:
        """`tokens` with each name of several words as one token, the longest first."""
        joined, start = [], 0
        while start < len(tokens):
            for length in range(min(_MOST_TOKENS, len(tokens) - start), 0, -1):
                text = " ".join(tokens[start : start + length]).replace(" 's", "'s")
                if length == 1 or text in self.forms:
                    break
            joined.append(text)
            start += length
        return joined


def shipped_names() -> tuple[NameList, list[dict[str, str]]]:
    """The list that comes with capnet, and each of its rows by column."""
    header, *lines = SHIPPED_NAMES.read_text("utf-8").splitlines()
    columns = header.split("\t")
    return NameList(lines), [dict(zip(columns, line.split("\t"), strict=True)) for line in lines]
