"""What a fine-tuned model takes from its new photos before the first step."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from capnet.model import CaptionModel
from capnet.model.gated import GatedModel
from capnet.model.open_vocabulary import OpenVocabularyModel
from capnet.text.style import MARKS
from capnet.text.vocabulary import Vocabulary
from capnet.training.splits import Split, sample_of

_MOST_PHOTOS = 5000  # of each dataset
_MOST_CLUSTERS = 128
_PHOTOS_A_CLUSTER = 3
_ABSENT = -6.0  # a new word's first log odds, which keep it out of other photos' captions
_LEFT_OUT = 0.08  # the share of similar photos that may fall outside every cluster
_NEARNESS = 0.35, 0.62  # the bounds of the cosine at which a photo is inside a cluster
_PHOTO_HINT = 0.5  # the weight of a new word's photos in its hint, beside its text vector


@torch.no_grad()
def start_from_photos(
    network: CaptionModel, vocabulary: Vocabulary, known: int, splits: Sequence[Split]
) -> None:
    """`known` tokens are the earlier model's, and the rest are new."""
    sample = sample_of(splits, _MOST_PHOTOS)
    if isinstance(network, OpenVocabularyModel):
        _remember_photos(network, known, sample.vectors)
    network.rarity[known:] = network.rarity[:known].max()
    marks = [word for word in vocabulary.learnt_words if word in MARKS]
    network.rarity[vocabulary.encode(marks)] = 0
    if isinstance(network, GatedModel) and network.hints:
        directions = normalize(sample.vectors - network.image.mean)
        hints = _word_directions(directions, sample.captions, range(known, network.learnt))
        lexicon = network.hints.lexicon
        lexicon[known:] = normalize(lexicon[known:].float() + _PHOTO_HINT * hints)


def _remember_photos(network: OpenVocabularyModel, known: int, vectors: Tensor) -> None:
    """Let an open vocabulary tell photos like these from others."""
    network.presence.output.bias[known:] = _ABSENT
    has_sentences = network.vocabulary.tokenizer.punctuation
    network.own_shift.requires_grad_(not has_sentences)  # see `rehearsals`
    profiles = [network.profile(part, network.scorer(part)) for part in vectors.split(256)]
    network.own_photos = torch.cat([network.own_photos, _clusters(torch.cat(profiles))])


def _word_directions(
    directions: Tensor, captions: Sequence[Sequence[Sequence[int]]], words: range
) -> Tensor:
    """[words, dim]: what the photos with each word have in common. An invented name has no other
    meaning to start from."""
    sums, counts = torch.zeros(len(words), directions.shape[1]), torch.zeros(len(words), 1)
    for direction, of_photo in zip(directions - directions.mean(dim=0) / 2, captions, strict=True):
        rows = list({token - words.start for ids in of_photo for token in ids if token in words})
        sums[rows] += direction
        counts[rows] += 1
    return sums / (counts + 2)  # one photo says little


def _clusters(profiles: Tensor) -> Tensor:
    """Each cluster's mean direction, divided by the cosine at which a photo is inside it.

    That cosine is high for photos of a few things, and low for a varied set.
    """
    count = min(_MOST_CLUSTERS, math.ceil(len(profiles) / _PHOTOS_A_CLUSTER))
    members = _k_means(profiles, count).unique(return_inverse=True)[1]
    sums = torch.zeros(int(members.max()) + 1, profiles.shape[1]).index_add(0, members, profiles)
    cosines = profiles @ normalize(sums).T
    without_itself = (profiles * normalize(sums[members] - profiles)).sum(dim=1, keepdim=True)
    nearest = cosines.scatter(1, members[:, None], without_itself).amax(dim=1)
    return normalize(sums) / nearest.quantile(_LEFT_OUT).clamp(*_NEARNESS)


def _k_means(points: Tensor, count: int) -> Tensor:
    """Each point's cluster, by ten of Lloyd's steps. SciPy would add 125 MB to an install."""
    means = points[np.random.RandomState(0).choice(len(points), count, replace=False)]
    for _ in range(10):
        nearest = torch.cdist(points, means).argmin(dim=1)
        rows = nearest[:, None].expand_as(points)
        means.scatter_reduce_(0, rows, points, "mean", include_self=False)
    return nearest
