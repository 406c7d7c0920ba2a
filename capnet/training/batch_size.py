"""Larger batches on a GPU, which a CPU's batch would leave mostly idle."""

from collections.abc import Sequence

import torch

from capnet.training.config import Config
from capnet.training.stages import Stage

_FACTORS = (4, 2)
_FEWEST_STEPS = 60  # an epoch, that a larger batch must leave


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
