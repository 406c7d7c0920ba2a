"""Taking out of a caption what the photo does not bear out."""

from collections.abc import Sequence

from capnet.decoding.contents import Contents
from capnet.text.english import CONNECTIVES, DETERMINERS, PREPOSITIONS, is_link
from capnet.text.phrases import Phrase, split_phrases

# Verbs that can end a caption when the place after them is cut.
_COMPLETE_VERBS = frozenset(
    "crawling dancing eating floating flying grazing jumping playing posing resting running "
    "skateboarding skiing sleeping smiling snowboarding surfing swimming walking".split()
)
# Each relation, with one that claims less.
_WEAKER = {
    "on top of": "on",
    "in the middle of": "in",
    "on the side of": "by",
    "in front of": "near",
    "next to": "near",
}
_GROUPS = frozenset({"couple", "group", "herd"})
_POSSESSIVES = frozenset({"her", "his", "their"})
_FUNCTION_WORDS = (PREPOSITIONS - {"next"}) | CONNECTIVES | DETERMINERS | {"'s"}


def prune(words: Sequence[str], photo: Contents) -> list[str]:
    """`words` without absent things, doubtful details, or a second name for one thing."""
    phrases, tail = split_phrases(words, photo.model.names)
    kept: list[Phrase] = []
    for place, phrase in enumerate(phrases):
        if _is_shown(phrase, kept, photo):
            kept.append(_plainer(phrase, kept, photo, follows_cut=place > len(kept)))
        elif not any(photo.is_subject(later.head) for later in phrases[place + 1 :]):
            tail = _verb_alone(phrase.link, kept, photo)
            break
    else:
        if kept and not _are_supported(tail, photo):
            tail = _verb_alone(tail, kept, photo)
    return [word for phrase in kept for word in phrase.words()] + tail if kept else list(words)


def _is_shown(phrase: Phrase, earlier: Sequence[Phrase], photo: Contents) -> bool:
    names = photo.model.names
    name = names.number(phrase.head)
    said_again = any(names.are_akin(name, names.number(other.head)) for other in earlier)
    is_second = "another" in phrase.determiner or names[name].family == "person"
    return photo.shows(phrase.head) and (is_second or not said_again)


def _plainer(
    phrase: Phrase, earlier: Sequence[Phrase], photo: Contents, follows_cut: bool
) -> Phrase:
    is_compound = any(photo.is_subject(word) for word in phrase.modifiers)
    if not (is_compound or _are_supported(phrase.modifiers, photo)):
        phrase = phrase._replace(modifiers=[])
    names = photo.model.names
    if not _GROUPS.isdisjoint(phrase.determiner) and names.named(phrase.head).number == "mass":
        phrase = phrase._replace(determiner=[])
    if follows_cut and not _POSSESSIVES.isdisjoint(phrase.determiner):  # its owner may be gone
        phrase = phrase._replace(determiner=["a"])
    if not earlier:  # its link is a lead such as "a close up of"
        keeps_lead = not follows_cut and _are_supported(phrase.link, photo)
        is_plain_lead = phrase.link[-1:] == ["of"] or follows_cut
        return phrase._replace(link=[]) if is_plain_lead and not keeps_lead else phrase
    if follows_cut and phrase.link[:1] in (["of"], ["and"]):
        return phrase._replace(link=["with"])
    if _are_supported(phrase.link, photo):
        return phrase
    return phrase._replace(link=_weaker_link(phrase, earlier, photo))


def _weaker_link(phrase: Phrase, earlier: Sequence[Phrase], photo: Contents) -> list[str]:
    """The last relation of the link, in words that claim less, after any verb that is supported."""
    names, text = photo.model.names, " ".join(phrase.link)
    relation = next((known for known in _WEAKER if text.endswith(known)), phrase.link[-1])
    verb = phrase.link[: -len(relation.split())]
    if not _are_supported(relation.split(), photo) or relation == "of":
        relation = _WEAKER.get(relation, "with")
    subject, other = (names.named(p.head).family for p in (earlier[0], phrase))
    if relation == "near" and subject == "person" and other in ("thing", "clothing", "food"):
        relation = "with"
    has_verb = len(verb) <= 2 and _are_supported(verb, photo) and relation != "with"
    return [*(verb if has_verb else []), *relation.split()]


def _verb_alone(words: Sequence[str], earlier: Sequence[Phrase], photo: Contents) -> list[str]:
    """What can stay of `words` when their object is cut: "swimming", of "is swimming in"."""
    names = photo.model.names
    verb, *rest = [word for word in words if word not in ("is", "are")] or [""]
    is_alive = bool(earlier) and names.named(earlier[0].head).family in (
        "animal",
        "person",
    )
    is_complete = verb in _COMPLETE_VERBS and (not rest or is_link(rest[0], names))
    return [verb] if is_alive and is_complete and _are_supported([verb], photo) else []


def _are_supported(words: Sequence[str], photo: Contents) -> bool:
    return all(photo.bears_out(word) for word in words if word not in _FUNCTION_WORDS)
