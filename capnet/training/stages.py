"""What a run learns from, in what order, and in how large a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import torch

from capnet.model import CaptionModel
from capnet.model.folder import TrainedModel
from capnet.model.open_vocabulary import OpenVocabularyModel
from capnet.training.batches import CaptionedData
from capnet.training.config import Config
from capnet.training.context import Run
from capnet.training.data import Splits
from capnet.training.finetune.rehearsal import rehearsals, repeats
from capnet.training.objectives import Likelihood, Objective, SelfCritical
from capnet.training.presence import PresenceLoss
from capnet.training.stand_ins import StandIns, TextOnly, TextToImageMap
from capnet.training.swaps import NameSwaps
from capnet.training.tuned_encoder import TunedEncoder, TunedSplit
from capnet.training.validation import DevSplit

_FACTORS = (4, 2)
_FEWEST_STEPS = 60  # an epoch, that a larger batch must leave


class StageKind(IntEnum):
    LANGUAGE = 0
    CAPTIONS = 1
    REWARD = 2


@dataclass(frozen=True)
class Stage:
    kind: StageKind
    epochs: int
    learning_rate: float
    parts: Sequence[tuple[Objective, float]]  # each with its passes an epoch


def plan(run: Run, model: TrainedModel, splits: Splits) -> tuple[list[Stage], Sequence[DevSplit]]:
    """The stages that have any epochs, and the dev splits, all ready on the encoder's device."""
    settings, sources, base, encoder = run.settings, run.sources, run.base, run.encoder
    training, reward, vocabulary = settings.training, settings.reward, model.vocabulary
    train: Sequence[CaptionedData] = splits.train
    dev: Sequence[DevSplit] = splits.dev
    if training.encoder_blocks:
        tuned_encoder = TunedEncoder(encoder, training.encoder_blocks)
        model.network.add_module("encoder", tuned_encoder.blocks)
        train = [TunedSplit(split, tuned_encoder, augment=True) for split in splits.train]
        dev = [TunedSplit(split, tuned_encoder, augment=False) for split in splits.dev]

    with_photos = [(data, s.config.weight) for data, s in zip(train, sources.photos, strict=True)]
    if standing_in := [source for source in sources.texts if source.config.stand_ins]:
        text_to_image = TextToImageMap(encoder, splits.train)
        for source in standing_in:
            made_up = StandIns(source.standing_in, text_to_image, vocabulary, settings.text)
            with_photos.append((made_up, source.config.weight))
    text_only = [
        TextOnly(source.groups, model.network.image, vocabulary, settings.text)
        for source in (sources.texts if training.language_epochs else ())
    ]
    for data in (*dev, *text_only, *(data for data, _ in with_photos)):
        data.move_to(encoder.device)

    rate, smoothing = training.learning_rate, training.label_smoothing
    language = [(Likelihood(data, smoothing), 1.0) for data in text_only]
    captions = _likelihoods(settings, model.network, with_photos)
    if base and settings.finetune.rehearsal and training.epochs:
        real = max(splits.train, key=len)
        if training.encoder_blocks:  # then its cached features have not been moved
            real.move_to(encoder.device)
        base.network.to(encoder.device).requires_grad_(False)
        captions += rehearsals(settings, base, vocabulary, real)
    rewarded = [(SelfCritical(d, reward, vocabulary, model.decoding), w) for d, w in with_photos]
    stages = [
        Stage(StageKind.LANGUAGE, training.language_epochs, rate, language),
        Stage(StageKind.CAPTIONS, training.epochs, rate, captions),
        Stage(StageKind.REWARD, reward.epochs, reward.learning_rate, rewarded),
    ]
    return [stage for stage in stages if stage.epochs], dev


def _likelihoods(
    settings: Config, network: CaptionModel, weighted: Sequence[tuple[CaptionedData, float]]
) -> list[tuple[Objective, float]]:
    swaps, presence = None, None
    # Rehearsal keeps what these two teach. On a few short captions, swaps would change the user's
    # words, and the presence head would learn that little is ever present.
    if isinstance(network, OpenVocabularyModel) and not settings.finetune.rehearsal:
        swaps, presence = NameSwaps(network, settings.training.name_swaps), PresenceLoss(network)
    passes = repeats(settings, sum(len(data) for data, _ in weighted))
    return [
        (Likelihood(data, settings.training.label_smoothing, swaps, presence), weight * passes)
        for data, weight in weighted
    ]


def batch_factor(settings: Config, stages: Sequence[Stage], device: torch.device) -> int:
    """By how much the batch grows. The learning rate grows by its square root.

    A rate suits one size of batch, so a config that sets either keeps both.
    """
    chosen = settings.training.model_fields_set | settings.reward.model_fields_set
    is_tuning = settings.training.encoder_blocks > 0  # the encoder fills any GPU
    if device.type == "cpu" or is_tuning or chosen & {"batch_size", "learning_rate"}:
        return 1
    photos = min(sum(len(part.data) * passes for part, passes in stage.parts) for stage in stages)
    steps = photos / settings.training.batch_size
    return next((factor for factor in _FACTORS if steps / factor >= _FEWEST_STEPS), 1)
