"""The predictors of a caption's confidence. `training/calibration.py` fits their weights."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from capnet.model.base import CaptionModel
from capnet.model.open_vocabulary import NO_NAME, OpenVocabularyModel
from capnet.runtime.devices import to_device
from capnet.text.vocabulary import Vocabulary

Captions = Sequence[Sequence[int]]  # as tokens


def with_intercept(inputs: Tensor) -> Tensor:
    return nn.functional.pad(inputs, (0, 1), value=1.0)


@torch.no_grad()
def word_predictors(model: CaptionModel, features: Tensor, captions: Captions) -> Tensor:
    """[photos, 6], from one caption for each photo. It does not depend on how they were found."""
    ids = [torch.tensor([Vocabulary.START, *caption, Vocabulary.END]) for caption in captions]
    padded = to_device(pad_sequence(ids, batch_first=True), features.device)
    words, targets = padded[:, :-1], padded[:, 1:, None]
    counted = targets[:, :, 0] != Vocabulary.PAD
    with_photo = model(features, words).log_softmax(dim=2)
    with_mean_photo = model(model.image.mean.expand(len(words), -1), words).log_softmax(dim=2)
    logprob, prior = (table.gather(2, targets)[:, :, 0] for table in (with_photo, with_mean_photo))
    per_word = [
        logprob,
        logprob - prior,  # what the photo adds
        (with_photo.exp() * with_photo).sum(dim=2),  # negative entropy
        logprob.exp() * model.rarity[targets[:, :, 0]],  # CIDEr pays for rare words that are right
    ]
    lengths = counted.sum(dim=1)
    means = [(values * counted).sum(dim=1) / lengths for values in per_word]
    agreement = with_intercept(model.image.standard(features)) @ model.confidence.agreement
    return torch.stack([*means, lengths / 10, agreement], dim=1)


@torch.no_grad()
def subjects(
    model: OpenVocabularyModel, masses: Tensor, captions: Captions
) -> tuple[list[int], Tensor]:
    """Each caption's subject, which is its likeliest name, and six predictors of its truth."""
    ids = [torch.tensor([Vocabulary.PAD, *caption]) for caption in captions]
    tokens = to_device(pad_sequence(ids, batch_first=True), masses.device)
    names = model.name_of[tokens]
    is_name = names != NO_NAME
    mass, place = (masses.gather(1, names.clamp(min=0)) * is_name).max(dim=1)
    subject = names.gather(1, place[:, None])[:, 0].tolist()
    families = ["" if name == NO_NAME else model.names[name].family for name in subject]
    columns = [
        mass,
        (mass + 1e-3).log() / 3,
        masses.gather(1, model.scorer.merit(masses).argmax(dim=1, keepdim=True))[:, 0],
        mass.new_tensor([family == "animal" for family in families]),
        mass.new_tensor([family == "person" for family in families]),
        is_name.sum(dim=1) / 3,
    ]
    return subject, torch.stack(columns, dim=1)
