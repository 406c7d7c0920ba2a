"""The network that a run starts from: new, with word vectors, or an earlier model's."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor

from capnet.datasets.dataset import fingerprints
from capnet.datasets.word_vectors import read_word_vectors
from capnet.encoders import Encoder, architecture
from capnet.features.texts import TextEmbedder
from capnet.model import CaptionModel, build_model
from capnet.model.folder import TrainedModel
from capnet.model.gated import GatedModel
from capnet.model.kinds import KindClassifier, shipped_kinds
from capnet.model.open_vocabulary import NO_NAME, OpenVocabularyModel
from capnet.storage.encoder_spec import EncoderSpec
from capnet.storage.files import user_path
from capnet.text.names import shipped_names
from capnet.text.vocabulary import Vocabulary
from capnet.training.calibration import fit_probes
from capnet.training.context import Run
from capnet.training.finetune.own_photos import start_from_photos
from capnet.training.presence import start_presence
from capnet.training.splits import Split
from capnet.training.trainer import epoch_seed

log = logging.getLogger(__name__)

# The priors of an open vocabulary's names, chosen on dev photos.
_MENTIONS = 0.3  # nats of prior for each factor of e in the captions that have a name
_LISTS = 0.8  # and for each public label list that has it
_FAMILIES = {"person": -2.0, "place": -1.5, "part": -1.5}  # these are seldom what a photo is of
_ASSUMED_RIGHT = 0.5  # photos, so that a name that training hardly meets keeps its prior


def first_model(run: Run, vocabulary: Vocabulary, train: Sequence[Split]) -> TrainedModel:
    torch.manual_seed(epoch_seed(run.settings.seed, 0))
    seen = frozenset().union(*(fingerprints(*photo) for photo in run.sources.training_photos))
    shape, decoding, base = run.settings.model, run.settings.decoding, run.base
    if base:
        shape = base.config.model_copy(update=shape.model_dump(exclude_unset=True))
        decoding = base.decoding.changed(**decoding.model_dump(exclude_unset=True))
    network = build_model(shape, vocabulary, architecture(run.spec).dim)
    if base:
        _start_from_base(run, network, base.network, vocabulary, train)
        seen, tuned, kinds = seen | base.trained_on, base.tuned, base.kinds
    else:
        _start_from_data(run, network, vocabulary, train)
        tuned, kinds = {}, _kinds_for(run.spec) if shape.open_vocabulary else None
    # The checkpoint of a resumed run has the probes, and an open vocabulary uses none.
    if run.processes.is_main and not (run.checkpoint.history or vocabulary.names):
        fit_probes(network, train, run.encoder)
    return TrainedModel(run.spec, shape, decoding, vocabulary, network, seen, tuned, kinds)


def _start_from_data(
    run: Run, network: CaptionModel, vocabulary: Vocabulary, train: Sequence[Split]
) -> None:
    standardise_on(network, train)
    _count_rarity(network, train)
    if isinstance(network, GatedModel):
        _start_at_frequencies(network, train)
    _start_hints(network, vocabulary, run.encoder, known=len(Vocabulary.MARKERS))
    if isinstance(network, OpenVocabularyModel):
        _start_names(network, TextEmbedder(run.encoder), train)
    if run.settings.text.word_vectors:
        _start_embedding(network, vocabulary, user_path(run.settings.text.word_vectors))


def _start_from_base(
    run: Run,
    network: CaptionModel,
    base: CaptionModel,
    vocabulary: Vocabulary,
    train: Sequence[Split],
) -> None:
    _inherit(network, base)
    log.info("%d new word(s) for %s", network.learnt - base.learnt, run.settings.init)
    _start_hints(network, vocabulary, run.encoder, known=base.learnt)
    if isinstance(network, OpenVocabularyModel):
        _inherit_names(network, cast(OpenVocabularyModel, base))
    if run.settings.finetune.rehearsal:
        start_from_photos(network, vocabulary, base.learnt, train)


@torch.no_grad()
def standardise_on(network: CaptionModel, train: Sequence[Split]) -> None:
    parts = (vectors.double() for split in train for vectors in split.unit_vectors())
    sums = sum(torch.stack([v.sum(0), v.square().sum(0)]) for v in parts)
    mean, square = torch.as_tensor(sums) / sum(map(len, train))
    std = (square - mean.square()).clamp(min=0).sqrt()
    network.image.mean.copy_(mean)
    # A unit that was nearly silent in training must not be scaled up hugely on a new photo.
    network.image.std.copy_(std.clamp(min=max(0.25 * float(std.mean()), 1e-6)))


@torch.no_grad()
def _count_rarity(network: CaptionModel, train: Sequence[Split]) -> None:
    photos = Counter(
        word
        for split in train
        for captions in split.captions
        for word in {word for caption in captions for word in caption}
    )
    counts = torch.tensor([max(1, photos[word]) for word in range(len(network.rarity))])
    network.rarity.copy_((sum(map(len, train)) / counts).log())
    network.rarity[Vocabulary.END] = 0


@torch.no_grad()
def _start_at_frequencies(network: GatedModel, train: Sequence[Split]) -> None:
    """Put word frequencies in the bias, so that the tied embedding need not learn them."""
    words = [
        word for split in train for photo in split.captions for ids in photo for word in ids[1:]
    ]
    counts = torch.bincount(torch.tensor(words), minlength=network.learnt)[: network.learnt] + 1
    network.bias.copy_(counts.log() - counts.log().mean())


@torch.no_grad()
def _start_embedding(network: CaptionModel, vocabulary: Vocabulary, path: Path) -> None:
    table = network.embedding.weight
    vectors = read_word_vectors(path, set(vocabulary.learnt_words), table.shape[1])
    pretrained = torch.from_numpy(np.array(list(vectors.values())))
    pretrained /= network.embedding_gain
    table.normal_(std=float(pretrained.square().mean().sqrt()))
    table[vocabulary.encode(vectors)] = pretrained
    log.info("%s has vectors for %d of %d words", path, len(vectors), len(vocabulary.learnt_words))


def _start_hints(
    network: CaptionModel, vocabulary: Vocabulary, encoder: Encoder, known: int
) -> None:
    """Give each word after the first `known` its text vector."""
    if isinstance(network, GatedModel) and network.hints and network.learnt > known:
        prompts = [_prompt(word, vocabulary) for word in vocabulary.learnt_tokens[known:]]
        network.hints.lexicon[known:] = TextEmbedder(encoder)(prompts)


def _prompt(word: str, vocabulary: Vocabulary) -> str:
    """The text whose vector stands for `word`. Both forms of a name have the same."""
    if vocabulary.names and word in vocabulary.names.forms:
        name = vocabulary.names[vocabulary.names.forms[word]]
        word = f"{name.article} {name.text}".strip()
    return f"a photo of {word}"


@torch.no_grad()
def _start_names(network: OpenVocabularyModel, embed: TextEmbedder, train: Sequence[Split]) -> None:
    vectors = embed([_prompt(name.text, network.vocabulary) for name in network.names])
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
def _inherit(network: CaptionModel, base: CaptionModel) -> None:
    """Copy `base` into a network whose vocabulary has more words at its end."""
    earlier = base.state_dict()
    for name, tensor in network.state_dict().items():
        known = len(earlier[name])
        tensor[:known] = earlier[name]
        if len(tensor) > known:
            # A new word starts as an average one, and so leaves the old predictions nearly alone.
            tensor[known:] = earlier[name].mean(0) + 0.1 * tensor[known:]


@torch.no_grad()
def _inherit_names(network: OpenVocabularyModel, base: OpenVocabularyModel) -> None:
    """A name that was open and now gets weights starts with those that it shared."""
    network.own_photos, learnt_before = base.own_photos, base.learnt
    weight, bias = network.softmax_parameters()
    network.presence.output.bias[learnt_before:] = 0  # a new word is neither favoured nor avoided
    for token in range(learnt_before, network.learnt):
        if network.name_of[token] != NO_NAME:
            key = network.open_key.weight[network.is_plural[token]]
            weight[token], bias[token] = key[:-1], key[-1]


def _kinds_for(encoder: EncoderSpec) -> KindClassifier | None:
    classifier, sha256 = shipped_kinds()
    if encoder.weights.sha256 != sha256:
        log.warning("this model will not tell kinds of picture: that needs the published SigLIP")
        return None
    return classifier
