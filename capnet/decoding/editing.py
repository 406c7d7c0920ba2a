"""From the sentences that the search found to those that the photo bears out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from capnet.decoding.contents import Contents
from capnet.decoding.pruning import prune
from capnet.text import english
from capnet.text.english import is_head
from capnet.text.gender import FEMALE, MALE, NEUTRAL

Sentence = list[str]

_PICTURES = frozenset(
    "cartoon drawing illustration image painting photo photograph picture".split()
)

# Chosen on dev photos.
_NAMED = 0.5  # the mass at which a caption should name the subject
_ROLE = 0.4  # and at which "a man" becomes "an astronaut"
_PRESENT = 0.5  # a gender is plain if its words' presence reaches this, and the other's does not


@dataclass(frozen=True)
class Draft:
    """A caption before it has a confidence."""

    words: tuple[str, ...]
    logprob: float
    finished: bool
    renamed: tuple[str, ...] = ()  # `words` with the user's own names, if any were taught
    least_confidence: float = 0.0  # from a name that the model's own confidence knows nothing of


def edit(
    drafts: Sequence[Draft], photo: Contents, allowed: Callable[[Sentence], bool]
) -> list[Draft]:
    """Each draft made true. An edit whose result is not `allowed` is left out."""
    steps = [prune, _as_exact_as_sure, _without_unsure_gender, _in_good_english]
    if photo.is_own:
        steps.remove(_as_exact_as_sure)
    if photo.is_own or photo.model.vocabulary.tokenizer.punctuation:
        steps.remove(prune)  # it knows only the one plain sentence of the shipped model
    edited = []
    for draft in drafts:
        words = list(draft.words)
        for step in steps:
            if (changed := step(words, photo)) != words and allowed(changed):
                words = changed
        edited.append(replace(draft, words=tuple(words)))
    return edited


def by_truth(edited: Sequence[Draft], found: Sequence[Draft], photo: Contents) -> list[Draft]:
    """First those that name the subject, then those that lost fewest words; else in their order."""

    def faults(place: int) -> tuple[bool, bool, int]:
        words = edited[place].words
        lacks_subject = (
            photo.mass[photo.subject] >= _NAMED
            and photo.strangeness > 0
            and not any(map(photo.is_subject, words))
        )
        return (
            not edited[place].finished,
            lacks_subject,
            max(0, len(found[place].words) - len(words)),
        )

    return [edited[place] for place in sorted(range(len(edited)), key=faults)]


def as_picture_of(words: Sequence[str], opening: str) -> Sentence:
    """ "a drawing of" and `words`, less any "a picture of" that they start with."""
    for place in range(min(6, len(words) - 2)):
        if words[place] in (*_PICTURES, "up") and words[place + 1] == "of":
            return as_picture_of(words[place + 2 :], opening)
    if (
        len(words) > 2 and words[1] in _PICTURES and not english.is_link(words[2])
    ):  # "a cartoon dog"
        words = [words[0], *words[2:]]
    kept = [  # "a drawing of a dog is running" is no sentence
        word
        for place, word in enumerate(words)
        if word not in ("is", "are") or words[place - 1] in ("that", "who", "which")
    ]
    return [*opening.split(), *kept]


def _as_exact_as_sure(words: Sentence, photo: Contents) -> Sentence:
    names, exact = photo.model.names, list(words)
    for place, word in enumerate(words):
        name = names.meaning(word)
        if name is None or not is_head(words, place, names):
            continue
        narrower, role = photo.narrowest(name), names[photo.subject]
        if names[name].family == "person":  # "a man" is how people write, unless the role is rare
            is_rare_role = role.family == "person" and photo.is_open(role.text)
            is_likely = names[name].text == "person" and photo.mass[photo.subject] >= _ROLE
            narrower = photo.subject if is_rare_role and is_likely else name
        if names[name].number == "mass" and names[narrower].number == "count":
            continue  # "a plate of food" does not say how many
        if narrower != name and not any(names.meaning(other) == narrower for other in exact):
            plural = names[narrower].plural if english.is_plural(word, names) else ""
            exact[place] = plural or names[narrower].text
    return exact


def _without_unsure_gender(words: Sentence, photo: Contents) -> Sentence:
    names = photo.model.names
    if not any(names.meaning(w) is not None and names.named(w).family == "person" for w in words):
        return words  # "his" is then a dog's, or belongs to a name that a user taught
    male, female = (_presence(gender, photo) for gender in (MALE, FEMALE))
    has_both = not (MALE.keys().isdisjoint(words) or FEMALE.keys().isdisjoint(words))
    unsure: dict[str, str] = {}
    for gender, presence, other in ((MALE, male, female), (FEMALE, female, male)):
        is_plain = presence >= _PRESENT and (has_both or other <= _PRESENT)
        unsure |= {} if is_plain else gender
    if has_both and unsure:  # not "a person and a woman"
        unsure = NEUTRAL
    return english.without_gender(words, unsure) if unsure.keys() & set(words) else words


def _presence(gender: dict[str, str], photo: Contents) -> float:
    tokens = photo.model.vocabulary.encode(list(gender)[:1])
    return float(photo.presence[tokens[0]])


def _in_good_english(words: Sentence, photo: Contents) -> Sentence:
    names = photo.model.names
    unlearnt = set(filter(photo.is_open, words))
    meanings = [*map(names.meaning, words), None]
    words = [  # "a fungus mushroom"
        word
        for word, name, following in zip(words, meanings, meanings[1:], strict=False)
        if name is None
        or following is None
        or names[name].family == "person"
        or name not in names.lineage(following)[1:]
    ]
    return english.with_agreement(english.without_stutter(words), names, unlearnt)
