"""Names that a user adds to an open vocabulary, and which of them a photo shows.

A listed name competes with the model's own names by its text vector. A name with example photos
goes to a photo that is near them, and for which the model's own names are much the same.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from capnet.model.name_scorer import SHARPNESS, NameScores
from capnet.model.open_vocabulary import NO_NAME, OpenVocabularyModel
from capnet.model.parts import unit_vectors
from capnet.naming.evidence import Evidence, named_evidence
from capnet.runtime.devices import to_host
from capnet.text.name_files import ListedName
from capnet.text.name_grammar import TaughtName, head_name, is_capitalised, split_article

# Chosen on classes that the figures in docs/teaching.md do not use.
_LISTED_PRIOR = 4.0  # nats; that of a common name of the model's own
# A listed name's log odds against all of those, to be written, and to be the best of the list.
_LIKELY, _POSSIBLE = -3.5, -8.0
# The log odds that a photo matches a name's examples are a linear function of:
_SIMILARITY = 5.6  # its mean cosine to them, about the mean photo
_LIKENESS = -7.6  # their mean cosine to each other
_OVERLAP = 13.2  # the Bhattacharyya coefficient of its name probabilities and theirs
_SHARED = 4.2  # its chance of holding the things that all of them hold, which sees past clutter
_INTERCEPT = -5.85
# So that one mug is not every mug, a photo must be nearly as like the examples as they are alike.
_NEARLY = 0.25  # less than their likeness, at most
_MOST_LIKENESS = 0.8  # or near copies of one photo would match nothing
_USUAL_LIKENESS = 0.6  # for a single example

_NEAR_SYNONYMS = 0.38  # the cosine above which two names may be guesses at one thing

_LIKELIEST = 64  # names that are kept of a set of examples
_CANDIDATES = 50  # for each photo


class Match(NamedTuple):
    name: TaughtName
    probability: float  # for a listed name, on the scale of the mass of the model's own
    has_examples: bool = False
    is_likely: bool = True  # to be in the photo; if not, it is only the best of the list


@dataclass(frozen=True)
class Examples:
    """What is kept of one name's photos, on the host."""

    spelling: str
    centre: Tensor  # [dim]: the mean of their directions from the mean photo
    likeness: float
    likeliest: Tensor  # of the model's names
    roots: Tensor  # for each of those, the mean square root of its probability
    shared: Tensor  # [learnt tokens]: weights, which sum to 1, of the names that all of them hold
    general: int  # the model's name for what they have in common
    show_a_person: bool


def directions(network: OpenVocabularyModel, features: Tensor) -> Tensor:
    return normalize(unit_vectors(features) - network.image.mean)


@torch.no_grad()
def summarise(network: OpenVocabularyModel, spelling: str, features: Tensor) -> Examples:
    vectors, count = directions(network, features), len(features)
    centre = vectors.mean(dim=0)
    pairs = (float(centre.square().sum()) * count - 1) / max(1, count - 1)
    likeness = min(pairs, _MOST_LIKENESS) if count > 1 else _USUAL_LIKENESS
    evidence = named_evidence(network, features, network.encode_image(features))
    roots = evidence.names.probability.sqrt().mean(dim=0)
    shared_mass = evidence.names.mass.sqrt().mean(dim=0, keepdim=True).square()
    general = int(network.scorer.merit(shared_mass).argmax())
    is_distinct = float(shared_mass[0, general]) > 0.5
    family = network.names[general].family
    may_be_person = not is_distinct or family in ("person", "clothing", "part")
    show_a_person = may_be_person and _share_with_people(network, evidence) > 0.5
    if show_a_person:
        general = network.names.forms.get("person", general)
    roots, likeliest = roots.topk(min(_LIKELIEST, len(roots)))
    is_name = network.name_of[: network.learnt] != NO_NAME
    held = evidence.presence.sigmoid() * network.rarity * is_name  # a rare name says more
    shared = normalize((held + 1e-3).log().mean(dim=0).exp(), dim=0).square() * is_name
    centre, likeliest, roots, shared = to_host(centre, likeliest, roots, shared)
    return Examples(spelling, centre, likeness, likeliest, roots, shared, general, show_a_person)


def _share_with_people(network: OpenVocabularyModel, evidence: Evidence) -> float:
    if "person" not in network.vocabulary:
        return 0.0
    (person,) = network.vocabulary.encode(["person"])
    return float((evidence.chance[:, person] > 0.5).float().mean())


class Learnt(NamedTuple):
    """What teaching found. It goes with a pickled captioner, so that no worker teaches again."""

    examples: Sequence[Examples]
    listed: Sequence[ListedName]  # it may hold a name twice
    vectors: Tensor  # a text vector for each of `listed`
    only: bool  # whether keywords are limited to these names


