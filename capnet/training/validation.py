"""Measuring a model on the dev split, and noticing when it does not look at the photos."""

from __future__ import annotations

from collections.abc import Mapping

import torch

from capnet.devices import in_halves
from capnet.metrics import BLEU_VARIANTS, CIDER, segments_of
from capnet.model import CaptionModel
from capnet.model_folder import TrainedModel
from capnet.training.data import Split
from capnet.training.loss import word_loss

FIGURES = (
    "dev/cider",
    "dev/bleu4",
    "dev/loss",
    "dev/loss_shuffled_images",
    "dev/distinct_captions",
)

_BATCH = 32
_LEAST_LOSS_GAP = 0.02  # nats a word
_FEWEST_TO_JUDGE = 4


@torch.inference_mode()
def validate(model: TrainedModel, dev: Split) -> tuple[dict[str, float], list[str]]:
    """The dev figures, and a caption for each dev photo."""
    network = model.network.eval()
    captions = [text for photos in dev.groups(_BATCH) for text in model.texts(dev.features(photos))]
    segments = segments_of(captions, [example.captions for example in dev.examples])
    figures = {
        "dev/cider": CIDER(segments)["cider"],
        "dev/bleu4": BLEU_VARIANTS["coco"](segments)["bleu4"],
        "dev/loss": _loss(network, dev, shift=0),
        "dev/loss_shuffled_images": _loss(network, dev, shift=len(dev) // 2),
        "dev/distinct_captions": len(set(captions)) / len(captions),
    }
    return figures, captions


def rank(figures: Mapping[str, float]) -> tuple[float, float]:
    """Higher is better. The loss decides where CIDEr ties, as it does on a single dev photo."""
    return figures["dev/cider"], -figures["dev/loss"]


def ignores_image(figures: Mapping[str, float], photos: int) -> bool:
    gap = figures["dev/loss_shuffled_images"] - figures["dev/loss"]
    one_caption = round(figures["dev/distinct_captions"] * photos) == 1
    return photos >= _FEWEST_TO_JUDGE and (gap < _LEAST_LOSS_GAP or one_caption)


def _loss(network: CaptionModel, dev: Split, shift: int) -> float:
    def loss(photos: torch.Tensor) -> float:
        return float(word_loss(network, dev.batch(photos.tolist(), shift=shift)))

    groups = torch.arange(len(dev)).split(_BATCH)
    total = sum(part for group in groups for part in in_halves(loss, group))
    return total / dev.word_count(range(len(dev)))
