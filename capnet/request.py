"""From features to captions, by a caller's options. Nothing else makes a `Caption`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from capnet.captions import Caption
from capnet.decoding import Hypothesis, Search, Steering
from capnet.decoding.beam import in_batches
from capnet.decoding.steering import OneOrMoreWords
from capnet.errors import CapnetError
from capnet.model.config import DecodingOptions
from capnet.model.folder import TrainedModel
from capnet.model.kinds import PictureKind
from capnet.model.parts import unit_vectors
from capnet.naming import Naming, naming_for
from capnet.naming.evidence import Evidence
from capnet.naming.keywords import MOST_KEYWORDS
from capnet.naming.renaming import Renaming
from capnet.naming.taught import Match, TaughtNames
from capnet.runtime.devices import exclusive, in_halves, indices
from capnet.text.english import as_picture_of, with_a_or_an, without_gender
from capnet.text.gender import NEUTRAL
from capnet.text.style import whole_sentences
from capnet.text.template import DEFAULT_KEYWORDS, Template
from capnet.text.tokens import as_sentence

_JUDGED_TOGETHER = 32  # captions, for their confidence

Keywords = dict[str, float]  # each with its chance


class Request:
    """A caller's options for one job, checked against the model.

    A photo's captions are a list, best first, and have no text until `_finished` writes it.
    """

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
    def captions(self, features: Tensor) -> list[Caption]:
        """One for each photo. Captioning, evaluation, validation and news all come here."""
        with exclusive(features.device):
            return in_batches(self._captions, features, self._options, self._steering)

    @torch.inference_mode()
    def trace(self, features: Tensor) -> list[list[Caption]]:
        """What the beam held after each step of the search for one photo."""
        evidence = self.naming.evidence(features[None], self._steering)
        steps = self._search(evidence, self._options).trace()
        judged = (self._judged(evidence, [list(map(self._unworded, step))])[0] for step in steps)
        return [[self._finished([caption], {}, None) for caption in step] for step in judged]

    def own_words(self, features: Tensor) -> tuple[str, ...]:
        """Those of one photo's caption, before any taught name takes the place of one."""
        return self._captions(features, renames=False)[0].words

    def _captions(self, features: Tensor, renames: bool = True) -> list[Caption]:
        naming, options = self.naming, self._options
        evidence = naming.evidence(features, self._steering)
        found = self._search(evidence, options.model_copy(update={"n_best": options.kept})).run()
        if not all(found):
            raise CapnetError("the model has too few words left for a caption with these options")
        kinds: Sequence[PictureKind | None] = [None] * len(features)
        if self.model.kinds:
            kinds = self.model.kinds.classify(unit_vectors(features).cpu())
        # A fine-tuned model was taught what to say of its own screenshots or drawings.
        own_photos = evidence.resembles_finetuning
        said_kinds = [None if own else kind for kind, own in zip(kinds, own_photos, strict=True)]
        ranked = self._judged(evidence, list(map(self._worded, found, said_kinds)))
        keywords: list[Keywords] = [{} for _ in ranked]
        if self._keywords:
            best_words = [captions[0].words for captions in ranked]
            keywords = naming.keywords(evidence, best_words, self._keywords)
        for photo, kind in enumerate(said_kinds):
            if kind and (whole := self._of_kind_alone(kind, ranked[photo][0])):
                ranked[photo] = [whole]
                keywords[photo] = {kind.kind: kind.probability} if self._keywords else {}
        if renames and (renaming := self._renaming):
            chances = evidence.chance.cpu()
            for photo, matches in enumerate(renaming.taught.match(evidence)):
                ranked[photo] = self._renamed(ranked[photo], renaming, matches, chances[photo])
                keywords[photo] = renaming.keywords(keywords[photo], matches)
        return list(map(self._finished, ranked, keywords, kinds))

    def _search(self, evidence: Evidence, options: DecodingOptions) -> Search:
        network, guide = self.model.network, self.naming.guide(evidence)
        return Search(network, evidence.features, options, self._steering, evidence.image, guide)

    def _unworded(self, hypothesis: Hypothesis) -> Caption:
        return Caption(
            text="",
            words=tuple(self.model.vocabulary.decode(hypothesis.words)),
            logprob=hypothesis.logprob,
            finished=hypothesis.finished,
            confidence=0.0,
            image=None,
        )

    def _worded(self, hypotheses: list[Hypothesis], kind: PictureKind | None) -> list[Caption]:
        """The `n_best` of `hypotheses`, in their last wording, which can make two the same."""
        captions = list(map(self._unworded, hypotheses))
        names, has_stops = self.model.vocabulary.names, self.model.vocabulary.tokenizer.punctuation
        if not (names or self._neutral or has_stops):
            return captions[: self._options.n_best]
        final: list[Caption] = []
        for caption in captions:
            words, finished = list(caption.words), caption.finished
            if kind and kind.opening and not kind.is_whole_caption:
                opened = as_picture_of(words, kind.opening)
                words = opened if self._allows(opened) else words
            words = with_a_or_an(without_gender(words) if self._neutral else words, names)
            while len(words) > 1 and _length(words) > self._options.max_length:
                words, finished = words[:-1], False  # the search counts a name as one word
            if has_stops and not finished and self._required.issubset(whole_sentences(words)):
                words = whole_sentences(words)
            if self._options.sample or all(other.words != tuple(words) for other in final):
                final.append(replace(caption, words=tuple(words), finished=finished))
        return final[: self._options.n_best]

    def _judged(self, evidence: Evidence, ranked: list[list[Caption]]) -> list[list[Caption]]:
        """Each photo's captions, with their confidence."""
        rows = [(photo, caption) for photo, captions in enumerate(ranked) for caption in captions]
        own_photos, encode = evidence.resembles_finetuning, self.model.vocabulary.encode

        def confidences(some: Tensor) -> list[float]:
            photos, captions = zip(*(rows[row] for row in some.tolist()), strict=True)
            photo = indices(photos, evidence.features.device)
            tokens = [encode(caption.words) for caption in captions]
            return self.naming.confidences(evidence, photo, tokens).tolist()

        batches = torch.arange(len(rows)).split(_JUDGED_TOGETHER) if rows else ()
        values = [
            value for batch in batches for part in in_halves(confidences, batch) for value in part
        ]
        judged: list[list[Caption]] = [[] for _ in ranked]
        for (photo, caption), value in zip(rows, values, strict=True):
            if own_photos[photo]:  # its subject may be a word that is no name, and so has no mass
                value = max(value, math.exp(caption.logprob / (len(caption.words) + 1)))
            judged[photo].append(replace(caption, confidence=value))
        return judged

    def _of_kind_alone(self, kind: PictureKind, best: Caption) -> Caption | None:
        """Such as "a bar chart", in the place of the model's `best` caption."""
        words, logprob = tuple(kind.opening.split()), math.log(kind.probability)
        if not (kind.is_whole_caption and self._allows(words)):
            return None
        return replace(
            best, words=words, logprob=logprob, finished=True, confidence=kind.probability
        )

    def _renamed(
        self, captions: list[Caption], renaming: Renaming, matches: list[Match], chance: Tensor
    ) -> list[Caption]:
        renamed: dict[object, Caption] = {}  # two general names may give way to the same one
        for place, caption in enumerate(captions):
            words, least = renaming.rename(caption.words, matches, chance, self._allows_renamed)
            caption = replace(caption, words=words, confidence=max(caption.confidence, least))
            renamed.setdefault(place if self._options.sample else words, caption)
        return list(renamed.values())

    def _finished(
        self, captions: list[Caption], keywords: Keywords, kind: PictureKind | None
    ) -> Caption:
        """The best of `captions`, with the others as its alternatives, each with its text."""
        names = tuple(keywords)[: self._keywords]
        chances = [keywords[name] for name in names]

        def written(caption: Caption) -> Caption:
            text = self.model.text(caption.words)
            text = as_sentence(text) if self._sentence_case and text else text
            # The first keyword is the subject, so it is no surer than the caption.
            first = [min(chance, caption.confidence) for chance in chances[:1]]
            return replace(
                caption,
                text=self._template.filled(text, names),
                kind=kind.kind if kind else None,
                keywords=names,
                keyword_confidences=(*first, *chances[1:]),
            )

        best, *others = map(written, captions)
        return replace(best, alternatives=tuple(others))

    def _allows_renamed(self, words: Sequence[str], before: Sequence[str]) -> bool:
        """Whether `words` keep as much of the caller's steering and lengths as `before` did."""
        start = len(self._prefix)
        return (
            self._options.min_length <= _length(words) <= self._max_length
            and list(words[:start]) == list(before[:start])
            and self._required.intersection(before).issubset(words)
        )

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


def _length(words: Sequence[str]) -> int:
    return sum(word.count(" ") + 1 for word in words)


def _checked_keywords(count: object, naming: Naming) -> int:
    if count is None:
        return 0
    if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MOST_KEYWORDS:
        raise CapnetError(f"`keywords` is {count!r}, but should be 1 to {MOST_KEYWORDS}")
    naming.named_network("keywords")
    return count
