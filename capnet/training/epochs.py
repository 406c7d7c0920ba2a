"""The loop over stages and epochs: train, validate, save, and move on when dev CIDEr stalls."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from capnet.model.folder import TrainedModel, save_model
from capnet.runtime.processes import ProcessGroup
from capnet.storage.writing import write_bytes
from capnet.training.board import Board
from capnet.training.calibration import fit_rank
from capnet.training.chances import fit_chances
from capnet.training.checkpoint import CHECKPOINT_FILE, HISTORY_FILE, Checkpoint
from capnet.training.config import Config, full_config
from capnet.training.data import Sources
from capnet.training.stages import Stage, StageKind, batch_factor
from capnet.training.trainer import Trainer
from capnet.training.validation import DevSplit, figure_names, rank, validate

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Epochs:
    model: TrainedModel
    sources: Sources
    dev: Sequence[DevSplit]
    labelled: Sequence[DevSplit]
    settings: Config
    checkpoint: Checkpoint
    folder: Path
    processes: ProcessGroup

    @property
    def picks_epoch(self) -> bool:
        """By dev CIDEr. If not, the last is kept."""
        return self.sources.can_pick_epoch(self.settings.finetune.min_dev_photos)

    @property
    def has_dev(self) -> bool:
        """If not, `dev` holds training photos."""
        return self.sources.can_pick_epoch(0)

    @property
    def parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.model.network.parameters())

    @property
    def best(self) -> int:
        """The epoch whose model is kept, from 1."""
        history = self.checkpoint.history
        if not self.picks_epoch:
            return len(history)
        # A model that has seen no photo is the best only until one has.
        ranks = [(f["train/stage"] != StageKind.LANGUAGE, *rank(f)) for f in history]
        return ranks.index(max(ranks)) + 1

    def run(self, stages: Sequence[Stage]) -> None:
        history, network = self.checkpoint.history, self.model.network
        log.info(
            f"training {self.parameters:,} parameters on {self.processes.device}: "
            f"{len(self.sources.training_photos)} photos "
            f"({sum(len(source.dev) for source in self.sources.photos)} more for dev), "
            f"{len(self.model.vocabulary.learnt_words)} words; "
            f"{sum(part.data.cut for part, _ in stages[-1].parts)} caption(s) cut to "
            f"{self.settings.text.max_length} words"
        )
        for split in self.labelled:
            split.move_to(self.processes.device)
        # Each epoch's calibration is drawn towards the one that the run began with.
        fitted = "chance_weights", "confidence.rank"
        first = {name: buffer.clone() for name, buffer in network.named_buffers() if name in fitted}
        if history:
            log.info("resuming after epoch %d", len(history))
            if self.processes.is_main:  # a kill may have come between the checkpoint and the model
                network.load_state_dict(self.checkpoint.best_weights)
                save_model(self.model, self.folder)
                self._write_history()
            network.load_state_dict(self.checkpoint.weights)
        self._set_batch_factor(stages)
        board = None
        if self.processes.is_main:
            examples = [example for split in self.dev for example in split.examples]
            config = full_config(self.settings, self.model)
            board = Board(self.folder / "tensorboard", examples, len(history) + 1, config)
            if not (self.folder / "config.yaml").exists():  # it may be the very file that was run
                write_bytes(self.folder / "config.yaml", config.encode())
        with closing(board) if board else nullcontext():
            for stage in stages:
                if not history or history[-1]["train/stage"] <= stage.kind:
                    self._run_stage(stage, board, first)
        self.processes.barrier()  # no process returns before the model is on disk

    def _set_batch_factor(self, stages: Sequence[Stage]) -> None:
        """A resumed run keeps its own, on any device."""
        if not self.checkpoint.history:
            factor = batch_factor(self.settings, stages, self.processes.device)
            self.checkpoint.batch_factor = factor
        if (factor := self.checkpoint.batch_factor) > 1:
            size = factor * self.settings.training.batch_size
            log.info("batches of %d photos, at %.2g times the learning rate", size, factor**0.5)

    def _run_stage(self, stage: Stage, board: Board | None, first: Mapping[str, Tensor]) -> None:
        checkpoint, history = self.checkpoint, self.checkpoint.history
        before = sum(figures["train/stage"] < stage.kind for figures in history)
        names = figure_names(self.dev)
        trainer = Trainer(
            self.model.network,
            stage,
            self.settings.training,
            self.processes,
            checkpoint.batch_factor,
        )
        if len(history) > before:
            trainer.restore(checkpoint.optimiser, checkpoint.scaler)
        elif history and stage.kind == StageKind.REWARD:
            self.model.network.load_state_dict(checkpoint.best_weights)
        while len(history) - before < stage.epochs:
            best = max(before, self.best) if history else 0
            if len(history) - best >= self.settings.training.patience:
                log.info("stopping early: no better dev CIDEr since epoch %d", best)
                return
            figures = trainer.run_epoch(len(history) - before + 1, self.settings.seed)
            dev_figures = [0.0] * len(names)
            if board:  # only the main process has one
                if self.picks_epoch:
                    fit_chances(self.model.network, first, self.dev, self.labelled)
                dev = validate(self.model, self.dev, self.labelled)
                if self.picks_epoch:
                    fit_rank(
                        self.model.network, first["confidence.rank"], dev.predictors, dev.outcomes
                    )
                dev_figures = [dev.figures[name] for name in names]
                shown = figures | dict(zip(names, dev_figures, strict=True))
                board.add(len(history) + 1, shown, dev.captions)
                board.add_steps(stage.kind.name.lower(), trainer.step_losses)
            shared = self.processes.broadcast(dev_figures)
            history.append(figures | dict(zip(names, shared, strict=True)))
            self._save(trainer)

    def _save(self, trainer: Trainer) -> None:
        checkpoint, epoch = self.checkpoint, len(self.checkpoint.history)
        improved = self.best == epoch
        checkpoint.weights = {name: t.clone() for name, t in trainer.network.state_dict().items()}
        checkpoint.best_weights = checkpoint.weights if improved else checkpoint.best_weights
        checkpoint.optimiser, checkpoint.scaler = trainer.state()
        if self.processes.is_main:
            checkpoint.save(self.folder / CHECKPOINT_FILE)
            if improved:
                save_model(self.model, self.folder)
            self._write_history()
        mark = " (best)" if improved and self.picks_epoch else ""
        log.info("epoch %d: %s%s", epoch, _summary(checkpoint.history[-1], self.has_dev), mark)

    def _write_history(self) -> None:
        import pandas

        table = pandas.DataFrame(self.checkpoint.history).rename(lambda row: row + 1)
        text = table.to_csv(index_label="epoch", lineterminator="\n", float_format="%.6g")
        write_bytes(self.folder / HISTORY_FILE, text.encode())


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
