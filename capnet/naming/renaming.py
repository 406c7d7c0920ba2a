"""Putting the user's own names into captions and keywords, in the place of the model's."""

import re
from collections.abc import Callable, Mapping, Sequence

from torch import Tensor

from capnet.decoding.steering import OneOrMoreWords, each_word
from capnet.errors import CapnetError
from capnet.naming.keywords import LEAST_CHANCE
from capnet.naming.taught import Match, TaughtNames
from capnet.text.english import is_head
from capnet.text.name_grammar import ARTICLES, TaughtName
from capnet.text.tokens import MAX_CAPTION_WORDS, check_length

MAIN = 0.3  # the probability at which a taught name is taken for the photo's subject

Allowed = Callable[[Sequence[str], Sequence[str]], bool]  # of the words after and before a change


class Renaming:
    """The search knows only the model's names. So in `prefix` a general name takes the place of a
    taught one, and a taught name in `must` is put in afterwards."""

    def __init__(
        self, taught: TaughtNames, prefix: str | None, ban: OneOrMoreWords, must: OneOrMoreWords
    ) -> None:
        self.taught, self._names, find = taught, taught.network.names, taught.find
        self._opening: list[TaughtName] = []  # those in the prefix
        self.prefix = self._general_prefix(prefix) if isinstance(prefix, str) else prefix
        banned, needed = each_word(ban), each_word(must)
        self._banned = {word.lower().strip() for word in banned if isinstance(word, str)}
        self.ban = [w for w in banned if not find(w) or self._names.meaning(w.lower()) is not None]
        self.must = [word for word in needed if not find(word)]
        self._asked_for = list(dict.fromkeys([*self._opening, *filter(None, map(find, needed))]))
        if both := [name.text for name in self._asked_for if self._is_banned(name)]:
            raise CapnetError(f"{both[0]!r} is both asked for and in `ban`")
        # The most words that these can add to a caption: "with a Blue Harbour mug" is five.
        self.room = sum(1 + len(" ".join(name.alone()).split()) for name in self._asked_for)

    def _general_prefix(self, prefix: str) -> str:
        check_length(prefix, MAX_CAPTION_WORDS, "`prefix`")
        words = re.sub("['\u2019]s\\b", " 's", prefix).replace(",", " ").split()
        general: list[str] = []
        while words:
            starts = (" ".join(words[:n]) for n in range(self.taught.most_words + 1, 0, -1))
            text = next(filter(self.taught.find, starts), words[0])
            del words[: len(text.split())]
            if name := self.taught.find(text):
                self._opening.append(name)
                needs_article = not name.plural or text.split()[0].lower() in ARTICLES
                text = "a " * needs_article + self._names[name.general].text
            general.append(text)
        return " ".join(general) if self._opening else prefix

    def _is_banned(self, name: TaughtName) -> bool:
        return not self._banned.isdisjoint([name.text.lower(), *name.text.lower().split()])

    def _twin(self, word: str) -> TaughtName | None:
        twin = self.taught.instead_of(word)
        return twin if twin and not self._is_banned(twin) else None

    def rename(
        self, words: Sequence[str], matches: Sequence[Match], chance: Tensor, allowed: Allowed
    ) -> tuple[tuple[str, ...], float]:
        """The new words, and the probability of any match with examples that they hold."""
        twins = [Match(twin, 0.0) for twin in map(self._twin, words) if twin]
        written, confidence = list(self._asked_for), 0.0
        for name in self._asked_for:
            general = self._names[name.general].text
            if name in self._opening and general in words:
                words = name.in_place_of(words, words.index(general), self._names)
                continue
            match = next((match for match in matches if match.name == name), Match(name, 0.0))
            renamed = self._renamed(words, match, chance, is_first=True)
            is_usable = renamed and allowed(renamed, words)
            words = renamed if is_usable else name.added_to(words, self._names)
        for match in (*matches, *twins):
            is_new = not any(self.taught.are_alike(match.name.general, n.general) for n in written)
            if is_new and match.is_likely and not self._is_banned(match.name):
                renamed = self._renamed(words, match, chance, is_first=not written)
                if renamed and allowed(renamed, words):
                    words, written = renamed, [*written, match.name]
                    confidence = match.probability if match.has_examples else confidence
        return tuple(words), confidence

    def _renamed(
        self, words: Sequence[str], match: Match, chance: Tensor, is_first: bool
    ) -> list[str]:
        """With the name for the same thing, or for the model's worse guess at it; else nothing."""
        names, name, is_main = self._names, match.name, is_first and match.probability > MAIN
        heads = {p: names.number(w) for p, w in enumerate(words) if is_head(words, p, names)}
        for place, head in heads.items():
            if names.are_akin(head, name.general):
                return name.in_place_of(words, place, names)
        tokens = self.taught.network.vocabulary.encode(words)
        for place, head in heads.items():
            families = {names[head].family, names[name.general].family}
            may_be_same = len(families) == 1 or families.isdisjoint({"person", "place"})
            is_guess = self.taught.are_alike(head, name.general) or (
                is_main and place == min(heads)
            )
            is_worse = match.has_examples or chance[tokens[place]] < match.probability
            if may_be_same and is_guess and is_worse:
                return name.in_place_of(words, place, names)
        is_unknown = names.meaning(name.text.lower()) is None  # else the model chose not to say it
        return name.added_to(words, names) if is_main and (match.has_examples or is_unknown) else []

    def keywords(self, own: Mapping[str, float], matches: Sequence[Match]) -> dict[str, float]:
        """The taught names, and then the model's `own` for other things. Each has its chance."""
        keywords: dict[str, float] = {}
        things: list[int] = []  # the model's names for those chosen

        def is_said(name: int | None) -> bool:
            return name is not None and any(self.taught.are_alike(name, other) for other in things)

        for match in (match for match in matches if not self._is_banned(match.name)):
            is_first = not things and (match.is_likely or self.taught.learnt.only)
            if is_first or (match.probability > LEAST_CHANCE and not is_said(match.name.general)):
                keywords[match.name.text] = match.probability
                things.append(match.name.general)
        for word, chance in own.items():
            if twin := self._twin(word):
                keywords.setdefault(twin.text, chance)
            elif not (self.taught.learnt.only or is_said(self._names.meaning(word))):
                keywords.setdefault(word, chance)
        return keywords
