"""A caller's options for one job, checked against the model, and the drafts that they ask for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from capnet.decoding import beam
from capnet.decoding.contents import Contents, find_contents
from capnet.decoding.editing import Draft, as_picture_of, by_truth, edit
from capnet.decoding.renaming import Renaming
from capnet.decoding.steering import OneOrMoreWords, Steering
from capnet.decoding.stepper import Hypothesis
from capnet.errors import CapnetError
from capnet.model.decoding_options import DecodingOptions
from capnet.model.folder import TrainedModel
from capnet.model.kinds import PictureKind
from capnet.model.open_vocabulary import OpenVocabularyModel
from capnet.model.parts import unit_vectors
from capnet.model.taught import Match
from capnet.runtime.devices import exclusive
from capnet.text.english import with_a_or_an, without_gender
from capnet.text.gender import NEUTRAL
from capnet.text.style import whole_sentences
from capnet.text.template import DEFAULT_KEYWORDS, Template
from capnet.text.tokens import as_sentence

MOST_KEYWORDS = 50


@dataclass(frozen=True)
class Description:
    """All that is said of one photo."""

    drafts: list[Draft]  # best first
    kind: str | None = None
    keywords: tuple[str, ...] = ()
    confidence: float | None = None  # where the caption is only the kind, the chance of that
    keyword_support: tuple[float, ...] = ()


class Request:
    def __init__(
        self,
        model: TrainedModel,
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
        self._options = model.decoding.changed(**options)
        self._renaming, self._max_length = None, self._options.max_length
        if model.taught and model.vocabulary.names:
            with exclusive(model.network.rarity.device):
                self._renaming = Renaming(model.taught, model.vocabulary.names, prefix, ban, must)
            prefix, ban, must = self._renaming.prefix, self._renaming.ban, self._renaming.must
            self._options = _with_room(self._options, self._renaming.room)
        self._steering = Steering.of(model.vocabulary, self._options, prefix, ban, must)
        self._template = Template(template)
        if keywords is None and self._template.has_keywords:
            keywords = DEFAULT_KEYWORDS
        self._keywords = _checked_keywords(keywords, model)
        steering, decode = self._steering, model.vocabulary.decode
        self._prefix, self._required = decode(steering.prefix), set(decode(steering.required))
        self._banned = set(decode(steering.banned))
        if neutral and (gendered := NEUTRAL.keys() & {*self._prefix, *self._required}):
            raise CapnetError(f"{min(gendered)!r} cannot be written with `neutral=True`")

    def describe(self, features: Tensor) -> list[Description]:
        network, options = self.model.network, self._options
        if not isinstance(network, OpenVocabularyModel):
            return [
                Description(self._final(drafts))
                for drafts in self._search(features, options.n_best)
            ]
        kinds: Sequence[PictureKind | None] = [None] * len(features)
        if self.model.kinds:
            kinds = self.model.kinds.classify(unit_vectors(features).cpu())
        found = self._search(features, options.kept)
        photos = find_contents(network, features)
        descriptions = list(map(self._described, found, photos, kinds))
        if not self._renaming:
            return descriptions
        return list(map(self._renamed, descriptions, photos, self._renaming.matches(features)))

    def trace(self, features: Tensor) -> list[list[Draft]]:
        steps = beam.trace(self.model.network, features, self._options, self._steering)
        return [list(map(self._draft, step)) for step in steps]

    def text(self, words: Sequence[str], keywords: Sequence[str] = ()) -> str:
        text = self.model.text(words)
        text = as_sentence(text) if self._sentence_case and text else text
        return self._template.filled(text, keywords)

    def _search(self, features: Tensor, count: int) -> list[list[Draft]]:
        options = self._options.model_copy(update={"n_best": count})
        ranked = beam.search(self.model.network, features, options, self._steering)
        if not all(ranked):
            raise CapnetError("the model has too few words left for a caption with these options")
        return [list(map(self._draft, hypotheses)) for hypotheses in ranked]

    def _draft(self, hypothesis: Hypothesis) -> Draft:
        words = tuple(self.model.vocabulary.decode(hypothesis.words))
        return Draft(words, hypothesis.logprob, hypothesis.finished)

    def _described(
        self, found: list[Draft], photo: Contents, kind: PictureKind | None
    ) -> Description:
        opening, name = (kind.opening, kind.kind) if kind else ("", None)
        if photo.is_own:  # it was taught what to say of such screenshots or drawings
            opening = ""
        if kind and opening and not opening.endswith(" of") and self._allows(opening.split()):
            draft = Draft(tuple(opening.split()), math.log(kind.probability), finished=True)
            keywords: tuple[str, ...] = (kind.kind,) if self._keywords else ()
            support: tuple[float, ...] = (kind.probability,) * len(keywords)
            return Description([draft], name, keywords, kind.probability, support)
        drafts = edit(found, photo, self._allows)
        if not (self._options.sample or self._options.diversity):
            drafts = by_truth(drafts, found, photo)
        if opening.endswith(" of"):
            opened = [replace(d, words=tuple(as_picture_of(d.words, opening))) for d in drafts]
            drafts = [
                new if self._allows(new.words) else old
                for new, old in zip(opened, drafts, strict=True)
            ]
        drafts = self._final(drafts)
        if photo.is_own:  # its subject may be a word that is no name, and so has no mass
            drafts = [replace(d, least_confidence=_mean_probability(d)) for d in drafts]
        keywords = photo.keywords(self._keywords, drafts[0].words) if self._keywords else ()
        support = tuple(map(photo.support, keywords))
        return Description(drafts, name, keywords, keyword_support=support)

    def _renamed(self, general: Description, photo: Contents, matches: list[Match]) -> Description:
        assert self._renaming
        renaming = self._renaming
        drafts: dict[object, Draft] = {}  # two general names may give way to the same one
        for place, draft in enumerate(general.drafts):
            renamed = renaming.rename(draft, photo, matches, self._allows_renamed)
            drafts.setdefault(place if self._options.sample else renamed.renamed, renamed)
        own = dict(zip(general.keywords, general.keyword_support, strict=True))
        keywords = renaming.keywords(own, photo, matches)
        return replace(
            general,
            drafts=list(drafts.values()),
            keywords=tuple(keywords)[: self._keywords],
            keyword_support=tuple(keywords.values())[: self._keywords],
        )

    def _allows_renamed(self, words: Sequence[str], before: Sequence[str]) -> bool:
        """Whether `words` keep as much of the caller's steering and lengths as `before` did."""
        start = len(self._prefix)
        return (
            self._options.min_length <= _length(words) <= self._max_length
            and list(words[:start]) == list(before[:start])
            and self._required.intersection(before).issubset(words)
        )

    def _final(self, drafts: list[Draft]) -> list[Draft]:
        """The `n_best` of `drafts`, in their last wording. Edits can make two the same."""
        names, has_stops = self.model.vocabulary.names, self.model.vocabulary.tokenizer.punctuation
        if not (names or self._neutral or has_stops):
            return drafts
        final: list[Draft] = []
        for draft in drafts:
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


def _checked_keywords(count: object, model: TrainedModel) -> int:
    if count is None:
        return 0
    if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MOST_KEYWORDS:
        raise CapnetError(f"`keywords` is {count!r}, but should be 1 to {MOST_KEYWORDS}")
    if not model.vocabulary.names:
        raise CapnetError("`keywords` needs a model that was trained with model.open_vocabulary")
    return count
