"""Each path that uses a device, as a job that can be set up for any of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

import capnet
from benchmarks.gpu import seeded
from capnet.encoders import Encoder, describe
from capnet.encoders.siglip import Block
from capnet.encoders.spec import SPEEDS
from capnet.model import build_model
from capnet.model.folder import TrainedModel, load_model
from capnet.model.gated import GatedModel
from capnet.model.open_vocabulary import OpenVocabularyModel
from capnet.request import Request
from capnet.runtime.devices import indices
from capnet.runtime.processes import ProcessGroup, Shard
from capnet.storage.configs import load_config
from capnet.storage.encoder_spec import GRID
from capnet.text.vocabulary import Vocabulary
from capnet.training import calibration
from capnet.training.batches import CaptionedData
from capnet.training.config import Config, TextConfig
from capnet.training.objectives import Likelihood
from capnet.training.stages import Stage, StageKind
from capnet.training.trainer import Trainer

CPU = torch.device("cpu")

DECODERS: dict[str, dict[str, Any]] = {
    "beam with consensus": {"keywords": 3},
    "greedy": {"beam": 1, "consensus": False},
    "votes": {"beam": 5, "votes": 10},
    "sampling": {"sample": True, "n_best": 2},
    "diverse beam": {"diversity": 1.0, "n_best": 3},
    "steered": {"prefix": "a", "must": "red", "ban": "man", "beam": 3},
}
_SMALL: dict[str, Any] = {
    "encoder.name": "small",
    "model.embedding": 64,
    "model.hidden": 64,
    "model.image": 64,
    "model.feed_forward": [64],
}
_GATED = {"model.architecture": "gated", "model.attention_heads": 2, "model.word_hints": True}
_RUNS: dict[str, dict[str, Any]] = {
    "merge": {},
    "inject": {"model.architecture": "inject"},
    "gated": _GATED,
    "open vocabulary": _GATED | {"model.open_vocabulary": True},
    "reward": {"reward.epochs": 1},
    "encoder tuning": {"training.encoder_blocks": 1},
    "resumed": {"training.epochs": 2},
    "fine-tuning": {"finetune.rehearsal": 0.1},
}


@dataclass(frozen=True, kw_only=True)
class Sizes:
    width: int = 768  # of the encoder whose speed is measured; these two are SigLIP's
    depth: int = 12
    photos: int = 100  # for whole runs
    compared: int = 8  # photos or texts that a CPU encodes; it decodes four times as many
    repeats: int = 16  # a GPU does that many times the work, or it would hardly have begun
    words: int = 3000
    steps: int = 4
    batch: int = 96
    goal_photos: int = 7500  # four fifths are trained on
    goal_epochs: int = 8


@dataclass(frozen=True)
class Job:
    run: Callable[[], Any]  # this is what is timed
    count: int  # of photos or texts


@dataclass(frozen=True)
class DevicePath:
    name: str
    job: Callable[[torch.device], Job]
    agreement: Callable[[Any, Any], float]  # of two results; 1 if they are the same
    least: float  # the agreement that passes
    reference: Callable[[], Job] | None = None  # by default, the same job on the CPU
    compiled: Sequence[tuple[type, str]] = ()  # the methods to try `torch.compile` on


class Paths:
    def __init__(self, folder: Path, weights: Path, sizes: Sizes) -> None:
        self._folder, self._weights, self._sizes = folder, str(weights), sizes
        self._photos = seeded.draw_photos(folder / "photos", sizes.photos, words=50)
        self._runs: dict[str, list[Path]] = {}  # the first of each kind is the CPU's

    def __iter__(self) -> Iterator[DevicePath]:
        blocks = [(Block, "attend"), (Block, "transform")]
        for speed in SPEEDS:
            yield DevicePath(
                f"encode photos, {speed}",
                partial(self._encode, speed),
                _least_cosine,
                0.999 if speed == "best" else 0.98,  # rounding changes which tokens merge
                reference=partial(self._encode, speed, CPU, fp32=True),
                compiled=blocks if speed == "best" else (),
            )
        yield DevicePath(
            "encode texts", self._embed, _least_cosine, 0.98, reference=self._embed_in_fp32
        )
        for number, (name, options) in enumerate(DECODERS.items()):
            compiled = [] if number else [(OpenVocabularyModel, "merge")]
            job = partial(self._decode, options)
            yield DevicePath(f"decode, {name}", job, _share_equal, 0.9, compiled=compiled)
        yield DevicePath(
            "training steps", self._steps, _least_cosine, 0.99, compiled=[(GatedModel, "merge")]
        )
        for name in _RUNS:
            yield DevicePath(f"train, {name}", partial(self._train, name), _ratio, 0.95)
        yield DevicePath("search", self._search, _share_in_both, 0.8)
        yield DevicePath("taught names", self._taught, _share_equal, 0.9)

    def goal(self, device: torch.device) -> Job:
        """From JPEG files to a trained gated model, at Flickr8k's size."""
        folder, sizes = self._folder / "goal", self._sizes
        seeded.draw_photos(folder, sizes.goal_photos, sizes.words)
        overrides: dict[str, Any] = {"encoder.name": "seeded", "encoder.weights": self._weights}
        # Made-up captions must not stop it early.
        overrides |= {"training.epochs": sizes.goal_epochs, "training.patience": sizes.goal_epochs}
        train = partial(capnet.train, "flickr8k-gated", data=folder, out=folder / "run")
        run = partial(train, overrides=overrides, device=str(device))
        return Job(run, sizes.goal_photos * 4 // 5)

    def _repeats(self, device: torch.device) -> int:
        return 1 if device.type == "cpu" else self._sizes.repeats

    def _encode(self, speed: str, device: torch.device, fp32: bool = False) -> Job:
        spec = describe("seeded", self._weights, speed)
        if fp32:
            variant = spec.variant.model_copy(update={"precision": "fp32"})
            spec = spec.model_copy(update={"variant": variant})
        encoder = Encoder(spec, device, None if fp32 else speed)
        pixels = [encoder.pixels(photo) for photo in self._photos[: self._sizes.compared]]
        return self._encoding(encoder.encode, pixels, device)

    def _embed(self, device: torch.device) -> Job:
        _, embed = Encoder(describe("seeded", self._weights), device).text()
        return self._encoding(embed, seeded.WORDS[: self._sizes.compared], device)

    def _embed_in_fp32(self) -> Job:
        embed = seeded.fp32_text(seeded.text_tower(self._sizes.width, self._sizes.depth))
        return self._encoding(embed, seeded.WORDS[: self._sizes.compared], CPU)

    def _encoding(
        self, encode: Callable[[Any], Any], items: list[Any], device: torch.device
    ) -> Job:
        encode(items[:1])
        many = items * self._repeats(device)
        return Job(lambda: encode(many)[: len(items)], len(many))

    @cached_property
    def _shipped(self) -> TrainedModel:
        return load_model()

    @cached_property
    def _features_of_names(self) -> Tensor:
        """For the shipped model: photos that are each near one of its names."""
        network, count = self._shipped.network.cpu(), 4 * self._sizes.compared
        assert isinstance(network, OpenVocabularyModel)
        names = torch.linspace(0, len(network.names) - 1, count).long()
        pooled = network.image.mean + 0.4 * normalize(network.scorer.centred(names))
        return pooled[:, None] + 0.01 * _noise(count, 1 + GRID**2, pooled.shape[1])

    def _decode(self, options: Mapping[str, Any], device: torch.device) -> Job:
        compared = len(self._features_of_names)
        features = self._features_of_names.repeat(self._repeats(device), 1, 1).to(device)
        self._shipped.network.to(device)
        request = Request(self._shipped, **options)

        def run(batches: Sequence[Tensor]) -> list[str]:
            captions = [c for batch in batches for c in request.captions(batch)]
            return ["; ".join(c.text for c in (b, *b.alternatives)) for b in captions[:compared]]

        run([features[:compared]])
        return Job(partial(run, features.split(compared)), len(features))

    def _steps(self, device: torch.device) -> Job:
        """Of the gated model at its real size. The result is the gradient before the first."""
        settings = load_config(Config, "flickr8k-gated")
        shape = settings.model.model_copy(update={"dropout": 0, "inner_dropout": 0})
        data = _SeededData(self._sizes, device)
        torch.manual_seed(0)
        network, objective = build_model(shape, data.vocabulary, data.dim), Likelihood(data, 0.1)
        stage = Stage(StageKind.CAPTIONS, 1, settings.training.learning_rate, [(objective, 1)])
        alone = ProcessGroup(device, Shard())
        trainer = Trainer(network, stage, settings.training, alone, batch_factor=4)
        photos, steps = list(range(len(data))), self._sizes.steps * self._repeats(device)
        trainer.gradients(objective, photos)
        gradient = torch.cat([p.grad.flatten() for p in network.parameters() if p.grad is not None])

        def run() -> np.ndarray:
            for _ in range(steps):
                trainer._step(objective, photos, rate=1e-4)
            return gradient[None].cpu().numpy()

        return Job(run, steps * len(photos))

    def _train(self, name: str, device: torch.device) -> Job:
        """A whole run of a small model. The result is its last loss on dev."""
        runs = self._runs.setdefault(name, [])
        runs.append(out := self._folder / "runs" / f"{name} {len(runs)}")
        overrides: dict[str, Any] = {"model.dropout": 0, "model.inner_dropout": 0}
        if name == "fine-tuning":
            config, start = "finetune", {"init": str(self._runs["open vocabulary"][0])}
        else:
            config, start = "flickr8k-siglip", _SMALL | {"encoder.weights": self._weights}
        train = partial(capnet.train, config, data=self._photos[0].parent, out=out)
        overrides |= start | {"encoder.speed": "best", "training.epochs": 1} | _RUNS[name]
        train = partial(train, overrides=overrides, resume=True, device=str(device))

        def run() -> float:
            with mock.patch.object(calibration, "_NON_PHOTOS", 2):  # the rest are slow to draw
                if name == "resumed":
                    _stop_after_one_epoch(train)
                return train().history[-1]["dev/loss"]

        return Job(run, len(self._photos))

    def _search(self, device: torch.device) -> Job:
        model = self._runs["gated"][0]
        library = capnet.Library.open(self._photos[0].parent, model, device=str(device))
        return Job(lambda: [hit.image for hit in library.search("a red circle")], len(library))

    def _taught(self, device: torch.device) -> Job:
        (listed := self._folder / "taught.txt").write_text("orange triangle\n")
        names: list[Any] = [listed, {"Rex": self._photos[:1]}]
        model, photos = self._runs["open vocabulary"][0], self._photos[: 4 * self._sizes.compared]
        captioner = capnet.Captioner.load(model, device=str(device), names=names)
        return Job(lambda: [caption.text for caption in captioner.caption(photos)], len(photos))


class _SeededData(CaptionedData):
    """One batch of photos with patches, each with five captions."""

    def __init__(self, sizes: Sizes, device: torch.device) -> None:
        rng, photos = np.random.default_rng(0), sizes.batch
        self.vocabulary, self.dim = Vocabulary(seeded.WORDS[: sizes.words]), sizes.width
        captions = [
            [" ".join(rng.choice(self.vocabulary.words, rng.integers(6, 17))) for _ in range(5)]
            for _ in range(photos)
        ]
        super().__init__(captions, self.vocabulary, TextConfig())
        self._features = _noise(photos, 1 + GRID**2, self.dim).to(device)

    def features(self, photos: Sequence[int]) -> Tensor:
        return self._features[indices(photos, self._features.device)]


def _noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


class _StoppedError(Exception):
    pass


def _stop_after_one_epoch(train: Callable[[], object]) -> None:
    run_epoch = Trainer.run_epoch

    def only_the_first(trainer: Trainer, epoch: int, seed: int) -> dict[str, float]:
        if epoch > 1:
            raise _StoppedError
        return run_epoch(trainer, epoch, seed)

    with mock.patch.object(Trainer, "run_epoch", only_the_first), suppress(_StoppedError):
        train()


def _least_cosine(ours: np.ndarray, expected: np.ndarray) -> float:
    a, b = (torch.from_numpy(rows).double() for rows in (ours, expected))
    return float(cosine_similarity(a, b).min())


def _share_equal(ours: Sequence[str], expected: Sequence[str]) -> float:
    return sum(a == b for a, b in zip(ours, expected, strict=True)) / len(expected)


def _share_in_both(ours: Sequence[str], expected: Sequence[str]) -> float:
    return len(set(ours) & set(expected)) / len(expected)


def _ratio(ours: float, expected: float) -> float:
    return 1 - abs(ours - expected) / expected
