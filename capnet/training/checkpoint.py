"""The state of a run at the end of an epoch, and going on from it if nothing has changed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from torch import Tensor

from capnet.errors import CapnetError
from capnet.model.folder import migrated_weights, refuse_to_overwrite
from capnet.storage.configs import load_config
from capnet.storage.tensors import read_tensors, write_tensors
from capnet.training.config import Config, FinetuneConfig

FORMAT_VERSION = 4
CHECKPOINT_FILE = "checkpoint.safetensors"
HISTORY_FILE = "history.csv"

_GROUPS = ("weights", "best_weights", "optimiser")  # tensors; the other fields are stored as notes
# What the `finetune` config held in version 1, where that differs.
_FIRST_FINETUNE = {"finetune": {}, "training.epochs": 12, "decoding.max_length": 30}


@dataclass
class Checkpoint:
    """The position is the length of `history`. With the config, it fixes the point in the
    schedule and the random state, which is seeded anew for each epoch."""

    config: dict[str, Any]  # by dotted key
    data: str = ""  # a digest of the photos, captions, encoder and vocabulary
    history: list[dict[str, float]] = field(default_factory=list)
    scaler: dict[str, Any] = field(default_factory=dict)
    batch_factor: int = 1  # for the device that the run began on
    distils: bool = True  # whether its speeds are the distilled towers
    cuts_unspaced: bool = True  # whether scripts without spaces are always cut into letters
    own_base: bool = False  # whether its `init` model is gone, so it goes on from its own
    finetune_defaults: dict[str, Any] = field(default_factory=dict)  # in place of today's
    weights: dict[str, Tensor] = field(default_factory=dict)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    optimiser: dict[str, Tensor] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        tensors = {f"{g}/{name}": t for g in _GROUPS for name, t in getattr(self, g).items()}
        notes = {name: value for name, value in vars(self).items() if name not in _GROUPS}
        write_tensors(path, "checkpoint", FORMAT_VERSION, tensors, notes)

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, notes = read_tensors(path, "checkpoint", FORMAT_VERSION)
        groups: dict[str, dict[str, Tensor]] = {group: {} for group in _GROUPS}
        for label, tensor in tensors.items():
            group, name = label.split("/")
            groups[group][name] = tensor
        stored = {f.name: notes[f.name] for f in fields(cls) if f.name in notes}
        stored |= {name: migrated_weights(own, notes["version"]) for name, own in groups.items()}
        checkpoint = cls(**stored)
        return checkpoint._with_earlier_settings() if notes["version"] < 3 else checkpoint

    def _with_earlier_settings(self) -> Self:
        """A run that began in version 1 has that version's config, even if it went on in 2."""
        keys = self.config.keys()
        return replace(
            self,
            distils="training.other_speeds" in keys,
            cuts_unspaced="text.always_cut_unspaced" in keys,
            own_base=self.config.get("init") == "shipped",  # that model has been replaced since
            finetune_defaults={} if "finetune.rehearsal" in keys else _FIRST_FINETUNE,
        )

    def require_config(self, config: dict[str, Any], path: Path) -> None:
        for key, before in self.config.items():
            if not _is_unchanged(before, config.get(key)):
                raise CapnetError(
                    f"{path}: this run began with {key}={before}, not {config.get(key)}. Resume "
                    f"it unchanged, or go on from its model with the finetune config and "
                    f'`overrides={{"init": "{path.parent}"}}`'
                )


def _is_unchanged(before: Any, now: Any) -> bool:
    """Only stored keys are compared: a setting added since then is at its default."""
    if isinstance(before, dict) and isinstance(now, dict):
        return all(_is_unchanged(value, now.get(key)) for key, value in before.items())
    if isinstance(before, list) and isinstance(now, list):
        return len(before) == len(now) and all(map(_is_unchanged, before, now))
    return bool(before == now)


def open_checkpoint(
    folder: Path,
    resume: bool,
    settings: Config,
    config: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None,
) -> tuple[Checkpoint, Config]:
    """`settings` are `config` with `overrides`. A run goes on with the settings that it had."""
    path = folder / CHECKPOINT_FILE
    if not path.exists():
        refuse_to_overwrite(folder, HISTORY_FILE)
        return Checkpoint(config=_by_dotted_key(settings)), settings
    if not resume:
        raise CapnetError(f"{folder}: a run is already there. Add `resume=True`, or change `out`")
    checkpoint = Checkpoint.load(path)
    if checkpoint.finetune_defaults and settings.finetune != FinetuneConfig():
        settings = load_config(
            Config, config, {**checkpoint.finetune_defaults, **(overrides or {})}
        )
    checkpoint.require_config(_by_dotted_key(settings), path)
    return checkpoint, settings


def _by_dotted_key(settings: Config) -> dict[str, Any]:
    dumped = settings.model_dump(mode="json")
    flat = {key: value for key, value in dumped.items() if not isinstance(value, dict)}
    sections = {name: keys for name, keys in dumped.items() if name not in flat}
    return flat | {f"{name}.{k}": v for name, keys in sections.items() for k, v in keys.items()}
