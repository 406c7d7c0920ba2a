"""What a batch of photos shows. It is computed once, and the rest of `naming` reads it."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from capnet.model import ImageContext
from capnet.model.name_scorer import NameScores
from capnet.model.open_vocabulary import NO_NAME, OpenVocabularyModel
from capnet.text.vocabulary import Vocabulary

_EPSILON = 1e-3  # keeps logarithms finite
_NONE = torch.empty(0)
_NO_SCORES = NameScores(_NONE, _NONE, _NONE)


@dataclass(frozen=True)
class Evidence:
    """Each tensor has a row for each photo. A closed vocabulary has only the first two."""

    features: Tensor
    image: ImageContext  # for the search
    names: NameScores = _NO_SCORES
    presence: Tensor = _NONE  # [photos, learnt tokens]: the log odds before calibration
    chance: Tensor = _NONE  # [photos, tokens]: that one of five people's captions would bear it out

    @property
    def resembles_finetuning(self) -> list[bool]:
        """Whether each photo is like those that the model was fine-tuned on."""
        is_own = self.image.is_own
        return [False] * len(self.features) if is_own is None else is_own.tolist()


def named_evidence(network: OpenVocabularyModel, features: Tensor, image: ImageContext) -> Evidence:
    assert image.name_similarity is not None
    assert image.name_probability is not None
    assert image.name_mass is not None
    assert image.presence is not None
    names = NameScores(image.name_similarity, image.name_probability, image.name_mass)
    inputs, weights = chance_inputs(network, image), network.chance_weights[word_classes(network)]
    log_odds = inputs[0]
    for values, weight in zip(inputs, weights.T, strict=True):
        log_odds = log_odds.addcmul(values, weight)
    # The search copies its context as photos finish, and reads none of these large tables.
    lean = replace(
        image, presence=None, name_similarity=None, name_probability=None, name_mass=None
    )
    return Evidence(features, lean, names, image.presence, log_odds.sigmoid())


def word_classes(network: OpenVocabularyModel) -> Tensor:
    """[tokens]: 0 for a word that is no name, 1 for a learnt name, and 2 for an open one."""
    tokens = torch.arange(len(network.name_of), device=network.name_of.device)
    return (network.name_of != NO_NAME).long() + (tokens >= network.learnt)


def chance_inputs(network: OpenVocabularyModel, image: ImageContext) -> list[Tensor]:
    """Each broadcasts to [photos, tokens]. The first is the log odds before any calibration.

    An open name takes the presence of the nearest learnt name above it. So a photo with no animal
    in it counts against every kind of animal, however near its text vector is.
    """
    assert image.presence is not None
    assert image.name_mass is not None
    classes, nearest = word_classes(network), network.nearest_learnt
    presence = image.presence.index_select(1, nearest) * (nearest != Vocabulary.PAD)
    mass = image.name_mass.index_select(1, network.name_of.clamp(min=0)) * (classes > 0)
    uncalibrated = mass.maximum(presence.sigmoid() * (classes < 2)).logit(_EPSILON)
    log_mass = (mass + _EPSILON).log() * (classes > 0)
    rarity = network.rarity[nearest] * (nearest != Vocabulary.PAD)
    rarity = rarity / network.rarity.max().clamp(min=_EPSILON)
    constant = torch.ones_like(rarity)
    return [
        *(uncalibrated, presence, log_mass, mass),
        *(rarity, rarity * presence, rarity * log_mass, constant),
    ]
