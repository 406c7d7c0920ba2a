"""A training run from its config to its model folder."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from capnet.config_files import load_config
from capnet.datasets import load_dataset
from capnet.devices import pick_device
from capnet.encoders import Encoder, at_speed, describe
from capnet.encoders.spec import EncoderSpec
from capnet.errors import CapnetError
from capnet.extraction import Extractor
from capnet.model_folder import (
    content_hash,
    load_model,
    make_model_folder,
    refuse_to_overwrite,
)
from capnet.processes import Team, join_team
from capnet.text import Vocabulary
from capnet.training.checkpoint import CHECKPOINT_FILE, Checkpoint
from capnet.training.config import Config
from capnet.training.data import Photos, Split, encode_dataset, grow_vocabulary, share_encoding
from capnet.training.epochs import best_epoch, fit
from capnet.training.start import first_model
from capnet.training.trainer import Trainer
from capnet.training.validation import ignores_image

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrainingResult:
    folder: Path
    best_epoch: int  # from 1
    history: list[dict[str, float]]  # each epoch's figures, by their TensorBoard names
    parameters: int
    skipped: int  # rows and photos that were named in a warning and left out


def train(
    config: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    device: str | None = None,
) -> TrainingResult:
    """Train by a YAML file or an included config's name, and keep the best model in `out`.

    `overrides` has dotted keys, as in `{"training.epochs": 4}`.
    """
    settings = load_config(Config, config, overrides)
    with join_team(pick_device(device)) as team:
        return _train(settings, data, Path(out), resume, team)


def _train(
    settings: Config, data: str | os.PathLike[str], folder: Path, resume: bool, team: Team
) -> TrainingResult:
    chosen, speed = team.device, settings.encoder.speed
    checkpoint = _open_run(folder, settings, resume)
    dataset = load_dataset(data)
    base = load_model(settings.init) if settings.init else None
    spec = base.encoder if base else describe(settings.encoder.name, settings.encoder.weights)
    spec = at_speed(spec, speed)
    if settings.text.word_vectors and not os.path.isfile(settings.text.word_vectors):
        raise CapnetError(f"{settings.text.word_vectors}: no such file (text.word_vectors)")
    make_model_folder(folder)

    extractor = Extractor(Encoder(spec, chosen, speed))
    share_encoding([*dataset.train, *dataset.dev], extractor, team)
    train_photos, dev_photos, unreadable = encode_dataset(dataset, extractor)
    cache = extractor.cache
    del extractor  # and with it the encoder's weights

    known = base.vocabulary if base else Vocabulary([])
    vocabulary = grow_vocabulary(known, train_photos, settings.text)
    digest = _digest(spec, vocabulary, train_photos, dev_photos)
    if checkpoint.history and checkpoint.data != digest:
        raise CapnetError(
            f"{folder}: the photos, captions or encoder differ from those that this run began with"
        )
    if not team.agrees(int(digest[:12], 16) + len(checkpoint.history)):
        raise CapnetError(
            f"{folder}: the processes do not all see the same photos, captions and checkpoint. "
            "Every machine needs the same --data, and to resume the same --out"
        )
    checkpoint.data = digest
    train_split = Split(train_photos, cache, vocabulary, settings.text)
    dev_split = Split(dev_photos, cache, vocabulary, settings.text)

    with _repeatable(chosen):
        model = first_model(settings, base, spec, vocabulary, train_photos, train_split)
        parameters = sum(p.numel() for p in model.network.parameters())
        log.info(
            "training %s parameters on %s: %d photos (%d more for dev), %d words; "
            "%d caption(s) cut to %d words",
            f"{parameters:,}",
            chosen,
            len(train_split),
            len(dev_split),
            len(vocabulary.words),
            train_split.cut,
            settings.text.max_length,
        )
        for split in (train_split, dev_split):
            split.move_to(chosen)
        trainer = Trainer(model.network, train_split, settings.training, team)
        fit(model, trainer, dev_split, settings, checkpoint, folder)

    best = best_epoch(checkpoint)
    if ignores_image(checkpoint.history[best - 1], len(dev_split)):
        log.warning(
            "the image does not matter to this model: it writes one caption for every dev photo, "
            "or does as well with the photos shuffled. Check that the captions belong to their "
            "photos, or train on more of them"
        )
    return TrainingResult(
        folder=folder,
        best_epoch=best,
        history=checkpoint.history,
        parameters=parameters,
        skipped=dataset.skipped + unreadable,
    )


def _open_run(folder: Path, settings: Config, resume: bool) -> Checkpoint:
    dumped = settings.model_dump(mode="json")
    flat = {key: value for key, value in dumped.items() if not isinstance(value, dict)}
    flat |= {f"{s}.{k}": v for s, keys in dumped.items() if s not in flat for k, v in keys.items()}
    path = folder / CHECKPOINT_FILE
    if path.exists():
        if not resume:
            raise CapnetError(f"{folder}: a run is already there. Add --resume, or change --out")
        checkpoint = Checkpoint.load(path)
        checkpoint.require_config(flat, path)
        return checkpoint
    refuse_to_overwrite(folder)
    return Checkpoint(config=flat, data="")


def _digest(spec: EncoderSpec, vocabulary: Vocabulary, *splits: Photos) -> str:
    photos = [[(digest, example.captions) for example, digest in split] for split in splits]
    return content_hash([spec.identity(), vocabulary.tokens, photos])


@contextmanager
def _repeatable(device: torch.device) -> Iterator[None]:
    """Keep training's seeding from the caller, and have CUDA add up in a fixed order."""
    cuda = device.type == "cuda"
    switch = cuda and not torch.are_deterministic_algorithms_enabled()
    if switch:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with torch.random.fork_rng(devices=[device] if cuda else []), torch.enable_grad():
            yield
    finally:
        if switch:
            torch.use_deterministic_algorithms(False)
