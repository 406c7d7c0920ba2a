"""What a run learns from, in what order, and in how large a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import torch

from capnet.encoders import Encoder
from capnet.model.folder import TrainedModel
from capnet.model.open_vocabulary import OpenVocabularyModel
from capnet.training.config import Config
from capnet.training.data import Sources
from capnet.training.finetune.rehearsal import rehearsals, repeats
from capnet.training.objectives import Likelihood, Objective, SelfCritical
from capnet.training.presence import PresenceLoss
from capnet.training.splits import CaptionedData, Split
from capnet.training.stand_ins import StandIns, TextOnly, TextToImageMap
from capnet.training.swaps import NameSwaps
from capnet.training.tuned_encoder import TunedEncoder, TunedSplit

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


def plan(
    settings: Config,
    sources: Sources,
    model: TrainedModel,
    base: TrainedModel | None,
    encoder: Encoder,
    splits: tuple[list[Split], list[Split]],
) -> tuple[list[Stage], Sequence[Split | TunedSplit]]:
    """The stages that have any epochs, and the dev splits, all ready on the encoder's device."""
    training, reward, words = settings.training, settings.reward, (model.vocabulary, settings.text)
    train: Sequence[CaptionedData] = splits[0]
    dev: Sequence[Split | TunedSplit] = splits[1]
    if training.encoder_blocks:
        tuned_encoder = TunedEncoder(encoder, training.encoder_blocks)
        model.network.add_module("encoder", tuned_encoder.blocks)
        train = [TunedSplit(split, tuned_encoder, *words, augment=True) for split in splits[0]]
        dev = [TunedSplit(split, tuned_encoder, *words, augment=False) for split in splits[1]]

    with_photos = [(data, s.config.weight) for data, s in zip(train, sources.photos, strict=True)]
    if standing_in := [source for source in sources.texts if source.config.stand_ins]:
        text_to_image = TextToImageMap(encoder, splits[0])
        for source in standing_in:
            with_photos.append(
                (StandIns(source.standing_in, text_to_image, *words), source.config.weight)
            )
    text_only = [
        TextOnly(source.groups, model.network.image, *words)
        for source in (sources.texts if training.language_epochs else ())
    ]
    for data in (*dev, *text_only, *(data for data, _ in with_photos)):
        data.move_to(encoder.device)

    rate, smoothing = training.learning_rate, training.label_smoothing
    language = [(Likelihood(data, smoothing), 1.0) for data in text_only]
    network = model.network
    rehearsing = settings.finetune.rehearsal > 0 and training.epochs > 0
    swaps, presence = None, None
    # Rehearsal keeps what these two teach. On a few short captions, swaps would change the user's
    # words, and the presence head would learn that little is ever present.
    if isinstance(network, OpenVocabularyModel) and not rehearsing:
        swaps, presence = NameSwaps(network, training.name_swaps), PresenceLoss(network)
    passes = repeats(settings, sum(len(data) for data, _ in with_photos))
    captions: list[tuple[Objective, float]] = [
        (Likelihood(data, smoothing, swaps, presence), weight * passes)
        for data, weight in with_photos
    ]
    if base and rehearsing:
        real = max(splits[0], key=len)
        if training.encoder_blocks:  # then only their files have been moved
            real.move_to(encoder.device)
        base.network.to(encoder.device).requires_grad_(False)
        captions += rehearsals(settings, base, model.vocabulary, real)
    rewarded = [
        (SelfCritical(d, reward, model.vocabulary, model.decoding), w) for d, w in with_photos
    ]
    stages = [
        Stage(StageKind.LANGUAGE, training.language_epochs, rate, language),
        Stage(StageKind.CAPTIONS, training.epochs, rate, captions),
        Stage(StageKind.REWARD, reward.epochs, reward.learning_rate, rewarded),
    ]
    return [stage for stage in stages if stage.epochs], dev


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
