"""Measuring a model on the dev split, and noticing when it does not look at the photos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from capnet.decoding import Steering
from capnet.metrics import BLEU_VARIANTS, segments_of
from capnet.metrics.cider import cider_of_each
from capnet.model import CaptionModel
from capnet.model.folder import TrainedModel
from capnet.request import Request
from capnet.runtime.devices import in_halves
from capnet.text.tokens import DANGLING
from capnet.training.batches import CaptionedData
from capnet.training.calibration import score_ranks
from capnet.training.loss import word_loss
from capnet.training.splits import Split
from capnet.training.tuned_encoder import TunedSplit

FIGURES = (
    "dev/cider",
    "dev/bleu4",
    "dev/loss",
    "dev/loss_shuffled_images",
    "dev/distinct_captions",
    "dev/dangling_endings",
)

DevSplit = Split | TunedSplit

_BATCH = 32
_LEAST_LOSS_GAP = 0.02  # nats a word
_FEWEST_TO_JUDGE = 4
_ENGLISH_SHARE = 0.15  # of the running words, for "a", "on" and the like; Flickr8k has a third


@dataclass(frozen=True)
class Validation:
    figures: dict[str, float]  # each one's mean over the datasets
    captions: list[str]  # of every dev photo
    predictors: list[Tensor]  # of each caption's confidence
    outcomes: list[float]  # what each confidence should have been


@torch.no_grad()
def validate(
    model: TrainedModel, splits: Sequence[DevSplit], labelled: Sequence[DevSplit] = ()
) -> Validation:
    """The model is left as it was. The `labelled` photos give only predictors and outcomes."""
    network, was_training = model.network, model.network.training
    network.eval()
    tables, all_texts, all_predictors, outcomes = [], [], [], []
    for dev in splits:
        texts, rows, subject_is_right = _caption(model, dev)
        segments = segments_of(texts, [example.captions for example in dev.examples])
        ciders = cider_of_each(segments)
        figures = (
            float(np.mean(ciders)),
            BLEU_VARIANTS["coco"](segments)["bleu4"],
            _loss(network, dev, shift=0),
            _loss(network, dev, shift=len(dev) // 2),
            len(set(texts)) / len(texts),
            sum(text.rpartition(" ")[2] in DANGLING for text in texts) / len(texts),
        )
        tables.append(figures)
        all_texts += texts
        all_predictors += rows
        outcomes += subject_is_right or score_ranks(ciders)
    for dev in labelled if model.vocabulary.names else ():
        _, rows, subject_is_right = _caption(model, dev)
        all_predictors += rows
        outcomes += subject_is_right
    network.train(was_training)
    means = dict(zip(FIGURES, np.mean(tables, axis=0).tolist(), strict=True))
    return Validation(means, all_texts, all_predictors, outcomes)


def _caption(model: TrainedModel, dev: DevSplit) -> tuple[list[str], list[Tensor], list[float]]:
    """The texts, their predictors and, with an open vocabulary, whether each subject is right."""
    request = Request(model)
    texts, rows, subject_is_right = [], [], []
    for photos in dev.groups(_BATCH):
        features = dev.features(photos)
        captions = request.captions(features)
        texts += [caption.text for caption in captions]
        ids = [model.vocabulary.encode(caption.words) for caption in captions]
        evidence = request.naming.evidence(features, Steering())
        photo = torch.arange(len(photos), device=features.device)
        references = [list(chain(*dev.captions[number])) for number in photos]
        predictors, outcomes = request.naming.judge(evidence, photo, ids, references)
        rows.append(predictors)
        subject_is_right += outcomes
    return texts, rows, subject_is_right


def figure_names(splits: Sequence[DevSplit]) -> tuple[str, ...]:
    """Those that mean something for these captions: the words that dangle are English ones."""
    texts = (text for split in splits for example in split.examples for text in example.captions)
    words = [word in DANGLING for text in texts for word in text.lower().split()]
    return FIGURES if np.mean(words) > _ENGLISH_SHARE else FIGURES[:-1]


def rank(figures: Mapping[str, float]) -> tuple[float, float]:
    """Higher is better. The loss decides where CIDEr ties, as it does on a single dev photo."""
    return figures["dev/cider"], -figures["dev/loss"]


def ignores_image(figures: Mapping[str, float], photos: int) -> bool:
    gap = figures["dev/loss_shuffled_images"] - figures["dev/loss"]
    one_caption = round(figures["dev/distinct_captions"] * photos) == 1
    return photos >= _FEWEST_TO_JUDGE and (gap < _LEAST_LOSS_GAP or one_caption)


def _loss(network: CaptionModel, dev: CaptionedData, shift: int) -> float:
    def loss(photos: torch.Tensor) -> float:
        return float(word_loss(network, dev.batch(photos.tolist(), shift=shift)))

    groups = torch.arange(len(dev)).split(_BATCH)
    total = sum(part for group in groups for part in in_halves(loss, group))
    return total / dev.word_count(range(len(dev)))
