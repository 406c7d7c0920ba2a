"""Training one student, with a checkpoint every so often."""

import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from capnet.errors import CapnetError
from capnet.runtime.progress import progress
from capnet.storage.tensors import read_tensors, write_tensors
from tools.towers.losses import Distances, Judge
from tools.towers.pictures import trimmed, view, with_jpeg_noise
from tools.towers.student import Student
from tools.towers.teacher import Teacher, as_batch

CHECKED_VIEWS = 128  # the first views are measured on, and not learnt from

_FORMAT, _VERSION = "distillation", 1
_STEPS_BETWEEN_CHECKPOINTS = 50
_WARM_UP = 0.05  # of the steps
_STEADINESS = 2  # the weight of the distance within a pair


@dataclass(frozen=True)
class Recipe:
    views: int
    rank: int
    passes: int = 1  # over the views: one costs the student less than it cost the teacher
    batch: int = 16
    rate: float = 4e-4
    pairs: int = 0  # views in each batch that are shown as two JPEGs, which should agree


class Distillation:
    def __init__(self, student: Student, teacher: Teacher, judge: Judge, recipe: Recipe) -> None:
        self.student, self._teacher, self._judge, self._recipe = student, teacher, judge, recipe
        others = student.trained()
        patches = others.pop("patch_embedding.weight")  # its numbers are a tenth as large
        groups = [{"params": others.values(), "share": 1}, {"params": [patches], "share": 0.1}]
        self._optimiser = torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True)

    def run(self, checkpoint: Path) -> None:
        steps = self._recipe.passes * self._recipe.views // self._recipe.batch
        first = self._load(checkpoint) if checkpoint.exists() else 0
        self._teacher.prepare(CHECKED_VIEWS + self._recipe.views)
        for step in progress(range(first, steps), checkpoint.stem, "step"):
            self._step(step, min((step + 1) / (_WARM_UP * steps), 1 - step / steps))
            if (step + 1) % _STEPS_BETWEEN_CHECKPOINTS == 0 or step + 1 == steps:
                self._save(checkpoint, step + 1)

    @torch.no_grad()
    def check(self) -> Distances:
        images = [view(self._teacher.pictures, number) for number in range(CHECKED_VIEWS)]
        features = torch.cat([self._encode(images[i : i + 8]) for i in range(0, len(images), 8)])
        return self._judge(features, self._teacher.features(range(CHECKED_VIEWS)))

    def _step(self, step: int, share_of_rate: float) -> None:
        recipe, draw = self._recipe, random.Random(step)
        passes_done, first = divmod(step * recipe.batch, recipe.views)
        order = random.Random(passes_done).sample(range(recipe.views), recipe.views)
        numbers = [CHECKED_VIEWS + number for number in order[first : first + recipe.batch]]
        clean = [trimmed(view(self._teacher.pictures, number), draw) for number in numbers]
        shown = clean + clean[: recipe.pairs]
        features = self._encode([with_jpeg_noise(image, draw) for image in shown])
        firsts, seconds = features[: len(clean)], features[len(clean) :]
        loss = self._judge(firsts, self._teacher.features(numbers)).loss()
        if recipe.pairs:
            loss = loss + _STEADINESS * self._judge(firsts[: recipe.pairs], seconds).loss()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.student.trained().values(), 1, foreach=True)
        for group in self._optimiser.param_groups:
            group["lr"] = recipe.rate * share_of_rate * group["share"]
        self._optimiser.step()
        self._optimiser.zero_grad()

    def _encode(self, images: Sequence[Image.Image]) -> Tensor:
        encoder = self._teacher.encoder
        pixels = as_batch(images, encoder.spec.preprocessing, self.student.size)
        # On a CPU, the fused attention's backward pass takes five times as long.
        with sdpa_kernel(SDPBackend.MATH):
            return self.student(pixels.to(encoder.device))

    def _save(self, path: Path, step: int) -> None:
        tensors: dict[str, Tensor] = {}
        for name, parameter in self.student.trained().items():
            state = {"value": parameter, **self._optimiser.state[parameter]}
            tensors |= {f"{name}/{key}": tensor for key, tensor in state.items()}
        write_tensors(path, _FORMAT, _VERSION, tensors, {"step": step, **asdict(self._recipe)})

    def _load(self, path: Path) -> int:
        tensors, notes = read_tensors(path, _FORMAT, _VERSION)
        step = notes["step"]
        if any(notes.get(key) != value for key, value in asdict(self._recipe).items()):
            raise CapnetError(f"{path}: it began with another recipe. Delete it to start again")
        parameters = self.student.trained()
        for label, tensor in tensors.items():
            name, key = label.split("/")
            if key == "value":
                parameters[name].data.copy_(tensor)
            else:
                self._optimiser.state[parameters[name]][key] = tensor.to(parameters[name].device)
        return step
