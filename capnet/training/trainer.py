"""Gradient steps: the optimiser, its schedule and its state.

`Trainer._step` calls an objective (`objectives.py`), which makes a batch of the step's photos
(`batches.py`) and scores the network on it (`loss.py`).
"""

import logging
import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from capnet.errors import CapnetError
from capnet.model import CaptionModel
from capnet.runtime.devices import backend, fits
from capnet.runtime.processes import ProcessGroup
from capnet.runtime.progress import progress
from capnet.training.config import TrainingConfig
from capnet.training.objectives import Objective
from capnet.training.stages import Stage

log = logging.getLogger(__name__)

_FEWEST_STEPS = 16  # an epoch; with fewer, a small dataset would end before it had learnt
_WARM_UP = 0.15  # of all steps


class _ParameterSum(nn.Module):
    """Its backward pass reaches every parameter, which has every gradient exchanged.

    It holds the network's parameters without its buffers, which are never to be exchanged.
    """

    def __init__(self, network: CaptionModel) -> None:
        super().__init__()
        self.weights = nn.ParameterList(network.parameters())

    def forward(self, factor: float) -> Tensor:
        return factor * torch.stack([weight.sum() for weight in self.weights]).sum()


class Trainer:
    """One stage, with an optimiser and a cycle of the learning rate of its own."""

    def __init__(
        self,
        network: CaptionModel,
        stage: Stage,
        config: TrainingConfig,
        processes: ProcessGroup,
        batch_factor: int = 1,
    ) -> None:
        device = processes.device
        self.network = network.to(device)
        self.processes = processes
        self.step_losses: dict[int, float] = {}  # of the latest epoch
        self._distributed = None
        if processes.shard.count > 1:
            self._distributed = DistributedDataParallel(_ParameterSum(network))
        batch_size = config.batch_size * batch_factor
        self._peak_rate = stage.learning_rate * math.sqrt(batch_factor)
        self._micro_batch = batch_size  # the most photos in one pass
        self._stage = stage
        self._config = config
        self._counts = [max(1, round(len(part.data) * passes)) for part, passes in stage.parts]
        self._batch_size = min(batch_size, max(2, sum(self._counts) // _FEWEST_STEPS))
        self._steps = sum(math.ceil(count / self._batch_size) for count in self._counts)
        groups = _parameter_groups(network, config)
        self.optimiser = torch.optim.AdamW(groups, fused=backend(device).has_fused_optimiser)
        self._half_type = backend(device).half_type(device) if config.mixed_precision else None
        # bfloat16 has the range of float32, so its gradients need no scaling.
        self._scaler = torch.amp.GradScaler(device.type, enabled=self._half_type == torch.float16)

    def learning_rate(self, step: int) -> float:
        """One cycle: a linear rise, then half a cosine down to nothing."""
        done = (step + 0.5) / (self._steps * self._stage.epochs)
        fall = 0.5 + 0.5 * math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))
        return self._peak_rate * (done / _WARM_UP if done < _WARM_UP else fall)

    def run_epoch(self, epoch: int, seed: int) -> dict[str, float]:
        """Order, dropout and rate follow from `seed` and the stage's `epoch` (from 1) alone."""
        torch.manual_seed(epoch_seed(seed, epoch, self._stage.kind))
        batches = self._batches()
        if not self.processes.is_main:
            torch.manual_seed(epoch_seed(seed, epoch, self._stage.kind, self.processes.shard.index))
        first_step, losses = (epoch - 1) * self._steps, []
        label = f"{self._stage.kind.name.lower()}, epoch {epoch}/{self._stage.epochs}"
        for step, batch in enumerate(progress(batches, label, "batch"), first_step):
            rate = self.learning_rate(step)
            losses.append(self._step(*batch, rate))
        by_step = self.processes.all_reduce(torch.stack(losses).tolist())
        self.step_losses, loss = dict(enumerate(by_step, first_step + 1)), fmean(by_step)
        if not (math.isfinite(loss) and all(p.isfinite().all() for p in self.network.parameters())):
            raise CapnetError(f"training diverged in epoch {epoch}; lower training.learning_rate")
        stage = self._stage.kind.value
        return {"train/stage": stage, "train/loss": loss, "train/learning_rate": rate}

    def _batches(self) -> list[tuple[Objective, list[int]]]:
        """Each comes from one dataset, so that those without patches do no work on any."""
        batches = []
        for (part, _), count in zip(self._stage.parts, self._counts, strict=True):
            passes = [
                torch.randperm(len(part.data)) for _ in range(math.ceil(count / len(part.data)))
            ]
            order = torch.cat(passes)[:count]
            batches += [(part, photos.tolist()) for photos in order.split(self._batch_size)]
        return [batches[i] for i in torch.randperm(len(batches))]

    def _step(self, objective: Objective, photos: list[int], rate: float) -> Tensor:
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["share"]
        loss = self.gradients(objective, photos)
        self._scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), self._config.gradient_clip)
        self._scaler.step(self.optimiser)
        self._scaler.update()
        return loss

    def gradients(self, objective: Objective, photos: list[int]) -> Tensor:
        """Set the gradients of the mean loss on `photos`, and give this process's part of it."""
        local, size = list(self.processes.shard.share(photos)), objective.size(photos)
        total = torch.zeros((), device=self.processes.device)

        def accumulate() -> None:
            self.optimiser.zero_grad()
            total.zero_()
            for start in range(0, len(local), self._micro_batch):
                with self._mixed_precision():
                    loss, shown = objective(self.network, local[start : start + self._micro_batch])
                # Gradients are averaged over the processes, and their sum is wanted.
                self._scaler.scale(loss * (self.processes.shard.count / size)).backward()
                total.add_(shown / size)

        while not fits(accumulate, last_try=self._micro_batch == 1):
            self._micro_batch = max(1, min(self._micro_batch, len(local)) // 2)
            log.warning("out of memory: going on with %d photo(s) a pass", self._micro_batch)
        if self._distributed:
            # The exchange has a pass of its own, which adds nothing. So it happens exactly once,
            # even in a process that had no photos or had to start again.
            self._scaler.scale(self._distributed(0.0)).backward()
        return total

    def _mixed_precision(self) -> AbstractContextManager[object]:
        """With no cache: a weight first cast without gradients would stay so for the whole pass."""
        if self._half_type is None:
            return nullcontext()
        return torch.autocast(self.processes.device.type, self._half_type, cache_enabled=False)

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
                value if on_host else value.to(self.processes.device)
            )
        if scaler:  # a scaler that is not enabled ignores it
            self._scaler.load_state_dict(scaler)


def _parameter_groups(network: CaptionModel, config: TrainingConfig) -> list[dict[str, Any]]:
    """Only matrices decay, and a tuned encoder gets its own `share` of the learning rate."""
    kinds: dict[tuple[bool, bool], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        is_matrix, in_encoder = parameter.ndim > 1, name.startswith("encoder.")
        kinds.setdefault((is_matrix, in_encoder), []).append(parameter)
    return [
        {
            "params": parameters,
            "weight_decay": config.weight_decay if is_matrix else 0.0,
            "share": config.encoder_rate if in_encoder else 1.0,
        }
        for (is_matrix, in_encoder), parameters in kinds.items()
    ]


def epoch_seed(seed: int, epoch: int, *more: int) -> int:
    # The CPU generator keeps only 32 bits of a seed, so these are mixed, not shifted together.
    return int(np.random.SeedSequence([seed, epoch, *more]).generate_state(1)[0])
