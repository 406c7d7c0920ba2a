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
from capnet.runtime.devices import exclusive, pick_device, without_tf32
from capnet.runtime.processes import ProcessGroup, join_process_group
from capnet.runtime.workers import allowed_cores
from capnet.storage.configs import load_config
from capnet.storage.encoder_spec import EncoderSpec
from capnet.storage.writing import check_writable
from capnet.text.names import shipped_names
from capnet.text.tokens import Tokenizer, has_unspaced
from capnet.text.vocabulary import Vocabulary
from capnet.training.calibration import fit_probes
from capnet.training.card import write_card
from capnet.training.checkpoint import (
    CHECKPOINT_FILE,
    Checkpoint,
    data_digest,
    open_run,
    tie_to_data,
)
from capnet.training.config import Config, TextConfig
from capnet.training.data import (
    Paths,
    Sources,
    encode_sources,
    grow_vocabulary,
    open_sources,
    rare_names,
)
from capnet.training.epochs import Epochs
from capnet.training.finetune.report import what_changed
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
    # Older builds of torch ask for it, and cuBLAS reads it only once, before its first product.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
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
    speeds = _open_encoders(settings, spec, base, processes.device, no_cache)
    check_writable(folder / CHECKPOINT_FILE, overwrite=True)
    encode_sources(sources, speeds, processes)
    vocabulary, settings = _learn_words(settings, sources, base, checkpoint)
    tie_to_data(checkpoint, data_digest(spec, vocabulary, sources), folder, processes)
    train, dev, labelled = _splits(sources, speeds, vocabulary, settings.text)

    encoder = speeds.own.encoder
    with exclusive(processes.device), _repeatable(processes.device, settings):
        model = first_model(
            settings, base, spec, encoder, vocabulary, sources.training_photos, train
        )
        if processes.is_main and not (checkpoint.history or vocabulary.names):
            fit_probes(model.network, train, encoder)
        encoder.unload()
        stages, checked_on = plan(settings, sources, model, base, encoder, (train, dev))
        epochs = Epochs(
            model, sources, checked_on, labelled, settings, checkpoint, folder, processes
        )
        epochs.run(stages)

    return TrainingResult(
        folder=folder,
        best_epoch=epochs.best,
        history=checkpoint.history,
        parameters=epochs.parameters,
        skipped=sources.skipped,
        report=_report(epochs, base, speeds.own) if processes.is_main else "",
    )


def _open_encoders(
    settings: Config,
    spec: EncoderSpec,
    base: TrainedModel | None,
    device: torch.device,
    no_cache: bool,
) -> MixedSpeeds:
    """What would fail after the photos are encoded is refused now."""

    def at(speed: str | None) -> Encoder:
        return Encoder(spec, device, speed, base.tuned if base else None, no_cache=no_cache)

    encoder = at(settings.encoder.speed)
    if settings.model.word_hints or any(dataset.stand_ins for dataset in settings.datasets):
        encoder.text()
    if settings.text.word_vectors and not os.path.isfile(settings.text.word_vectors):
        raise CapnetError(f"{settings.text.word_vectors}: no such file (text.word_vectors)")
    others = [(at(speed), share) for speed, share in settings.training.other_speeds.items()]
    return MixedSpeeds(Extractor(encoder), others)


def _learn_words(
    settings: Config, sources: Sources, base: TrainedModel | None, checkpoint: Checkpoint
) -> tuple[Vocabulary, Config]:
    """The vocabulary, and `settings` with the lengths that the captions need."""
    examples = [example for example, _ in sources.training_photos]
    groups: list[Sequence[str]] = [example.captions for example in examples]
    for source in sources.texts:
        groups += source.groups if settings.training.language_epochs else source.standing_in
    known, decoding = _known_words(settings, base, checkpoint), (base or settings).decoding
    if settings.finetune.follow_style:
        captions = [caption for example in examples for caption in example.captions]
        tokenizer = styled_tokenizer(known.tokenizer, captions, known)
        known = Vocabulary(known.learnt_words, tokenizer, known.names)
        settings = with_lengths(settings, decoding, tokenizer, captions)
    else:
        settings = with_room_for(settings, decoding, known.tokenizer, groups)
    stay_open = set() if base else rare_names(known, examples)
    return grow_vocabulary(known, chain.from_iterable(groups), settings.text, stay_open), settings


