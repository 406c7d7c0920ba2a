"""Putting the user's own names into captions and keywords, in the place of the model's."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from torch import Tensor

from capnet.decoding.contents import Contents
from capnet.decoding.editing import Draft
from capnet.decoding.named_sentence import NamedSentence
from capnet.decoding.steering import OneOrMoreWords, each_word
from capnet.errors import CapnetError
from capnet.model.taught import Match, TaughtNames
from capnet.text.names import NameList
from capnet.text.taught import ARTICLES, TaughtName
from capnet.text.tokens import MAX_CAPTION_WORDS, check_length

_MOST_WORDS = 12  # of a name in a prefix
_FURTHER = 0.1  # the probability that a taught keyword needs, after the first


class Renaming:
    """The search knows only the model's names. So in `prefix` a general name stands in for a
    taught one, and a taught name in `must` is put in afterwards."""

    def __init__(
        self,
        taught: TaughtNames,
        names: NameList,
        prefix: str | None,
        ban: OneOrMoreWords,
        must: OneOrMoreWords,
    ) -> None:
        self.taught, self._names = taught, names
        self._opening: list[TaughtName] = []  # those in the prefix
        self.prefix = self._general_prefix(prefix) if isinstance(prefix, str) else prefix
        banned, needed = each_word(ban), each_word(must)
        self._banned = {word.lower().strip() for word in banned if isinstance(word, str)}
        self.ban = [w for w in banned if not self._find(w) or names.meaning(w.lower()) is not None]
        self.must = [word for word in needed if not self._find(word)]
        found = dict.fromkeys(filter(None, map(self._find, needed)))
        self._required = [name for name in found if name not in self._opening]
        asked_for = self._opening + self._required
        if both := [name.text for name in asked_for if self._is_banned(name)]:
            raise CapnetError(f"{both[0]!r} is both asked for and in `ban`")
        # The most words that these can add to a caption: "with a Blue Harbour mug" is five.
        self.room = sum(len(" ".join(["with", *name.alone()]).split()) for name in asked_for)

    def _find(self, word: object) -> TaughtName | None:
        return self.taught.find(word) if isinstance(word, str) else None

    def _general_prefix(self, prefix: str) -> str:
        check_length(prefix, MAX_CAPTION_WORDS, "`prefix`")
        words = re.sub("['\u2019]s\\b", " 's", prefix).replace(",", " ").split()
        general: list[str] = []
        while words:
            starts = (" ".join(words[:n]) for n in range(min(_MOST_WORDS, len(words)), 0, -1))
            text = next(filter(self._find, starts), "")
            if not (name := self._find(text)):
                general.append(words.pop(0))
                continue
            self._opening.append(name)
            del words[: len(text.split())]
            needs_article = not name.plural or text.split()[0].lower() in ARTICLES
            general += ["a"] if needs_article else []
            general.append(self._names[name.general].text)
        return " ".join(general) if self._opening else prefix

    def _is_banned(self, name: TaughtName) -> bool:
        text = name.text.lower()
        return not self._banned.isdisjoint([text, *text.split()])

    def matches(self, features: Tensor) -> list[list[Match]]:
        return [
            [match for match in of_photo if not self._is_banned(match.name)]
            for of_photo in self.taught.match(features)
        ]

    def rename(
        self,
        draft: Draft,
        photo: Contents,
        matches: Sequence[Match],
        allowed: Callable[[Sequence[str], Sequence[str]], bool],
    ) -> Draft:
        """A name that the caller asked for is always written; another, if that is `allowed`."""
        sentence = NamedSentence(draft.words, photo)
        for name in self._opening:
            sentence = sentence.with_stand_in(name)
        for name in self._required:
            match = next((match for match in matches if match.name == name), Match(name, 0.0))
            renamed = sentence.with_match(match)
            is_allowed = renamed and allowed(renamed.words(), sentence.words())
            sentence = renamed if renamed and is_allowed else sentence.with_added(name)
        confidence = draft.least_confidence
        for match in (match for match in matches if match.is_likely):
            renamed = sentence.with_match(match)
            if renamed and allowed(renamed.words(), sentence.words()):
                sentence = renamed
                confidence = match.probability if match.has_examples else confidence
        for phrase in sentence.phrases:
            twin = self.taught.instead_of(phrase.head)
            if (
                twin
                and not self._is_banned(twin)
                and (renamed := sentence.with_match(Match(twin, 0.0)))
            ):
                sentence = renamed if allowed(renamed.words(), sentence.words()) else sentence
        return replace(draft, renamed=tuple(sentence.words()), least_confidence=confidence)

    def keywords(
        self, own: Mapping[str, float], photo: Contents, matches: Sequence[Match]
    ) -> dict[str, float]:
        """The taught names, and then the model's `own` for other things. Each has its support."""
        keywords: dict[str, float] = {}
        things: list[int] = []  # the model's names for those chosen

        def is_said(name: int | None) -> bool:
            return name is not None and any(photo.model.are_alike(name, other) for other in things)

        for match in matches:
            is_first = not things and (match.is_likely or self.taught.only)
            if is_first or (match.probability > _FURTHER and not is_said(match.name.general)):
                keywords[match.name.text] = match.probability
                things.append(match.name.general)
        for word, support in own.items():
            twin = self.taught.instead_of(word)
            if twin and not self._is_banned(twin):
                keywords.setdefault(twin.text, support)
            elif not (self.taught.only or is_said(self._names.meaning(word))):
                keywords.setdefault(word, support)
        return keywords
