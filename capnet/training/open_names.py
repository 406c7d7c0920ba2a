"""What an open vocabulary starts from: the names' text vectors and priors, and the kinds."""

import logging
import math
from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor

from capnet.features.texts import TextEmbedder
from capnet.model.kinds import KindClassifier, shipped_kinds
from capnet.model.open_vocabulary import NO_NAME, OpenVocabularyModel
from capnet.storage.encoder_spec import EncoderSpec
from capnet.text.names import shipped_names
from capnet.text.vocabulary import Vocabulary
from capnet.training.presence import start_presence
from capnet.training.splits import Split

log = logging.getLogger(__name__)

# Chosen on dev photos.
_MENTIONS = 0.3  # nats of prior for each factor of e in the captions that have a name
_LISTS = 0.8  # and for each public label list that has it
_FAMILIES = {"person": -2.0, "place": -1.5, "part": -1.5}  # these are seldom what a photo is of
_ASSUMED_RIGHT = 0.5  # photos, so that a name that training hardly meets keeps its prior


def prompt(word: str, vocabulary: Vocabulary) -> str:
    """The text whose vector stands for `word`. Both forms of a name have the same."""
    if vocabulary.names and word in vocabulary.names.forms:
        name = vocabulary.names[vocabulary.names.forms[word]]
        word = f"{name.article} {name.text}".strip()
    return f"a photo of {word}"


@torch.no_grad()
def start_names(network: OpenVocabularyModel, embed: TextEmbedder, train: Sequence[Split]) -> None:
    vectors = embed([prompt(name.text, network.vocabulary) for name in network.names])
    network.scorer.set_vectors(vectors)
    prior = [
        _MENTIONS * math.log1p(int(row["mentions"])) + _LISTS * int(row["lists"])
        for row in shipped_names()[1]
    ]
    network.scorer.prior.copy_(torch.tensor(prior))
    by_family = torch.tensor([_FAMILIES.get(name.family, 0.0) for name in network.names])
    offset = network.scorer.offset(vectors, network.image.mean)
    network.scorer.bias.copy_(network.scorer.prior + by_family + offset)
    network.scorer.bias += log_share_in_right_sense(network, train)
    start_presence(network, train)


@torch.no_grad()
def log_share_in_right_sense(network: OpenVocabularyModel, train: Sequence[Split]) -> Tensor:
    """[names]: of a name's probability in training, the part in photos of its own family.

    A text vector mixes all of a word's senses. "nanny" is a goat in the list, but is near photos of
    children, whose captions mention no animal.
    """
    families = sorted({name.family for name in network.names})
    family_of = torch.tensor([families.index(name.family) for name in network.names])
    right, total = torch.zeros(2, len(network.names))
    for split in train:
        for photos in split.groups(256):
            has_family = torch.zeros(len(photos), len(families))
            for row, photo in enumerate(photos):
                names = network.name_of[list(chain(*split.captions[photo]))]
                has_family[row, family_of[names[names != NO_NAME]]] = 1
            probability = network.scorer(torch.cat(list(split.unit_vectors(photos)))).probability
            right += (probability * has_family[:, family_of]).sum(dim=0)
            total += probability.sum(dim=0)
    return ((right + _ASSUMED_RIGHT) / (total + _ASSUMED_RIGHT)).log()


@torch.no_grad()
def inherit_names(network: OpenVocabularyModel, base: OpenVocabularyModel) -> None:
    """A name that was open and now gets weights starts with those that it shared."""
    network.own_photos, learnt_before = base.own_photos, base.learnt
    weight, bias = network.softmax_parameters()
    network.presence.output.bias[learnt_before:] = 0  # a new word is neither favoured nor avoided
    for token in range(learnt_before, network.learnt):
        if network.name_of[token] != NO_NAME:
            key = network.open_key.weight[network.is_plural[token]]
            weight[token], bias[token] = key[:-1], key[-1]


def kinds_for(encoder: EncoderSpec) -> KindClassifier | None:
    classifier, sha256 = shipped_kinds()
    if encoder.weights.sha256 != sha256:
        log.warning("this model will not tell kinds of picture: that needs the published SigLIP")
        return None
    return classifier
