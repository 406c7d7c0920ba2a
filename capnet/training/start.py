"""The network that a run starts from: new, with word vectors, or an earlier model's."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
import torch

from capnet.datasets.dataset import fingerprints
from capnet.datasets.word_vectors import read_word_vectors
from capnet.encoders import Encoder, architecture
from capnet.features.texts import TextEmbedder
from capnet.model import CaptionModel, build_model
from capnet.model.folder import TrainedModel
from capnet.model.gated import GatedModel
from capnet.model.open_vocabulary import OpenVocabularyModel
from capnet.storage.encoder_spec import EncoderSpec
from capnet.text.vocabulary import Vocabulary
from capnet.training.calibration import count_rarity
from capnet.training.config import Config
from capnet.training.finetune.own_photos import remember_photos, start_from_photos
from capnet.training.open_names import inherit_names, kinds_for, prompt, start_names
from capnet.training.splits import Photos, Split
from capnet.training.trainer import epoch_seed

log = logging.getLogger(__name__)


def first_model(
    settings: Config,
    base: TrainedModel | None,
    spec: EncoderSpec,
    encoder: Encoder,
    vocabulary: Vocabulary,
    photos: Photos,
    splits: Sequence[Split],
) -> TrainedModel:
    shape, decoding = settings.model, settings.decoding
    if base:
        shape = base.config.model_copy(update=shape.model_dump(exclude_unset=True))
        decoding = base.decoding.changed(**decoding.model_dump(exclude_unset=True))
    torch.manual_seed(epoch_seed(settings.seed, 0))
    network = build_model(shape, vocabulary, architecture(spec).dim)
    if base:
        _inherit(network, base.network)
        log.info("%d new word(s) for %s", network.learnt - base.network.learnt, settings.init)
    else:
        standardise_on(network, splits)
        count_rarity(network, splits)
        if isinstance(network, GatedModel):
            _start_at_frequencies(network, splits)
    known = base.network.learnt if base else len(Vocabulary.MARKERS)
    if isinstance(network, GatedModel) and network.hints and network.learnt > known:
        prompts = [prompt(word, vocabulary) for word in vocabulary.learnt_tokens[known:]]
        network.hints.lexicon[known:] = TextEmbedder(encoder)(prompts)
    if isinstance(network, OpenVocabularyModel):
        if base is None:
            start_names(network, TextEmbedder(encoder), splits)
        else:
            inherit_names(network, cast(OpenVocabularyModel, base.network))
            if settings.finetune.rehearsal:
                remember_photos(network, known, splits)
    if base and settings.finetune.rehearsal:
        start_from_photos(network, vocabulary, known, splits)
    if settings.text.word_vectors:
        _start_embedding(network, vocabulary, Path(settings.text.word_vectors))
    seen = frozenset().union(base.trained_on if base else (), *(fingerprints(*p) for p in photos))
    tuned = base.tuned if base else {}
    kinds = base.kinds if base else kinds_for(spec) if shape.open_vocabulary else None
    return TrainedModel(spec, shape, decoding, vocabulary, network, seen, tuned, kinds)


@torch.no_grad()
def standardise_on(network: CaptionModel, train: Sequence[Split]) -> None:
    parts = (vectors.double() for split in train for vectors in split.unit_vectors())
    sums = sum(torch.stack([v.sum(0), v.square().sum(0)]) for v in parts)
    mean, square = torch.as_tensor(sums) / sum(map(len, train))
    std = (square - mean.square()).clamp(min=0).sqrt()
    network.image.mean.copy_(mean)
    # A unit that was nearly silent in training must not shout on a new photo.
    network.image.std.copy_(std.clamp(min=max(0.25 * float(std.mean()), 1e-6)))


@torch.no_grad()
def _start_at_frequencies(network: GatedModel, train: Sequence[Split]) -> None:
    """Or the tied embedding would spend itself on saying which words are common."""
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
