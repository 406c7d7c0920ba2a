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
from capnet.training.splits import Split

_MOST_PHOTOS = 5000  # of each dataset
_MOST_CLUSTERS = 128
_PHOTOS_A_CLUSTER = 3
_ABSENT = -6.0  # so that a new word is kept out of the caption of some other photo
_LEFT_OUT = 0.08  # the share of new photos of the same things that may not count as its own
_NEARNESS = 0.35, 0.62  # the least and the most that the cosine for that may be
_PHOTO_HINT = 0.5  # the weight of a new word's photos in its hint, beside its text vector


@torch.no_grad()
def start_from_photos(
    network: CaptionModel, vocabulary: Vocabulary, known: int, splits: Sequence[Split]
) -> None:
    """`known` tokens are the earlier model's, and the rest are new."""
    vectors, captions = _sample(splits)
    directions = normalize(vectors - network.image.mean)

    network.rarity[known:] = network.rarity[:known].max()
    marks = [word for word in vocabulary.learnt_words if word in MARKS]
    network.rarity[vocabulary.encode(marks)] = 0
    if isinstance(network, GatedModel) and network.hints:
        hints = _word_directions(directions, captions, range(known, network.learnt))
        lexicon = network.hints.lexicon
        lexicon[known:] = normalize(lexicon[known:].float() + _PHOTO_HINT * hints)


@torch.no_grad()
def remember_photos(network: OpenVocabularyModel, known: int, splits: Sequence[Split]) -> None:
    """Let an open vocabulary tell photos like these from others."""
    network.presence.output.bias[known:] = _ABSENT
    has_sentences = network.vocabulary.tokenizer.punctuation
    network.own_shift.requires_grad_(not has_sentences)  # see `rehearsals`
    vectors, _ = _sample(splits)
    profiles = [network.profile(part, network.scorer(part)) for part in vectors.split(256)]
    network.own_photos = torch.cat([network.own_photos, _clusters(torch.cat(profiles))])


def _sample(splits: Sequence[Split]) -> tuple[Tensor, list[list[list[int]]]]:
    """Evenly spaced photos' unit vectors, and their captions."""
    chosen = [range(0, len(split), math.ceil(len(split) / _MOST_PHOTOS)) for split in splits]
    pairs = list(zip(splits, chosen, strict=True))
    vectors = torch.cat([part for split, photos in pairs for part in split.unit_vectors(photos)])
    return vectors, [split.captions[photo] for split, photos in pairs for photo in photos]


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
    """Means of a few photos each, over the cosine that makes a photo one of them.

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
