"""The English grammar that wording needs. A word here is a token, so a name is one word."""

import re
import unicodedata
from collections.abc import Sequence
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

_TAKES_AN = re.compile(
    r"(?!uni(?!n|d|m)|us[eu]|ut[ei]|uri|uk|eu|ewe|one\b)[aeiou]|hour|honou?r|suv|rv|8|1[18]\b"
)
_PICTURES = frozenset("cartoon drawing illustration image painting photo picture up".split())
_LONGEST_LEAD = 6  # words, as in "a black and white photo of"
_STOPS = frozenset(".,;:!?")


def is_link(word: str, names: NameList | None = None) -> bool:
    """Whether `word` separates noun phrases: a preposition, connective, participle or stop."""
    is_participle = word.endswith("ing") and not (names and names.meaning(word) is not None)
    return word in PREPOSITIONS or word in CONNECTIVES or is_participle or word in _STOPS


def is_head(words: Sequence[str], place: int, names: NameList) -> bool:
    """Whether a name ends a noun phrase there, as "snow" does not in "a snow covered hill"."""
    if names.meaning(words[place]) is None:
        return False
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


def with_a_or_an(words: Sequence[str], names: NameList | None) -> list[str]:
    """`words` with each "a" or "an" made to fit the word after it."""
    corrected = list(words)
    for place, (word, following) in enumerate(pairwise(words)):
        if word in ("a", "an"):
            listed = names.named(following).article if names and following in names.forms else ""
            corrected[place] = listed or article_for(following)
    return corrected


def article_for(text: str) -> str:
    """ "a" or "an", by how `text` is likely to sound."""
    if re.match(r"[A-Z]{1,3}(?![A-Za-z])", text):  # spelt out, as "MRI" and "X100" are
        return "an" if text[0] in "AEFHILMNORSX" else "a"
    without_accents = unicodedata.normalize("NFD", text.lower())
    return "an" if _TAKES_AN.match(without_accents) else "a"


def as_picture_of(words: Sequence[str], opening: str) -> list[str]:
    """ "a drawing of" and `words`, less any "a picture of" that they start with."""
    for place, (word, following) in enumerate(pairwise(words[:-1][:_LONGEST_LEAD])):
        if word in _PICTURES and following == "of":
            return as_picture_of(words[place + 2 :], opening)
    if len(words) > 2 and words[1] in _PICTURES and not is_link(words[2]):  # "a cartoon dog"
        words = [words[0], *words[2:]]
    # "a drawing of a dog is running" is no sentence.
    pairs = pairwise(["", *words])
    kept = [word for before, word in pairs if word not in ("is", "are") or before in CONNECTIVES]
    return [*opening.split(), *kept]


def without_gender(words: Sequence[str]) -> list[str]:
    """`words` with a neutral word in the place of each that tells a gender."""
    neutral: list[str] = []
    for place, word in enumerate(words):
        following = words[place + 1] if place + 1 < len(words) else None
        ends_phrase = following is None or is_link(following) or following in DETERMINERS
        if word not in NEUTRAL:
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
    text = "\t".join(words)
    for one, several in (("person", "people"), ("child", "children")):
        text = re.sub(rf"\ba\t{one}\tand\t(a\t)?{one}\b", f"two\t{several}", text)
        text = re.sub(rf"^{one}\tand\t{one}\b|\b{several}\tand\t{several}\b", several, text)
        text = re.sub(rf"\b{one}\tand\t{one}\b", f"{one}\tand\tanother\t{one}", text)
    return text.split("\t") if words else []
