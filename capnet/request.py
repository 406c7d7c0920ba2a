"""A caller's options for one job, checked against the model, and the drafts that they ask for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from capnet.decoding import Hypothesis, Search, Steering
from capnet.decoding.beam import in_batches
from capnet.decoding.steering import OneOrMoreWords
from capnet.errors import CapnetError
from capnet.model.decoding_options import DecodingOptions
from capnet.model.folder import TrainedModel
from capnet.model.kinds import PictureKind
from capnet.model.parts import unit_vectors
from capnet.naming import Naming, naming_for
from capnet.naming.evidence import Evidence, NamedEvidence
from capnet.naming.keywords import MOST_KEYWORDS
from capnet.naming.renaming import Renaming
from capnet.naming.taught import TaughtNames
from capnet.runtime.devices import exclusive, indices
from capnet.text.english import as_picture_of, with_a_or_an, without_gender
from capnet.text.gender import NEUTRAL
from capnet.text.style import whole_sentences
from capnet.text.template import DEFAULT_KEYWORDS, Template
from capnet.text.tokens import as_sentence

_JUDGED_TOGETHER = 32  # captions, for their confidence


@dataclass(frozen=True)
class Draft:
    """A caption as the model's tokens."""

    words: tuple[str, ...]
    logprob: float
    finished: bool
    confidence: float = 0.0
    renamed: tuple[str, ...] = ()  # `words` with the user's own names, if any were taught


@dataclass(frozen=True)
class Description:
    """All that is said of one photo."""

    drafts: list[Draft]  # best first
    kind: str | None = None
    keywords: dict[str, float] = field(default_factory=dict)  # each with its chance


