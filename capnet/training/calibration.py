"""Fitting a model's confidence: two probes on the training photos, and seven numbers on dev.

Each fit is drawn towards the numbers that the model has, so a few photos change an earlier
model's only a little.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas
import torch
from torch import Tensor

from capnet.encoders import Encoder
from capnet.features.photos import Encoded, Extractor
from capnet.metrics.cider import Cider
from capnet.model import CaptionModel
from capnet.naming.confidence import with_intercept
from capnet.text.vocabulary import Vocabulary
from capnet.training.non_photos import non_photos
from capnet.training.splits import Split

_MOST_PHOTOS = 6000  # of each dataset
_NON_PHOTOS = 120


@torch.no_grad()
def count_rarity(network: CaptionModel, train: Sequence[Split]) -> None:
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
def fit_probes(network: CaptionModel, train: Sequence[Split], encoder: Encoder) -> None:
    def inputs(features: Tensor) -> Tensor:
        return with_intercept(network.image.standard(features))

    real, agreements = [], []
    for split in train:
        photos = range(0, len(split), math.ceil(len(split) / _MOST_PHOTOS))
        real.append(inputs(torch.cat(list(split.unit_vectors(photos)))))
        agreements += _agreements([split.captions[photo] for photo in photos])
    vectors, agreement = torch.cat(real), torch.tensor(agreements)
    known, probes = ~agreement.isnan(), network.confidence
    _fit_linear(probes.agreement, vectors[known], agreement[known], penalty=10_000)

    drawn = Extractor(encoder).each(non_photos(_NON_PHOTOS))
    features = np.array([photo.features for photo in drawn if isinstance(photo, Encoded)])
    unreal = inputs(torch.from_numpy(features).float())
    labels = torch.cat([torch.ones(len(vectors)), torch.zeros(len(unreal))])
    fit_logistic(probes.realness, torch.cat([vectors, unreal]), labels, penalty=10)


@torch.no_grad()
def fit_rank(
    network: CaptionModel, start: Tensor, predictors: Sequence[Tensor], outcomes: Sequence[float]
) -> None:
    """Each dev caption has a row of `predictors`, and an outcome from 0 to 1."""
    network.confidence.rank.copy_(start)
    inputs = with_intercept(torch.cat(list(predictors)))
    fit_logistic(network.confidence.rank, inputs, torch.tensor(outcomes), penalty=0.5)


def score_ranks(ciders: Sequence[float]) -> list[float]:
    """The share of one split's captions that each scores above."""
    return ((pandas.Series(ciders).rank() - 0.5) / len(ciders)).tolist()


def _agreements(photos: Sequence[Sequence[Sequence[int]]]) -> list[float]:
    """The root of the CIDEr that each photo's captions get against each other; NaN for only one."""
    words = [[caption[1:-1] for caption in captions[:5]] for captions in photos]
    cider = Cider(words)
    return [(cider.among(ids) / 100) ** 0.5 if len(ids) > 1 else np.nan for ids in words]


def _fit_linear(weights: Tensor, inputs: Tensor, targets: Tensor, penalty: float) -> None:
    x, ridge = inputs.double(), _ridge(len(weights), penalty)
    weights += torch.linalg.solve(x.T @ x + ridge, x.T @ (targets - inputs @ weights).double())


def fit_logistic(weights: Tensor, inputs: Tensor, targets: Tensor, penalty: float) -> None:
    """Change `weights` in place. The penalty is on the change."""
    x, y, start = (tensor.cpu().double() for tensor in (inputs, targets, weights))
    ridge, change = _ridge(len(weights), penalty), torch.zeros_like(start, requires_grad=True)
    optimiser = torch.optim.LBFGS([change], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = x @ (start + change)
        misfit = torch.nn.functional.binary_cross_entropy_with_logits(logits, y, reduction="sum")
        (total := misfit + change @ ridge @ change / 2).backward()
        return total

    optimiser.step(loss)
    weights.copy_(start + change)


def _ridge(count: int, penalty: float) -> Tensor:
    """The intercept is barely penalised."""
    return torch.tensor([penalty] * (count - 1) + [0.01], dtype=torch.float64).diag()
