"""A training run from its config to its model folder."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from capnet.datasets.columns import Columns
from capnet.datasets.dataset import check_limit
from capnet.encoders import Encoder, at_speed, describe, undistilled
from capnet.errors import CapnetError
from capnet.features.photos import Extractor
from capnet.model.folder import TrainedModel, load_model
from capnet.runtime.devices import exclusive, pick_device
from capnet.runtime.processes import ProcessGroup, join_process_group
from capnet.storage.configs import load_config
from capnet.storage.encoder_spec import EncoderSpec
from capnet.storage.writing import check_writable
from capnet.text.names import shipped_names
from capnet.text.tokens import Tokenizer, has_unspaced
from capnet.text.vocabulary import Vocabulary
from capnet.training.calibration import fit_probes
from capnet.training.card import write_card
from capnet.training.checkpoint import CHECKPOINT_FILE, Checkpoint
from capnet.training.config import Config
from capnet.training.data import (
    Paths,
    Sources,
    encode_sources,
    grow_vocabulary,
    open_sources,
    rare_names,
)
from capnet.training.epochs import Epochs
from capnet.training.report import report_on
from capnet.training.resuming import data_digest, open_run, tie_to_data
from capnet.training.speeds import MixedSpeeds
from capnet.training.splits import Split
from capnet.training.stages import plan
from capnet.training.start import first_model
from capnet.training.style import styled_tokenizer, with_lengths, with_room_for
from capnet.training.validation import ignores_image

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrainingResult:
    folder: Path
    best_epoch: int  # from 1
    history: list[dict[str, float]]  # each epoch's figures, by their TensorBoard names
    parameters: int
    skipped: int  # rows and photos that were named in a warning and left out
    report: str = ""  # in plain words: the epoch kept and, after `init`, what got better and worse


def train(
    config: str | os.PathLike[str],
    *,
    data: Paths,
    out: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    device: str | None = None,
    no_cache: bool = False,
    image_column: str | None = None,
    caption_column: str | None = None,
    limit: int | None = None,
) -> TrainingResult:
    """Train by a YAML file or an included config's name, and keep the best model in `out`.

    `overrides` has dotted keys, as in `{"training.epochs": 4}`. The two columns hold for each
    dataset with photos whose entry in the config names no others. `limit` takes only that many
    photos of each split of each dataset.
    """
    check_limit(limit)
    settings = load_config(Config, config, overrides)
    with join_process_group(pick_device(device)) as processes:
        checkpoint, settings = open_run(Path(out), resume, settings, config, overrides)
        sources = open_sources(data, settings, Columns(image_column, caption_column), limit)
        return _train(settings, sources, checkpoint, Path(out), processes, no_cache)


def _train(
    settings: Config,
    sources: Sources,
    checkpoint: Checkpoint,
    folder: Path,
    processes: ProcessGroup,
    no_cache: bool,
) -> TrainingResult:
    base = _base_model(settings, checkpoint, folder)
    spec = _encoder_spec(settings, base, checkpoint)
    tuned = base.tuned if base else None
    encoder = Encoder(spec, processes.device, settings.encoder.speed, tuned, no_cache=no_cache)
    if settings.model.word_hints or any(dataset.stand_ins for dataset in settings.datasets):
        encoder.text()  # refused now, if it has no text tower
    if settings.text.word_vectors and not os.path.isfile(settings.text.word_vectors):
        raise CapnetError(f"{settings.text.word_vectors}: no such file (text.word_vectors)")
    check_writable(folder / CHECKPOINT_FILE, overwrite=True)

    extractor = Extractor(encoder)
    others = [
        (Encoder(spec, processes.device, speed, tuned, no_cache=no_cache), share)
        for speed, share in settings.training.other_speeds.items()
    ]
    speeds = MixedSpeeds(extractor, others)
    encode_sources(sources, extractor, speeds, processes)
    photos = [photo for source in sources.photos for photo in source.train]
    groups: list[Sequence[str]] = [example.captions for example, _ in photos]
    for source in sources.texts:
        groups += source.groups if settings.training.language_epochs else source.standing_in
    known = _known_words(settings, base, checkpoint)
    if settings.finetune.follow_style:
        captions = [caption for example, _ in photos for caption in example.captions]
        tokenizer = styled_tokenizer(known.tokenizer, captions, known)
        known = Vocabulary(known.learnt_words, tokenizer, known.names)
        settings = with_lengths(settings, (base or settings).decoding, tokenizer, captions)
    else:
        settings = with_room_for(settings, (base or settings).decoding, known.tokenizer, groups)
    stay_open = set() if base else rare_names(known, [example for example, _ in photos])
    vocabulary = grow_vocabulary(known, chain.from_iterable(groups), settings.text, stay_open)
    tie_to_data(checkpoint, data_digest(spec, vocabulary, sources), folder, processes)
    cache = extractor.cache
    train = [Split(source.train, speeds, vocabulary, settings.text) for source in sources.photos]
    dev = [Split(s.checked_on, cache, vocabulary, settings.text) for s in sources.photos]
    labelled = [Split(source.dev, cache, vocabulary, settings.text) for source in sources.labelled]

    with exclusive(processes.device), _repeatable(processes.device):
        model = first_model(settings, base, spec, encoder, vocabulary, photos, train)
        if processes.is_main and not (checkpoint.history or vocabulary.names):
            fit_probes(model.network, train, encoder)
        encoder.unload()
        stages, checked_on = plan(settings, sources, model, base, encoder, (train, dev))
        parameters = sum(p.numel() for p in model.network.parameters())
        cut = sum(part.data.cut for part, _ in stages[-1].parts)
        held_out = sum(len(source.dev) for source in sources.photos)
        log.info(
            f"training {parameters:,} parameters on {processes.device}: {len(photos)} photos "
            f"({held_out} more for dev), {len(vocabulary.learnt_words)} words; "
            f"{cut} caption(s) cut to {settings.text.max_length} words"
        )
        for split in labelled:
            split.move_to(processes.device)
        picks, has_dev = (
            sources.can_pick_epoch(settings.finetune.min_dev_photos),
            sources.can_pick_epoch(0),
        )
        epochs = Epochs(
            model, checked_on, labelled, settings, checkpoint, folder, processes, picks, has_dev
        )
        epochs.run(stages)

    best, report = epochs.best, ""
    if processes.is_main:
        with exclusive(processes.device):
            report = report_on(epochs, base, sources, extractor)
        write_card(folder, settings, model, sources, report)
    fewest_dev = min(len(source.dev) for source in sources.photos)
    if processes.is_main and ignores_image(checkpoint.history[best - 1], fewest_dev):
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
        skipped=sources.skipped,
        report=report,
    )


def _base_model(settings: Config, checkpoint: Checkpoint, folder: Path) -> TrainedModel | None:
    """The model in `init`. A run that began from an earlier shipped model goes on from its own."""
    if settings.init == "shipped" and "model.open_vocabulary" not in checkpoint.config:
        own = load_model(folder)
        return replace(own, encoder=own.encoder.model_copy(update={"tuned": None}), tuned={})
    return load_model(settings.init) if settings.init else None


def _known_words(settings: Config, base: TrainedModel | None, checkpoint: Checkpoint) -> Vocabulary:
    """An earlier model also keeps its way of cutting text, unless the config sets another."""
    names = shipped_names()[0] if settings.model.open_vocabulary else None
    known = base.vocabulary if base else Vocabulary([], names=names)
    chosen = settings.text.model_dump(include=set(Tokenizer.model_fields), exclude_unset=True)
    # The older way stays for a run that began with it, and for words that were cut by it.
    if "text.always_cut_unspaced" in checkpoint.config and not any(map(has_unspaced, known.words)):
        chosen.setdefault("always_cut_unspaced", True)
    return Vocabulary(known.learnt_words, known.tokenizer.model_copy(update=chosen), known.names)


def _encoder_spec(
    settings: Config, base: TrainedModel | None, checkpoint: Checkpoint
) -> EncoderSpec:
    wanted = settings.encoder
    if base:
        spec = at_speed(base.encoder, wanted.speed)
    else:
        spec = describe(wanted.name, wanted.weights, wanted.speed)
        if settings.model.attention_heads:
            spec = spec.model_copy(update={"output": "patches"})
    began_before_distilling = "training.other_speeds" not in checkpoint.config
    # Tuned blocks serve every speed, so the blocks before them must be the same at each.
    if settings.training.encoder_blocks or began_before_distilling:
        return undistilled(spec)
    return spec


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
