"""Starting a run in a folder, or going on with the one that is there if nothing has changed."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from capnet.errors import CapnetError
from capnet.model.folder import refuse_to_overwrite
from capnet.runtime.processes import ProcessGroup
from capnet.storage.configs import load_config
from capnet.storage.encoder_spec import EncoderSpec
from capnet.storage.files import content_hash
from capnet.text.vocabulary import Vocabulary
from capnet.training.checkpoint import CHECKPOINT_FILE, Checkpoint
from capnet.training.config import Config, FinetuneConfig
from capnet.training.data import Sources


def open_run(
    folder: Path,
    resume: bool,
    settings: Config,
    config: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None,
) -> tuple[Checkpoint, Config]:
    """`settings` are `config` with `overrides`. A run goes on with the settings that it had."""
    path = folder / CHECKPOINT_FILE
    if not path.exists():
        refuse_to_overwrite(folder)
        return Checkpoint(config=_by_dotted_key(settings), data=""), settings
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


def tie_to_data(checkpoint: Checkpoint, digest: str, folder: Path, processes: ProcessGroup) -> None:
    if checkpoint.history and checkpoint.data != digest:
        raise CapnetError(
            f"{folder}: the photos, captions or encoder differ from those that this run began with"
        )
    if not processes.all_equal(int(digest[:12], 16) + len(checkpoint.history)):
        raise CapnetError(
            f"{folder}: the processes do not all see the same photos, captions and checkpoint. "
            "Every machine needs the same `data`, and to resume the same `out`"
        )
    checkpoint.data = digest


def data_digest(spec: EncoderSpec, vocabulary: Vocabulary, sources: Sources) -> str:
    splits = [split for source in sources.photos for split in (source.train, source.dev)]
    photos = [[(digest, example.captions) for example, digest in split] for split in splits]
    texts = [source.groups for source in sources.texts]
    return content_hash([spec.identity(), vocabulary.tokens, photos, texts])
