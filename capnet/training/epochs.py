"""The loop over stages and epochs: train, validate, save, and move on when dev CIDEr stalls."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass

import pandas
from torch import Tensor

from capnet.model.folder import TrainedModel, save_model
from capnet.storage.writing import write_bytes
from capnet.training.board import Board
from capnet.training.calibration import fit_chances, fit_rank
from capnet.training.checkpoint import CHECKPOINT_FILE, HISTORY_FILE
from capnet.training.config import full_config
from capnet.training.context import Run
from capnet.training.stages import Stage, StageKind, batch_factor
from capnet.training.trainer import Trainer
from capnet.training.validation import DevSplit, Validation, figure_names, rank, validate

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Epochs:
    run: Run
    model: TrainedModel
    dev: Sequence[DevSplit]
    labelled: Sequence[DevSplit]

    @property
    def picks_epoch(self) -> bool:
        """By dev CIDEr. If not, the last is kept."""
        fewest = self.run.settings.finetune.min_dev_photos
        return self.run.sources.has_dev and self.run.sources.dev_count >= fewest

    @property
    def parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.model.network.parameters())

    @property
    def best(self) -> int:
        """The epoch whose model is kept, from 1."""
        history = self.run.checkpoint.history
        if not self.picks_epoch:
            return len(history)
        # A model that has seen no photo is the best only until one has.
        ranks = [(f["train/stage"] != StageKind.LANGUAGE, *rank(f)) for f in history]
        return ranks.index(max(ranks)) + 1

    def train(self, stages: Sequence[Stage]) -> None:
        history, network = self.run.checkpoint.history, self.model.network
        log.info(
            f"training {self.parameters:,} parameters on {self.run.processes.device}: "
            f"{len(self.run.sources.training_photos)} photos "
            f"({self.run.sources.dev_count} more for dev), "
            f"{len(self.model.vocabulary.learnt_words)} words; "
            f"{sum(part.data.cut for part, _ in stages[-1].parts)} caption(s) cut to "
            f"{self.run.settings.text.max_length} words"
        )
        for split in self.labelled:
            split.move_to(self.run.processes.device)
        # Each epoch's calibration is drawn towards the one that the run began with.
        fitted = "chance_weights", "confidence.rank"
        first = {name: buffer.clone() for name, buffer in network.named_buffers() if name in fitted}
        if history:
            self._resume()
        self._set_batch_factor(stages)
        board = self._open_board() if self.run.processes.is_main else None
        with closing(board) if board else nullcontext():
            for stage in stages:
                if not history or history[-1]["train/stage"] <= stage.kind:
                    self._run_stage(stage, board, first)
        self.run.processes.barrier()  # no process returns before the model is on disk

    def _resume(self) -> None:
        log.info("resuming after epoch %d", len(self.run.checkpoint.history))
        if self.run.processes.is_main:  # a kill may have come between the checkpoint and the model
            self.model.network.load_state_dict(self.run.checkpoint.best_weights)
            save_model(self.model, self.run.folder)
            self._write_history()
        self.model.network.load_state_dict(self.run.checkpoint.weights)

    def _open_board(self) -> Board:
        """The settings go to TensorBoard, and to `config.yaml`."""
        examples = [example for split in self.dev for example in split.examples]
        config = full_config(self.run.settings, self.model)
        first_epoch = len(self.run.checkpoint.history) + 1
        board = Board(self.run.folder / "tensorboard", examples, first_epoch, config)
        if not (self.run.folder / "config.yaml").exists():  # it may be the very file that was run
            write_bytes(self.run.folder / "config.yaml", config.encode())
        return board

    def _set_batch_factor(self, stages: Sequence[Stage]) -> None:
        """A resumed run keeps its own, on any device."""
        if not self.run.checkpoint.history:
            factor = batch_factor(self.run.settings, stages, self.run.processes.device)
            self.run.checkpoint.batch_factor = factor
        if (factor := self.run.checkpoint.batch_factor) > 1:
            size = factor * self.run.settings.training.batch_size
            log.info("batches of %d photos, at %.2g times the learning rate", size, factor**0.5)

    def _run_stage(self, stage: Stage, board: Board | None, first: Mapping[str, Tensor]) -> None:
        run, checkpoint, history = self.run, self.run.checkpoint, self.run.checkpoint.history
        before = sum(figures["train/stage"] < stage.kind for figures in history)
        names = figure_names(self.dev)
        trainer = Trainer(
            self.model.network, stage, run.settings.training, run.processes, checkpoint.batch_factor
        )
        if len(history) > before:
            trainer.restore(checkpoint.optimiser, checkpoint.scaler)
        elif history and stage.kind == StageKind.REWARD:
            self.model.network.load_state_dict(checkpoint.best_weights)
        while len(history) - before < stage.epochs:
            best = max(before, self.best) if history else 0
            if len(history) - best >= run.settings.training.patience:
                log.info("stopping early: no better dev CIDEr since epoch %d", best)
                return
            figures = trainer.run_epoch(len(history) - before + 1, run.settings.seed)
            dev = self._calibrate_and_validate(first) if run.processes.is_main else None
            measured = [dev.figures[name] if dev else 0 for name in names]
            shared = run.processes.broadcast(measured)
            history.append(figures | dict(zip(names, shared, strict=True)))
            if board and dev:
                board.add(len(history), history[-1], dev.captions)
                board.add_steps(stage.kind.name.lower(), trainer.step_losses)
            self._save(trainer)

    def _calibrate_and_validate(self, first: Mapping[str, Tensor]) -> Validation:
        """Dev photos that are too few to pick an epoch are too few to calibrate on."""
        network = self.model.network
        if self.picks_epoch:
            fit_chances(network, first, self.dev, self.labelled)
        dev = validate(self.model, self.dev, self.labelled)
        if self.picks_epoch:
            fit_rank(network, first["confidence.rank"], dev.predictors, dev.outcomes)
        return dev

    def _save(self, trainer: Trainer) -> None:
        checkpoint, epoch = self.run.checkpoint, len(self.run.checkpoint.history)
        improved = self.best == epoch
        checkpoint.weights = {name: t.clone() for name, t in trainer.network.state_dict().items()}
        checkpoint.best_weights = checkpoint.weights if improved else checkpoint.best_weights
        checkpoint.optimiser, checkpoint.scaler = trainer.state()
        if self.run.processes.is_main:
            checkpoint.save(self.run.folder / CHECKPOINT_FILE)
            if improved:
                save_model(self.model, self.run.folder)
            self._write_history()
        mark = " (best)" if improved and self.picks_epoch else ""
        summary = _summary(checkpoint.history[-1], self.run.sources.has_dev)
        log.info("epoch %d: %s%s", epoch, summary, mark)

    def _write_history(self) -> None:
        table = pandas.DataFrame(self.run.checkpoint.history).rename(lambda row: row + 1)
        text = table.to_csv(index_label="epoch", lineterminator="\n", float_format="%.6g")
        write_bytes(self.run.folder / HISTORY_FILE, text.encode())


def _summary(figures: Mapping[str, float], has_dev: bool) -> str:
    loss = figures["train/loss"]
    is_reward = figures["train/stage"] == StageKind.REWARD
    objective = f"reward {-100 * loss:.1f}" if is_reward else f"loss {loss:.3f}"
    dangling = figures.get("dev/dangling_endings")
    photos = "dev" if has_dev else "on training photos,"
    return (
        f"{objective}; {photos} CIDEr {figures['dev/cider']:.1f}, "
        f"BLEU-4 {figures['dev/bleu4']:.1f}, loss {figures['dev/loss']:.3f} "
        f"({figures['dev/loss_shuffled_images']:.3f} with images shuffled), "
        f"{figures['dev/distinct_captions']:.0%} distinct"
        + ("" if dangling is None else f", {dangling:.1%} dangling")
    )
