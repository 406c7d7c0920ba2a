"""Small repairs to a caption's English. A word here is a token, so a name is one word."""

import re
import unicodedata
from collections.abc import Collection, Container, Sequence
from itertools import pairwise

from capnet.text.gender import NEUTRAL
from capnet.text.names import NameList

PREPOSITIONS = frozenset(
    "about above across against along alongside amid among amongst around at atop behind below "
    "beneath beside between by down for from in inside into near next of off on onto out outside "
    "over past through to toward towards under underneath up with".split()
)
CONNECTIVES = frozenset("and as are has have is or that which while who".split())
NUMERALS = frozenset("two three four five six seven eight nine ten several many few".split())
DETERMINERS = NUMERALS | frozenset("a an another her his its one some the their".split())

_QUANTITIES = frozenset("couple dozen few lot".split())  # "a few dogs"
_COLLECTIONS = frozenset("bunch couple flock group herd pair row set".split())
_CONTAINERS = frozenset("assortment basket bowl box lot lots pile plate stack tray variety".split())
_PORTIONS = frozenset("bit bite game half kind piece pieces slice slices type".split())
_TAKES_AN = re.compile(
    r"(?!uni(?!n|d|m)|us[eu]|ut[ei]|uri|uk|eu|ewe|one\b)[aeiou]|hour|honou?r|suv|rv|8|1[18]\b"
)
_LONGEST_MODIFIERS = 4
_STOPS = frozenset(".,;:!?")


def is_link(word: str, names: NameList | None = None) -> bool:
    """Whether `word` parts noun phrases: a preposition, connective, participle or stop."""
    is_participle = word.endswith("ing") and not (names and names.meaning(word) is not None)
    return word in PREPOSITIONS or word in CONNECTIVES or is_participle or word in _STOPS


def is_head(words: Sequence[str], place: int, names: NameList) -> bool:
    """Whether a name ends its noun phrase, as "snow" does not in "a snow covered hill"."""
    rest = words[place + 1 :]
    if not rest or rest[0] == "'s" or is_link(rest[0], names):
        return True
    return names.meaning(rest[0]) is None and is_verb(rest)


def is_plural(word: str, names: NameList) -> bool:
    """Whether a name or its synonym is in the plural."""
    name = names.named(word)
    if word in names.forms:
        return name.number == "pair" or word == name.plural != name.text
    return name.number == "pair" or (word.endswith("s") and names.meaning(word[:-1]) is not None)


def with_agreement(words: Sequence[str], names: NameList, unlearnt: Container[str]) -> list[str]:
    """Articles and number to suit each name. Only `unlearnt` names can lack an article."""
    mended = list(words)
    for place, word in reversed(list(enumerate(words))):
        number = names.meaning(word)
        if number is None or not is_head(words, place, names):
            continue
        if (start := _phrase_start(words, place, names)) is None:
            continue
        name, first, before = names[number], words[start], words[start - 1] if start else ""
        if first in ("a", "an", "one", "another"):
            is_uncounted = is_plural(word, names) or (word == name.text and name.number == "mass")
            if is_uncounted and _QUANTITIES.isdisjoint(words[start:place]):
                del mended[start]
        elif word == name.text and name.number == "count":
            whole = words[start - 2] if before == "of" and start > 1 else ""
            is_bare = first not in DETERMINERS
            suggests_several = first in (*NUMERALS, "some") or (is_bare and whole in _CONTAINERS)
            if (is_bare and whole in _COLLECTIONS) or (word in unlearnt and suggests_several):
                mended[place] = name.plural
            elif word in unlearnt and is_bare and whole not in _PORTIONS:
                mended.insert(start, "a")
    return mended


def _phrase_start(words: Sequence[str], head: int, names: NameList) -> int | None:
    """Where the noun phrase of a name begins, if only plain modifiers lie between."""
    for place in range(head, max(-1, head - _LONGEST_MODIFIERS - 1), -1):
        before = words[place - 1] if place else ""
        joins_modifiers = before == "and" and place < head  # "a black and white dog"
        if (
            words[place] in DETERMINERS
            or not before
            or (is_link(before, names) and not joins_modifiers)
        ):
            return place
        other = names.meaning(before)  # which may be the subject of a verb, as in "a man skis"
        if before == "'s" or (other is not None and names[other].family in ("person", "animal")):
            return None
    return None


