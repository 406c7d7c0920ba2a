"""What an open vocabulary finds in one photo, apart from any caption of it."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from capnet.model import ImageContext
from capnet.model.naming import RIVALS
from capnet.model.open_vocabulary import NO_NAME, OpenVocabularyModel

# Chosen on dev photos.
_SURE = 0.85  # the mass at which a narrower name takes the place of a broader one
# The support that a word needs to stay in a caption: of a familiar photo, and of a strange one.
_NAME_SUPPORT = 0.06, 0.4
_RIVAL_SUPPORT = 0.06, 0.7  # for a name so like the subject that it may be a second guess at it
_DETAIL_SUPPORT = 0.035, 0.15
_BROAD = 5.3  # the breadth of names such as "animal" and "food"
_RARE = 6.0  # the rarity of a word that one training photo in 400 has
_FAMILIAR = 60.0  # nats of rarity, summed over the learnt words that are likely present
_FAMILIAR_IF_KNOWN = 26.0

_CONSIDERED = 60  # names, for keywords
_LEAST_KEYWORD = 0.004  # of the mass
_TWINS = 0.7  # the cosine above which two keywords are the same thing
_VAGUE = frozenset({"area", "background", "it", "object", "surface"})  # they only fill a sentence


@dataclass(frozen=True)
class Contents:
    model: OpenVocabularyModel
    ranked: list[int]  # the best names, from the subject on
    mass: NDArray[np.float32]  # [names]
    presence: NDArray[np.float32]  # [learnt tokens], as probabilities
    strangeness: float
    is_own: bool = False  # like the photos of fine-tuning, whose captions then have the last word

    @property
    def subject(self) -> int:
        """The name that is best for the photo as a whole."""
        return self.ranked[0]

    def support(self, word: str) -> float:
        """How far the photo bears `word` out, from 0 to 1. Its subject is taken as sure."""
        names = self.model.names
        if word in _VAGUE:
            return 0.0 if self.strangeness else 1.0
        return 1.0 if names.meaning(word) in names.lineage(self.subject) else self.evidence(word)

    def evidence(self, word: str) -> float:
        """The greater of the word's presence and its mass."""
        name, (token,) = self.model.names.meaning(word), self.model.vocabulary.encode([word])
        learnt = float(self.presence[token]) if token < self.model.learnt else 0.0
        return max(learnt, 0.0 if name is None else float(self.mass[name]))

    def is_subject(self, word: str) -> bool:
        """Whether `word` names the subject, or a kind of it, or what it is a kind of."""
        name, breadth = self.model.names.meaning(word), self.model.scorer.breadth
        is_akin = name is not None and self.model.names.are_akin(name, self.subject)
        return is_akin and (name == self.subject or float(breadth[name]) < _BROAD)

    def shows(self, word: str) -> bool:
        """Whether the name `word` may stay in a caption."""
        name = self.model.names.number(word)
        if self.is_open(word):  # no caption taught the model when to write it
            return self.support(word) >= _NAME_SUPPORT[1] and (
                self.is_subject(word) or not self._is_rival(name)
            )
        is_rival = self.strangeness > 0 and self._is_rival(name)
        return self.support(word) >= self._needed(*(_RIVAL_SUPPORT if is_rival else _NAME_SUPPORT))

    def bears_out(self, word: str) -> bool:
        """The same for any other word."""
        return self.support(word) >= self._needed(*_DETAIL_SUPPORT)

    def is_open(self, word: str) -> bool:
        return self.model.vocabulary.encode([word])[0] >= self.model.learnt

    def _is_rival(self, name: int) -> bool:
        return self.model.scorer.cosines([name, self.subject])[0][1] > RIVALS

    def _needed(self, if_familiar: float, if_strange: float) -> float:
        return if_familiar + self.strangeness * (if_strange - if_familiar)

    def narrowest(self, name: int) -> int:
        """`name`, or the narrowest kind of it that is sure."""
        lineage = self.model.names.lineage
        kinds = [kind for kind in self.ranked if self.mass[kind] >= _SURE and name in lineage(kind)]
        return max(kinds, key=lambda kind: len(lineage(kind)), default=name)

    def keywords(self, count: int, caption: tuple[str, ...]) -> tuple[str, ...]:
        """Distinct things, surest first: of the best names, and those that `caption` has."""
        names = self.model.names
        is_broad = (self.model.scorer.breadth[self.ranked] >= _BROAD).tolist()
        sureness = {
            name: float(self.mass[name])
            for name, broad in zip(self.ranked, is_broad, strict=True)
            if name == self.subject or not broad
        }
        for word in caption:
            if (name := names.meaning(word)) is not None and name != self.subject:
                sureness[name] = self.support(word)
        order = [self.subject, *sorted(sureness, key=lambda name: -sureness[name])]
        cosines = self.model.scorer.cosines(order)
        chosen: list[int] = []
        for place, name in enumerate(order):
            repeats = any(
                cosines[place][i] > _TWINS or names.are_akin(name, order[i]) for i in chosen
            )
            if not repeats and sureness[name] >= _LEAST_KEYWORD and len(chosen) < count:
                chosen.append(place)
        return tuple(names[order[place]].text for place in chosen)


def best_names(model: OpenVocabularyModel, image: ImageContext) -> Tensor:
    """[photos, n], the subject first."""
    assert image.name_mass is not None
    return model.scorer.merit(image.name_mass).topk(min(_CONSIDERED, len(model.names))).indices


def strangeness(model: OpenVocabularyModel, image: ImageContext, subject: Tensor) -> Tensor:
    """[photos, 1], from 0 to 1: how little the training captions say about photos like these.

    It falls with how much the model recognises in the photo. It is lower, and falls sooner, if the
    model learnt the subject's name or a broader one such as "dog". A photo like those of
    fine-tuning is not strange.
    """
    assert image.presence is not None
    assert image.is_own is not None
    learnt_names = model.name_of[: model.learnt].clamp(min=0)
    is_telling = (model.name_of[: model.learnt] != NO_NAME) & (
        model.scorer.breadth[learnt_names] < _BROAD
    )
    is_telling &= learnt_names != model.names.forms.get("person", NO_NAME)
    is_known = (
        is_telling & model.scorer.covers(learnt_names, subject) & (model.rarity < _RARE)
    ).any(dim=1, keepdim=True)
    presence = image.presence.sigmoid()
    recognised = (presence * (presence > 0.5) * model.rarity).sum(dim=1, keepdim=True)
    familiar = torch.where(is_known, _FAMILIAR_IF_KNOWN, _FAMILIAR)
    strange = (2 - 2 * recognised / familiar).clamp(0, 1) * torch.where(is_known, 0.5, 1.0)
    return strange.masked_fill(image.is_own[:, None], 0)


@torch.inference_mode()
def find_contents(model: OpenVocabularyModel, features: Tensor) -> list[Contents]:
    image = model.encode_image(features[:, 0] if features.ndim == 3 else features)
    assert image.name_mass is not None
    assert image.presence is not None
    assert image.is_own is not None
    ranked, is_own = best_names(model, image), image.is_own.tolist()
    strange = strangeness(model, image, ranked[:, :1])[:, 0].tolist()
    masses, presences = image.name_mass.cpu().numpy(), image.presence.sigmoid().cpu().numpy()
    return [
        Contents(model, names, masses[photo], presences[photo], strange[photo], is_own[photo])
        for photo, names in enumerate(ranked.tolist())
    ]
