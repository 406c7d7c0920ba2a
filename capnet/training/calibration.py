"""Fitting a model's confidence, and an open vocabulary's chance of each word.

Two probes are fitted on the training photos before the first epoch. The words' chances and the
confidence's seven coefficients are fitted on dev after each. Every fit is drawn towards the numbers
that the model has, so a few photos change an earlier model's only a little.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas
import torch
from torch import Tensor

from capnet.encoders import Encoder
from capnet.features.photos import Encoded, Extractor
from capnet.metrics.cider import Cider
from capnet.model import CaptionModel
from capnet.model.open_vocabulary import NO_NAME, OpenVocabularyModel
from capnet.naming.confidence import with_intercept
from capnet.naming.details import WordRules
from capnet.naming.evidence import chance_inputs, word_classes
from capnet.training.batches import CaptionedData
from capnet.training.non_photos import non_photos
from capnet.training.presence import implied_words
from capnet.training.splits import Split, sample_of

_MOST_PHOTOS = 6000  # of each dataset
_NON_PHOTOS = 120
_BATCH = 32
_LEAST_LOG_ODDS = -4.0  # a word that is less likely is never a close call


@torch.no_grad()
def fit_probes(network: CaptionModel, train: Sequence[Split], encoder: Encoder) -> None:
    def inputs(features: Tensor) -> Tensor:
        return with_intercept(network.image.standard(features))

    real, agreements = [], []
    for split in train:
        sample = sample_of([split], _MOST_PHOTOS)
        real.append(inputs(sample.vectors))
        agreements += _agreements(sample.captions)
    vectors, agreement = torch.cat(real), torch.tensor(agreements)
    known, probes = ~agreement.isnan(), network.confidence
    _fit_linear(probes.agreement, vectors[known], agreement[known], penalty=10_000)

    drawn = Extractor(encoder).each(non_photos(_NON_PHOTOS))
    features = np.array([photo.features for photo in drawn if isinstance(photo, Encoded)])
    unreal = inputs(torch.from_numpy(features).float())
    labels = torch.cat([torch.ones(len(vectors)), torch.zeros(len(unreal))])
    _fit_logistic(probes.realness, torch.cat([vectors, unreal]), labels, penalty=10)


@torch.no_grad()
def fit_rank(
    network: CaptionModel, start: Tensor, predictors: Sequence[Tensor], outcomes: Sequence[float]
) -> None:
    """Each dev caption has a row of `predictors`, and an outcome from 0 to 1."""
    network.confidence.rank.copy_(start)
    inputs = with_intercept(torch.cat(list(predictors)))
    _fit_logistic(network.confidence.rank, inputs, torch.tensor(outcomes), penalty=0.5)


def score_ranks(ciders: Sequence[float]) -> list[float]:
    """The share of one split's captions that each scores above."""
    return ((pandas.Series(ciders).rank() - 0.5) / len(ciders)).tolist()


def _agreements(photos: Sequence[Sequence[Sequence[int]]]) -> list[float]:
    """The root of the CIDEr that each photo's captions get against each other; NaN for only one."""
    words = [[caption[1:-1] for caption in captions[:5]] for captions in photos]
    cider = Cider(words)
    return [(cider.among(ids) / 100) ** 0.5 if len(ids) > 1 else np.nan for ids in words]


@torch.no_grad()
def fit_chances(
    network: CaptionModel,
    start: Mapping[str, Tensor],
    dev: Sequence[CaptionedData],
    labelled: Sequence[CaptionedData],
) -> None:
    """A logistic regression for each class of word, drawn towards the buffers in `start`."""
    if not isinstance(network, OpenVocabularyModel):
        return
    was_training = network.training
    rows = list(_candidates(network.eval(), dev, labelled))
    network.train(was_training)
    inputs, classes, outcomes = (torch.cat(column) for column in zip(*rows, strict=True))
    uncalibrated = torch.eye(inputs.shape[1])[0]  # the stored weights are added to these
    for number, first in enumerate(start["chance_weights"].cpu()):
        weights, chosen = first + uncalibrated, classes == number
        if 0 < outcomes[chosen].sum() < chosen.sum():
            _fit_logistic(weights, inputs[chosen], outcomes[chosen], penalty=3)
        network.chance_weights[number] = (weights - uncalibrated).to(network.chance_weights)


def _candidates(
    network: OpenVocabularyModel, dev: Sequence[CaptionedData], labelled: Sequence[CaptionedData]
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """For each photo's likely words: their inputs, their classes and whether they are true."""
    implied, classes = implied_words(network.vocabulary), word_classes(network).cpu()
    meanings, scorer = network.name_of.cpu(), copy.deepcopy(network.scorer).cpu()
    is_judged = WordRules(network).is_claim.cpu()
    # An open name's two forms have the same inputs.
    is_judged &= (classes < 2) | (network.is_plural.cpu() == 0)
    for split in (*dev, *labelled):
        for photos in split.groups(_BATCH):
            image = network.encode_image(split.features(photos))
            tables = torch.broadcast_tensors(*(t.cpu() for t in chance_inputs(network, image)))
            log_odds, _, _, mass, *_ = tables
            for row, photo in enumerate(photos):
                tokens = (is_judged & (log_odds[row] > _LEAST_LOG_ODDS)).nonzero()[:, 0]
                said = list({token for caption in split.captions[photo] for token in caption})
                mentioned, names = meanings[said], meanings[tokens, None]
                mentioned, is_name = mentioned[mentioned != NO_NAME], names[:, 0] != NO_NAME
                is_broader = scorer.covers(names, mentioned)
                is_narrower = scorer.covers(mentioned, names) & ~is_broader
                is_true = torch.isin(tokens, torch.tensor([w for t in said for w in implied[t]]))
                is_open = classes[tokens] == 2
                # A reference that says "dog" does not tell whether "beagle" is true.
                is_known = ~(is_name & is_narrower.any(dim=1))
                if split in labelled:  # a label tells only what the photo is mainly of
                    is_true = is_broader.any(dim=1)
                    is_known &= is_name & (mass[row, tokens].logit() > _LEAST_LOG_ODDS)
                else:
                    is_true |= is_open & is_broader.any(dim=1)
                    is_known |= is_true | ~is_open
                known = tokens[is_known]
                inputs = torch.stack([table[row, known] for table in tables], dim=1)
                yield inputs, classes[known], is_true[is_known].float()


def _fit_linear(weights: Tensor, inputs: Tensor, targets: Tensor, penalty: float) -> None:
    x, ridge = inputs.double(), _ridge(len(weights), penalty)
    weights += torch.linalg.solve(x.T @ x + ridge, x.T @ (targets - inputs @ weights).double())


def _fit_logistic(weights: Tensor, inputs: Tensor, targets: Tensor, penalty: float) -> None:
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