def with_a_or_an(words: Sequence[str], names: NameList | None) -> list[str]:
    mended = list(words)
    for place, (word, following) in enumerate(pairwise(words)):
        if word in ("a", "an"):
            article = (
                names[names.forms[following]].article if names and following in names.forms else ""
            )
            mended[place] = article or article_for(following)
    return mended


def article_for(text: str) -> str:
    """ "a" or "an", by how `text` is likely to sound."""
    if re.match(r"[A-Z]{1,3}(?![A-Za-z])", text):  # spelt out, as "MRI" and "X100" are
        return "an" if text[0] in "AEFHILMNORSX" else "a"
    without_accents = unicodedata.normalize("NFD", text.lower())
    return "an" if _TAKES_AN.match(without_accents) else "a"


def without_stutter(words: Sequence[str]) -> list[str]:
    """Repeats go, as in "mushroom mushroom", "red red panda" and "smiling while smiling"."""
    kept: list[str] = []
    for word in words:
        if (
            len(kept) > 1
            and kept[-2] == word
            and kept[-1] in CONNECTIVES
            and word not in DETERMINERS
        ):
            del kept[-2:]
        is_person = word in NEUTRAL or word in NEUTRAL.values()
        if kept[-3:-1] == [word, "and"] and kept[-1] in ("a", "an") and not is_person:
            del kept[-3:]  # "a spoon and a spoon"
        while kept and (kept[-1] == word or kept[-1] in re.split("[ -]", word)):
            kept.pop()
        if not (kept and word in kept[-1].split()):
            kept.append(word)
    return kept


def without_gender(words: Sequence[str], gendered: Collection[str] = NEUTRAL) -> list[str]:
    """`words` with a neutral word in the place of each of `gendered`."""
    neutral: list[str] = []
    for place, word in enumerate(words):
        following = words[place + 1] if place + 1 < len(words) else None
        ends_phrase = following is None or is_link(following) or following in DETERMINERS
        if word not in gendered:
            follows_they = place > 0 and words[place - 1] in ("he", "she") and neutral[-1] == "they"
            neutral.append(_plural_verb(word) if follows_they else word)
        elif word == "her" and ends_phrase:
            neutral.append("them")
        elif word in ("male", "female") and not ends_phrase and not is_verb(words[place + 1 :]):
            continue  # "a male skier"
        else:
            neutral.append(NEUTRAL[word])
    return _counted_together(neutral)


def _plural_verb(verb: str) -> str:
    irregular = {"is": "are", "has": "have", "was": "were"}
    return irregular.get(verb) or re.sub(r"(?:(?<=[cs]h)|(?<=ss)|(?<=o))es$|s$", "", verb)


def is_verb(rest: Sequence[str]) -> bool:
    """Whether `rest` starts as "rides a horse" or "parked outside" do."""
    word, after = rest[0], rest[1] if len(rest) > 1 else None
    return word.endswith(("s", "ed")) and (after is None or after in PREPOSITIONS | DETERMINERS)


def _counted_together(words: list[str]) -> list[str]:
    """ "a person and a person" is "two people"."""
    for one, several in (("person", "people"), ("child", "children")):
        for phrase, together in (
            (["a", one, "and", "a", one], ["two", several]),
            (["a", one, "and", one], ["two", several]),
            ([one, "and", one], [several]),
            ([several, "and", several], [several]),
        ):
            for start in range(len(words)):
                has_modifier = phrase[0] == one and start > 0
                if words[start : start + len(phrase)] == phrase and not has_modifier:
                    words = [*words[:start], *together, *words[start + len(phrase) :]]
        for start in range(len(words) - 2):
            if words[start : start + 3] == [one, "and", one]:  # "an old man and woman"
                words = [*words[: start + 2], "another", *words[start + 2 :]]
    return words
