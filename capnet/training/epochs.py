"""The loop over epochs: train, validate, save, and stop when dev CIDEr stops rising."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from contextlib import closing, nullcontext
from pathlib import Path

from capnet.model_folder import TrainedModel, save_model
from capnet.training.board import Board
from capnet.training.checkpoint import CHECKPOINT_FILE, Checkpoint
from capnet.training.config import Config
from capnet.training.data import Split
from capnet.training.trainer import Trainer
from capnet.training.validation import FIGURES, rank, validate

log = logging.getLogger(__name__)


def fit(
    model: TrainedModel,
    trainer: Trainer,
    dev: Split,
    settings: Config,
    checkpoint: Checkpoint,
    folder: Path,
) -> None:
    history, network, team = checkpoint.history, model.network, trainer.team
    if history:
        log.info("resuming after epoch %d", len(history))
        if team.leads:
            network.load_state_dict(checkpoint.best_weights)
            save_model(model, folder)  # a kill may have come between the checkpoint and the model
        network.load_state_dict(checkpoint.weights)
        trainer.restore(checkpoint.optimiser, checkpoint.scaler)

    board = Board(folder / "tensorboard", dev.examples, len(history) + 1) if team.leads else None
    with closing(board) if board else nullcontext():
        for epoch in range(len(history) + 1, settings.training.epochs + 1):
            if history and epoch - best_epoch(checkpoint) > settings.training.patience:
                log.info(
                    "stopping early: no better dev CIDEr since epoch %d", best_epoch(checkpoint)
                )
                break
            figures = trainer.run_epoch(epoch, settings.seed)
            found, captions = validate(model, dev) if board else (dict.fromkeys(FIGURES, 0.0), [])
            shared = team.leaders([found[name] for name in FIGURES])
            history.append(figures | dict(zip(FIGURES, shared, strict=True)))
            if board:
                board.add(epoch, history[-1], captions)
                _save(model, trainer, checkpoint, folder)
    team.total([0])  # no process returns before the model is on disk


def _save(model: TrainedModel, trainer: Trainer, checkpoint: Checkpoint, folder: Path) -> None:
    epoch = len(checkpoint.history)
    improved = best_epoch(checkpoint) == epoch
    checkpoint.weights = {name: t.clone() for name, t in model.network.state_dict().items()}
    checkpoint.best_weights = checkpoint.weights if improved else checkpoint.best_weights
    checkpoint.optimiser, checkpoint.scaler = trainer.state()
    checkpoint.save(folder / CHECKPOINT_FILE)
    if improved:
        save_model(model, folder)
    log.info("epoch %d: %s%s", epoch, _summary(checkpoint.history[-1]), " (best)" * improved)


def best_epoch(checkpoint: Checkpoint) -> int:
    ranks = [rank(figures) for figures in checkpoint.history]
    return ranks.index(max(ranks)) + 1


def _summary(figures: Mapping[str, float]) -> str:
    return (
        f"loss {figures['train/loss']:.3f}; dev CIDEr {figures['dev/cider']:.1f}, "
        f"BLEU-4 {figures['dev/bleu4']:.1f}, loss {figures['dev/loss']:.3f} "
        f"({figures['dev/loss_shuffled_images']:.3f} with images shuffled), "
        f"{figures['dev/distinct_captions']:.0%} distinct"
    )