class Request:
    def __init__(
        self,
        model: TrainedModel,
        naming: Naming | None = None,
        taught: TaughtNames | None = None,
        /,
        *,
        prefix: str | None = None,
        ban: OneOrMoreWords = None,
        must: OneOrMoreWords = None,
        sentence_case: bool | None = None,
        keywords: int | None = None,
        neutral: bool | None = None,
        template: str | None = None,
        **options: Any,
    ) -> None:
        self.model, self._sentence_case, self._neutral = model, sentence_case, neutral
        self.naming = naming or naming_for(model.network)
        self._options = model.decoding.changed(**options)
        self._renaming, self._max_length = None, self._options.max_length
        if taught:
            with exclusive(model.network.rarity.device):
                self._renaming = Renaming(taught, prefix, ban, must)
            prefix, ban, must = self._renaming.prefix, self._renaming.ban, self._renaming.must
            self._options = _with_room(self._options, self._renaming.room)
        self._steering = Steering.of(model.vocabulary, self._options, prefix, ban, must)
        self._template = Template(template)
        if keywords is None and self._template.has_keywords:
            keywords = DEFAULT_KEYWORDS
        self._keywords = _checked_keywords(keywords, self.naming)
        steering, decode = self._steering, model.vocabulary.decode
        self._prefix, self._required = decode(steering.prefix), set(decode(steering.required))
        self._banned = set(decode(steering.banned))
        if neutral and (gendered := NEUTRAL.keys() & {*self._prefix, *self._required}):
            raise CapnetError(f"{min(gendered)!r} cannot be written with `neutral=True`")

    @torch.inference_mode()
    def describe(self, features: Tensor) -> list[Description]:
        return in_batches(self._describe, features, self._options, self._steering)

    @torch.inference_mode()
    def trace(self, features: Tensor) -> list[list[Draft]]:
        """What the beam held after each step of the search for one photo."""
        evidence = self.naming.evidence(features[None], self._steering)
        steps = self._search(evidence, self._options).trace()
        return [self._judged(evidence, [list(map(self._draft, step))])[0] for step in steps]

    def text(self, words: Sequence[str], keywords: Sequence[str] = ()) -> str:
        text = self.model.text(words)
        text = as_sentence(text) if self._sentence_case and text else text
        return self._template.filled(text, keywords)

    def _describe(self, features: Tensor) -> list[Description]:
        naming, options = self.naming, self._options
        evidence = naming.evidence(features, self._steering)
        found = self._search(evidence, options.model_copy(update={"n_best": options.kept})).run()
        if not all(found):
            raise CapnetError("the model has too few words left for a caption with these options")
        kinds: Sequence[PictureKind | None] = [None] * len(features)
        if self.model.kinds:
            kinds = self.model.kinds.classify(unit_vectors(features).cpu())
        is_own = naming.own_photos(evidence)
        # A fine-tuned model was taught what to say of its own screenshots or drawings.
        openings = [
            k.opening if k and not own else "" for k, own in zip(kinds, is_own, strict=True)
        ]
        drafts = self._judged(evidence, list(map(self._worded, found, openings)))
        keywords: list[dict[str, float]] = [{} for _ in drafts]
        if self._keywords:
            shown = naming.keywords(evidence, [best.words for best, *_ in drafts])
            keywords = [dict(list(each.items())[: self._keywords]) for each in shown]
        descriptions = list(map(self._described, drafts, keywords, kinds, is_own))
        return (
            self._renamed(descriptions, evidence, self._renaming)
            if self._renaming
            else descriptions
        )

    def _search(self, evidence: Evidence, options: DecodingOptions) -> Search:
        network, guide = self.model.network, self.naming.guide(evidence)
        return Search(network, evidence.features, options, self._steering, evidence.image, guide)

    def _draft(self, hypothesis: Hypothesis) -> Draft:
        words = tuple(self.model.vocabulary.decode(hypothesis.words))
        return Draft(words, hypothesis.logprob, hypothesis.finished)

    def _judged(self, evidence: Evidence, drafts: list[list[Draft]]) -> list[list[Draft]]:
        """Each photo's drafts, with their confidence."""
        encode, values = self.model.vocabulary.encode, []
        rows = [(photo, encode(draft.words)) for photo, own in enumerate(drafts) for draft in own]
        for start in range(0, len(rows), _JUDGED_TOGETHER):
            photos, captions = zip(*rows[start : start + _JUDGED_TOGETHER], strict=True)
            photo = indices(photos, evidence.features.device)
            values += self.naming.confidences(evidence, photo, captions).tolist()
        remaining = iter(values)
        return [[replace(draft, confidence=next(remaining)) for draft in own] for own in drafts]

    def _described(
        self,
        drafts: list[Draft],
        keywords: dict[str, float],
        kind: PictureKind | None,
        is_own: bool,
    ) -> Description:
        if is_own:  # its subject may be a word that is no name, and so has no mass
            drafts = [
                replace(d, confidence=max(d.confidence, _mean_probability(d))) for d in drafts
            ]
        elif kind and kind.is_whole_caption and self._allows(words := kind.opening.split()):
            drafts = [Draft(tuple(words), math.log(kind.probability), True, kind.probability)]
            keywords = {kind.kind: kind.probability} if self._keywords else {}
        return Description(drafts, kind.kind if kind else None, keywords)

    def _renamed(
        self, descriptions: list[Description], evidence: NamedEvidence, renaming: Renaming
    ) -> list[Description]:
        renamed = []
        photos = zip(
            descriptions, renaming.taught.match(evidence), evidence.chance.cpu(), strict=True
        )
        for general, matches, chance in photos:
            drafts: dict[object, Draft] = {}  # two general names may give way to the same one
            for place, draft in enumerate(general.drafts):
                words, least = renaming.rename(draft.words, matches, chance, self._allows_renamed)
                new = replace(draft, renamed=words, confidence=max(draft.confidence, least))
                drafts.setdefault(place if self._options.sample else words, new)
            keywords = list(renaming.keywords(general.keywords, matches).items())[: self._keywords]
            renamed.append(Description(list(drafts.values()), general.kind, dict(keywords)))
        return renamed

    def _allows_renamed(self, words: Sequence[str], before: Sequence[str]) -> bool:
        """Whether `words` keep as much of the caller's steering and lengths as `before` did."""
        start = len(self._prefix)
        return (
            self._options.min_length <= _length(words) <= self._max_length
            and list(words[:start]) == list(before[:start])
            and self._required.intersection(before).issubset(words)
        )

    def _worded(self, hypotheses: list[Hypothesis], opening: str) -> list[Draft]:
        """The `n_best` of `hypotheses`, in their last wording, which can make two the same."""
        drafts = list(map(self._draft, hypotheses))
        names, has_stops = self.model.vocabulary.names, self.model.vocabulary.tokenizer.punctuation
        if not (names or self._neutral or has_stops):
            return drafts[: self._options.n_best]
        final: list[Draft] = []
        for draft in drafts:
            if opening.endswith(" of") and self._allows(
                opened := as_picture_of(draft.words, opening)
            ):
                draft = replace(draft, words=tuple(opened))
            words = without_gender(draft.words) if self._neutral else list(draft.words)
            words, finished = with_a_or_an(words, names), draft.finished
            while len(words) > 1 and _length(words) > self._options.max_length:
                words, finished = words[:-1], False  # the search counts a name as one word
            if has_stops and not finished and self._required.issubset(whole_sentences(words)):
                words = whole_sentences(words)
            if self._options.sample or all(other.words != tuple(words) for other in final):
                final.append(Draft(tuple(words), draft.logprob, finished))
        return final[: self._options.n_best]

    def _allows(self, words: Sequence[str]) -> bool:
        """Whether an edited caption still keeps to the caller's steering and lengths."""
        return (
            self._options.min_length <= _length(words) <= self._options.max_length
            and list(words[: len(self._prefix)]) == self._prefix
            and self._required.issubset(words)
            and self._banned.isdisjoint(words)
        )

    def __str__(self) -> str:
        """The settings that decide the best caption, for a score's signature."""
        draws = self._options.sample or self._options.votes
        unused = ["n_best"] if draws else ["n_best", "temperature", "top_k", "seed"]
        given = self._options.model_dump() | {"neutral": self._neutral}
        for name in ("prefix", "banned", "required"):
            given[name] = self.model.text(
                self.model.vocabulary.decode(getattr(self._steering, name))
            )
        return "|".join(f"{k}:{v}" for k, v in given.items() if v and k not in unused)


def _with_room(options: DecodingOptions, words: int) -> DecodingOptions:
    """For a search that leaves room for that many more words."""
    most = options.max_length - words
    if most < 1:
        raise CapnetError(f"`prefix` and `must` do not fit in `max_length` ({options.max_length})")
    return options.changed(max_length=most, min_length=min(options.min_length, most))


def _mean_probability(draft: Draft) -> float:
    return math.exp(draft.logprob / (len(draft.words) + 1))


def _length(words: Sequence[str]) -> int:
    return sum(word.count(" ") + 1 for word in words)


def _checked_keywords(count: object, naming: Naming) -> int:
    if count is None:
        return 0
    if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MOST_KEYWORDS:
        raise CapnetError(f"`keywords` is {count!r}, but should be 1 to {MOST_KEYWORDS}")
    naming.named_network("keywords")
    return count
