"""A caption's phrases, some of which have been given a name that the user taught."""

import copy
from collections.abc import Sequence

from capnet.decoding.contents import Contents
from capnet.model.taught import Match
from capnet.text.phrases import Phrase, split_phrases
from capnet.text.taught import TaughtName

_MAIN = 0.3  # the probability at which a name is taken for what the photo is mainly of


class NamedSentence:
    def __init__(self, words: Sequence[str], photo: Contents) -> None:
        self._photo, self._names = photo, photo.model.names
        self.phrases, self._tail = split_phrases(words, self._names)
        self.renamed: dict[int, tuple[TaughtName, list[str]]] = {}  # by place; the tail is last

    def words(self) -> list[str]:
        parts = [*(phrase.words() for phrase in self.phrases), self._tail]
        for place, (_, words) in self.renamed.items():
            parts[place] = words
        for place, (name, _) in self.renamed.items():
            following = parts[place + 1] if place + 1 < len(parts) else []
            if not name.plural and following[:2] == ["that", "is"]:  # not "Rex that is sitting"
                parts[place + 1] = following[2:]
        return [word for part in parts for word in part]

    def with_match(self, match: Match) -> "NamedSentence | None":
        """With the name in the phrase that is about the same thing, if there is room for it."""
        name, photo = match.name, self._photo
        if any(photo.model.are_alike(name.general, n.general) for n, _ in self.renamed.values()):
            return None
        free = self._free(name)
        for place, phrase in free:
            if self._names.are_akin(self._names.number(phrase.head), name.general):
                return self._in_phrase(place, name)
        # Another thing gives way only if it is the model's worse guess at the same one.
        is_main = not self.renamed and match.probability > _MAIN
        is_place = self._names[name.general].family == "place"
        for place, phrase in free:
            is_guess = photo.model.are_alike(self._names.number(phrase.head), name.general) or (
                is_main and (place == 0 or photo.is_subject(phrase.head))
            )
            is_worse = match.has_examples or photo.evidence(phrase.head) < match.probability
            if is_guess and is_worse and is_place == (self._family(phrase) == "place"):
                return self._in_phrase(place, name)
        is_new = self._names.meaning(name.text.lower()) is None  # else the model chose not to
        if not (is_main and (match.has_examples or is_new)):
            return None
        return self.with_added(name) if self.phrases else self._with(0, name, name.alone())

    def with_stand_in(self, name: TaughtName) -> "NamedSentence":
        """With `name` wherever its stand-in is, even if that heads no phrase."""
        stand_in = self._names[name.general].text
        for place, phrase in enumerate(self.phrases):
            if phrase.head == stand_in and place not in self.renamed:
                return self._in_phrase(place, name)
        for place, phrase in enumerate(self.phrases):
            if stand_in in phrase.words() and place not in self.renamed:
                words = [name.text if word == stand_in else word for word in phrase.words()]
                return self._with(place, name, words)
        return self.with_added(name)

    def with_added(self, name: TaughtName) -> "NamedSentence":
        end = len(self.phrases)
        link = "at" if self._names[name.general].family == "place" else "with"
        link, so_far = ("and", self.renamed[end][1]) if end in self.renamed else (link, self._tail)
        return self._with(end, name, [*so_far, link, *name.alone()])

    def _free(self, name: TaughtName) -> list[tuple[int, Phrase]]:
        """The phrases that could take `name`. A person's never goes to a thing, nor the reverse."""
        is_person = self._names[name.general].family == "person"
        return [
            (place, phrase)
            for place, phrase in enumerate(self.phrases)
            if place not in self.renamed and is_person == (self._family(phrase) == "person")
        ]

    def _family(self, phrase: Phrase) -> str:
        return self._names.named(phrase.head).family

    def _in_phrase(self, place: int, name: TaughtName) -> "NamedSentence":
        phrase = self.phrases[place]
        is_twin = self._names.meaning(name.text.lower()) == self._names.number(phrase.head)
        return self._with(place, name, name.in_place_of(phrase, self._names, is_twin))

    def _with(self, place: int, name: TaughtName, words: list[str]) -> "NamedSentence":
        changed = copy.copy(self)
        changed.renamed = self.renamed | {place: (name, words)}
        return changed
