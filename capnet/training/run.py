"""A training run from its config to its model folder."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from capnet.datasets.columns import Columns
from capnet.datasets.dataset import check_limit
from capnet.runtime.devices import exclusive, pick_device, without_tf32
from capnet.runtime.processes import join_process_group
from capnet.runtime.workers import allowed_cores
from capnet.storage.configs import load_config
from capnet.storage.files import user_path
from capnet.training.checkpoint import open_checkpoint
from capnet.training.config import Config
from capnet.training.context import Run
from capnet.training.data import Paths, encode_sources, make_splits, open_sources
from capnet.training.epochs import Epochs
from capnet.training.report import write_report
from capnet.training.stages import plan
from capnet.training.start import first_model
from capnet.training.words import learn_words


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
    settings, folder = load_config(Config, config, overrides), user_path(out)
    # Older builds of torch ask for it, and cuBLAS reads it only once, before its first product.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    with join_process_group(pick_device(device)) as processes:
        checkpoint, settings = open_checkpoint(folder, resume, settings, config, overrides)
        sources = open_sources(data, settings, Columns(image_column, caption_column), limit)
        return _train(Run(settings, sources, checkpoint, folder, processes, no_cache))


def _train(run: Run) -> TrainingResult:
    encode_sources(run.sources, run.speeds, run.processes)
    vocabulary, run.settings = learn_words(run)
    run.tie_checkpoint_to_data(vocabulary)
    splits = make_splits(run.sources, run.speeds, vocabulary, run.settings.text)
    with exclusive(run.processes.device), _repeatable(run.processes.device, run.settings):
        model = first_model(run, vocabulary, splits.train)
        run.encoder.unload()
        stages, dev = plan(run, model, splits)
        epochs = Epochs(run, model, dev, splits.labelled)
        epochs.train(stages)
    return TrainingResult(
        folder=run.folder,
        best_epoch=epochs.best,
        history=run.checkpoint.history,
        parameters=epochs.parameters,
        skipped=run.sources.skipped,
        report=write_report(epochs) if run.processes.is_main else "",
    )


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
