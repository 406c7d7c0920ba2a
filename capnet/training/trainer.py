"""Gradient steps: the loss, the optimiser and its schedule, and their state."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from capnet.errors import CapnetError
from capnet.model import CaptionModel
from capnet.progress import progress
from capnet.training.config import TrainingConfig
from capnet.training.data import Batch, Split

_FEWEST_STEPS = 16  # an epoch; with fewer, a small dataset would end before it had learnt
_WARM_UP = 0.15  # of all steps


def word_loss(network: CaptionModel, batch: Batch, smoothing: float = 0.0) -> Tensor:
    """Mean cross-entropy of every word of every caption, from one pass of the LSTM."""
    image = network.image(batch.vectors)
    sums = []
    for group in batch.captions:
        logits, _ = network(image.index_select(0, group.owner), group.words, keep=group.keep)
        sums.append(
            cross_entropy(logits, group.targets, reduction="sum", label_smoothing=smoothing)
        )
    return torch.stack(sums).sum() / batch.word_count


class Trainer:
    def __init__(
        self, network: CaptionModel, train: Split, config: TrainingConfig, device: torch.device
    ) -> None:
        self.network = network.to(device)
        self.device = device
        self._train = train
        self._config = config
        self._batch_size = min(config.batch_size, max(2, len(train) // _FEWEST_STEPS))
        self._steps = math.ceil(len(train) / self._batch_size)
        parameters = list(network.parameters())
        groups: list[dict[str, Any]] = [
            {"params": [p for p in parameters if p.ndim > 1], "weight_decay": config.weight_decay},
            {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0.0},
        ]
        self.optimiser = torch.optim.AdamW(groups, fused=device.type != "mps")
        self._half = config.mixed_precision and device.type == "cuda"
        self._scaler = torch.amp.GradScaler("cuda", enabled=self._half)

    def learning_rate(self, step: int) -> float:
        """One cycle: a linear rise, then half a cosine down to nothing."""
        done = (step + 0.5) / (self._steps * self._config.epochs)
        fall = 0.5 + 0.5 * math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))
        return self._config.learning_rate * (done / _WARM_UP if done < _WARM_UP else fall)

    def run_epoch(self, epoch: int, seed: int) -> dict[str, float]:
        """Order, dropout and rate follow from `seed` and `epoch` (from 1) alone."""
        torch.manual_seed(epoch_seed(seed, epoch))
        self.network.train()
        groups = self._train.groups(self._batch_size, shuffle=True)
        total = torch.zeros((), device=self.device)
        label = f"epoch {epoch}/{self._config.epochs}"
        for step, photos in enumerate(progress(groups, label, "batch"), (epoch - 1) * self._steps):
            rate = self.learning_rate(step)
            total += self._step(self._train.batch(photos, self.device), rate)
        if not all(tensor.isfinite().all() for tensor in (total, *self.network.parameters())):
            raise CapnetError(f"training diverged in epoch {epoch}; lower training.learning_rate")
        return {"train/loss": float(total) / len(groups), "train/learning_rate": rate}

    def _step(self, batch: Batch, rate: float) -> Tensor:
        for group in self.optimiser.param_groups:
            group["lr"] = rate
        with torch.autocast("cuda", torch.float16, enabled=self._half):
            loss = word_loss(self.network, batch, self._config.label_smoothing)
        self.optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), self._config.gradient_clip)
        self._scaler.step(self.optimiser)
        self._scaler.update()
        return loss.detach()

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The optimiser's tensors by parameter name, and the loss scale."""
        tensors = {
            f"{name}:{key}": value
            for name, parameter in self.network.named_parameters()
            for key, value in self.optimiser.state.get(parameter, {}).items()
        }
        return tensors, self._scaler.state_dict()

    def restore(self, tensors: Mapping[str, Tensor], scaler: dict[str, Any]) -> None:
        parameters = dict(self.network.named_parameters())
        for label, value in tensors.items():
            name, key = label.split(":")
            on_host = key == "step" and not self.optimiser.defaults["fused"]
            self.optimiser.state[parameters[name]][key] = (
                value if on_host else value.to(self.device)
            )
        if scaler and self._half:
            self._scaler.load_state_dict(scaler)


def epoch_seed(seed: int, epoch: int) -> int:
    # The CPU generator keeps only 32 bits of a seed, so the two are mixed, not shifted together.
    return int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])