class TaughtNames:
    """Names go by their number: those with examples, and then the listed ones."""

    def __init__(self, network: OpenVocabularyModel, learnt: Learnt) -> None:
        self.network, self.learnt = network, learnt
        examples, listed, device = learnt.examples, learnt.listed, network.image.mean.device
        self._vectors = learnt.vectors.to(device)
        self._bias = _LISTED_PRIOR + network.scorer.offset(self._vectors, network.image.mean)
        self._numbers: dict[str, int] = {}
        spellings = [e.spelling for e in examples] + [name.text for name in listed]
        self.spellings = tuple(dict.fromkeys(split_article(text)[1] for text in spellings))
        self.most_words = max(len(spelling.split()) for spelling in spellings)
        for number, spelling in enumerate(spellings):
            self._numbers.setdefault(_key(spelling), number)
        self._described = {_key(name.text) for name in listed if name.description}
        self._twins: dict[int, int] = {}  # a name of the model's, and the listed one that is it
        for number, name in enumerate(listed, len(examples)):
            if (twin := self._twin(name.text)) is not None:
                self._twins.setdefault(twin, number)
        self._grammar: dict[int, TaughtName] = {}
        if examples:
            self._centres = torch.stack([e.centre for e in examples]).to(device)
            self._likeness = self._centres.new_tensor([e.likeness for e in examples])
            self._likeliest = torch.stack([e.likeliest for e in examples]).to(device)
            self._shared = torch.stack([e.shared for e in examples]).to(device)
            self._roots = torch.stack([e.roots for e in examples]).to(device)

    def find(self, text: object) -> TaughtName | None:
        """The name that `text` is, in any capitals."""
        number = self._numbers.get(_key(text)) if isinstance(text, str) else None
        return None if number is None else self._name(number)

    def instead_of(self, word: str) -> TaughtName | None:
        """The listed name for the very thing that the model calls `word`."""
        name = self.network.names.meaning(word)
        return self._name(self._twins[name]) if name in self._twins else None

    def are_alike(self, one: int, other: int) -> bool:
        """Whether two of the model's names may be meant for the same thing."""
        names, scorer = self.network.names, self.network.scorer
        return names.are_akin(one, other) or scorer.cosines([one, other])[0][1] > _NEAR_SYNONYMS

    def match(self, evidence: Evidence) -> list[list[Match]]:
        """Each photo's matches, best first. Examples come before the list."""
        unit = unit_vectors(evidence.features)
        nothing: list[list[Match]] = [[]] * len(unit)
        by_examples = self._by_examples(unit, evidence) if self.learnt.examples else nothing
        by_text = self._by_text(unit, evidence.names) if self.learnt.listed else nothing
        return [first + rest for first, rest in zip(by_examples, by_text, strict=True)]

    def _by_examples(self, unit: Tensor, evidence: Evidence) -> list[list[Match]]:
        """At most one match for each photo."""
        similarities = directions(self.network, unit) @ self._centres.T
        similarity, nearest = similarities.topk(min(_CANDIDATES, len(self._centres)))
        roots = evidence.names.probability.gather(1, self._likeliest[nearest].flatten(1)).sqrt()
        overlap = (roots.unflatten(1, (nearest.shape[1], -1)) * self._roots[nearest]).sum(dim=2)
        likeness = self._likeness[nearest]
        odds = _SIMILARITY * similarity + _LIKENESS * likeness + _OVERLAP * overlap
        shared = (evidence.presence.sigmoid() @ self._shared.T).gather(1, nearest)
        odds += _SHARED * shared + _INTERCEPT
        best, place = odds.masked_fill(similarity < likeness - _NEARLY, -math.inf).max(dim=1)
        numbers = nearest.gather(1, place[:, None])[:, 0]
        return [
            [Match(self._name(number), probability, has_examples=True)] if probability > 0.5 else []
            for number, probability in zip(numbers.tolist(), best.sigmoid().tolist(), strict=True)
        ]

    def _by_text(self, unit: Tensor, scores: NameScores) -> list[list[Match]]:
        scorer = self.network.scorer
        all_own = (SHARPNESS * scores.similarity + scorer.bias).logsumexp(dim=1, keepdim=True)
        logits = SHARPNESS * unit @ self._vectors.T + self._bias - all_own
        best, rows = logits.topk(min(_CANDIDATES, len(self.learnt.listed)))
        masses, matches = scores.mass.cpu().numpy(), []
        for photo, (of_photo, listed) in enumerate(zip(best.tolist(), rows.tolist(), strict=True)):
            found: dict[str, Match] = {}
            for odds, row in zip(of_photo, listed, strict=True):
                text = self.learnt.listed[row].text
                if (twin := self._twin(text)) is not None:  # a listed "dog" is any breed too
                    odds = max(odds, math.log(masses[photo, twin] + 1e-12))
                if odds > _LIKELY or (odds > _POSSIBLE and not found):
                    name = self._name(len(self.learnt.examples) + row)
                    match = Match(name, math.exp(min(odds, 0)), is_likely=odds > _LIKELY)
                    found.setdefault(name.text, match)
            matches.append(list(found.values()))
        return matches

    def _twin(self, spelling: str) -> int | None:
        """The model's name that `spelling` is a form or a synonym of. "man" is not "person"."""
        names, key = self.network.names, _key(spelling)
        name = None if key in self._described else names.meaning(key)
        return None if name is None or names[name].family == "person" else name

    def _name(self, number: int) -> TaughtName:
        """Worked out when first needed, because a long list has many that no photo shows."""
        if number not in self._grammar:
            names, examples = self.network.names, self.learnt.examples
            has_examples = number < len(examples)
            if has_examples:
                spelling, general = examples[number].spelling, examples[number].general
            else:
                spelling = self.learnt.listed[number - len(examples)].text
                general = self._general(spelling)
            head = head_name(spelling, names)
            says_what_it_is = head and self.are_alike(names.number(head), general)
            is_one_thing = has_examples or _key(spelling) in self._described
            is_proper = is_one_thing and is_capitalised(spelling) and not says_what_it_is
            self._grammar[number] = TaughtName.of(spelling, general, names, is_proper)
        return self._grammar[number]

    def _general(self, spelling: str) -> int:
        """The model's name that is nearest a listed one, or its description."""
        if (twin := self._twin(spelling)) is not None:
            return twin
        row = self._last_rows[_key(spelling)]
        return self.network.scorer.nearest(self._vectors[row])

    @cached_property
    def _last_rows(self) -> dict[str, int]:
        return {_key(name.text): row for row, name in enumerate(self.learnt.listed)}


def _key(spelling: str) -> str:
    return split_article(" ".join(spelling.split()))[1].lower()