def _splits(
    sources: Sources, speeds: MixedSpeeds, vocabulary: Vocabulary, text: TextConfig
) -> tuple[list[Split], list[Split], list[Split]]:
    """Of training, dev and labelled photos: one for each dataset."""
    return (
        [Split(source.train, speeds, vocabulary, text) for source in sources.photos],
        [Split(source.checked_on, speeds.own.cache, vocabulary, text) for source in sources.photos],
        [Split(source.dev, speeds.own.cache, vocabulary, text) for source in sources.labelled],
    )


def _report(epochs: Epochs, base: TrainedModel | None, extractor: Extractor) -> str:
    """It also goes into the model card."""
    cider = epochs.checkpoint.history[epochs.best - 1]["dev/cider"]
    basis = f"dev CIDEr {cider:.1f}" if epochs.picks_epoch else "the last"
    lines = [f"the model of epoch {epochs.best}, {basis}"]
    # Features from the cache would not be those of a tuned encoder.
    if base and not epochs.settings.training.encoder_blocks:
        kept = load_model(epochs.folder)  # the network in memory is the last epoch's
        with exclusive(epochs.processes.device):
            lines += what_changed(base, kept, epochs.sources, extractor, epochs.settings.text)
    report = "\n".join(lines)
    write_card(epochs.folder, epochs.settings, epochs.model, epochs.sources, report)
    fewest_dev = min(len(source.dev) for source in epochs.sources.photos)
    if ignores_image(epochs.checkpoint.history[epochs.best - 1], fewest_dev):
        log.warning(
            "the image does not matter to this model: it writes one caption for every dev photo, "
            "or does as well with the photos shuffled. Check that the captions belong to their "
            "photos, or train on more of them"
        )
    return report


def _base_model(settings: Config, checkpoint: Checkpoint, folder: Path) -> TrainedModel | None:
    """The model in `init`. A run that began from an earlier shipped model goes on from its own."""
    if checkpoint.own_base:
        own = load_model(folder)
        return replace(own, encoder=own.encoder.model_copy(update={"tuned": None}), tuned={})
    return load_model(settings.init) if settings.init else None


def _known_words(settings: Config, base: TrainedModel | None, checkpoint: Checkpoint) -> Vocabulary:
    """An earlier model also keeps its way of cutting text, unless the config sets another."""
    names = shipped_names()[0] if settings.model.open_vocabulary else None
    known = base.vocabulary if base else Vocabulary([], names=names)
    chosen = settings.text.model_dump(include=set(Tokenizer.model_fields), exclude_unset=True)
    # The older way stays for a run that began with it, and for words that were cut by it.
    if checkpoint.cuts_unspaced and not any(map(has_unspaced, known.words)):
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
    # Tuned blocks serve every speed, so the blocks before them must be the same at each.
    if settings.training.encoder_blocks or not checkpoint.distils:
        return undistilled(spec)
    return spec


@contextmanager
def _repeatable(device: torch.device, settings: Config) -> Iterator[None]:
    """Keep training's seeding and threads from the caller, and have CUDA add up in one order."""
    cuda, threads = device.type == "cuda", torch.get_num_threads()
    if threads > allowed_cores():
        torch.set_num_threads(allowed_cores())
    switch = cuda and not torch.are_deterministic_algorithms_enabled()
    if switch:
        # Some encoders have a layer, such as VGG's pooling, with no repeatable gradient on CUDA.
        torch.use_deterministic_algorithms(True, warn_only=settings.training.encoder_blocks > 0)
    try:
        with (
            torch.random.fork_rng(devices=[device] if cuda else []),
            torch.enable_grad(),
            without_tf32(device),
        ):
            yield
    finally:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        if switch:
            torch.use_deterministic_algorithms(False)
