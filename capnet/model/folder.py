"""A trained model on disk: `config.json` and `model.safetensors`, with all that inference needs."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch

from capnet.errors import CapnetError
from capnet.model import CaptionModel, ModelConfig, build_model
from capnet.model.config import DecodingOptions
from capnet.model.kinds import KindClassifier
from capnet.model.open_vocabulary import CHANCE_INPUTS
from capnet.runtime.workers import on_one_core
from capnet.storage.downloads import hub_file, is_hub_id
from capnet.storage.encoder_spec import EncoderSpec
from capnet.storage.files import content_hash, read_bytes, stamp, unstamp, user_path
from capnet.storage.settings import Settings
from capnet.storage.tensors import read_tensors, write_tensors
from capnet.storage.writing import write_bytes
from capnet.text.names import NameList
from capnet.text.tokens import Tokenizer
from capnet.text.vocabulary import Vocabulary

FORMAT_VERSION = 4
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
SHIPPED = Path(__file__).parents[1] / "assets" / "model"

ModelSource = str | os.PathLike[str] | None


class _ConfigFile(Settings):
    encoder: EncoderSpec
    model: ModelConfig
    decoding: DecodingOptions
    tokenizer: Tokenizer = Tokenizer()  # version 1 has none
    vocabulary: tuple[str, ...]  # the learnt tokens
    names: tuple[str, ...] = ()  # of an open vocabulary, each as a line of names.tsv
    kinds: tuple[tuple[str, str], ...] = ()  # the labels of its classifier of pictures


@dataclass(frozen=True)
class TrainedModel:
    encoder: EncoderSpec
    config: ModelConfig
    decoding: DecodingOptions
    vocabulary: Vocabulary
    network: CaptionModel
    trained_on: frozenset[int]  # the `fingerprints` of its training photos
    tuned: Mapping[str, torch.Tensor] = field(default_factory=dict)  # encoder tensors of its own
    kinds: KindClassifier | None = None
    source: str | None = None  # what loads it again, in any folder and on any machine
    checksum: str = ""  # of its files' contents

    def text(self, words: Sequence[str]) -> str:
        return self.vocabulary.tokenizer.join(words)


def refuse_to_overwrite(folder: Path, *other_files: str) -> None:
    for name in (CONFIG_FILE, WEIGHTS_FILE, *other_files):
        if (folder / name).exists():
            raise CapnetError(f"{folder / name}: training would overwrite this. Change `out`")


def save_model(model: TrainedModel, folder: Path) -> None:
    weights = model.network.stored_tensors()
    tuned = {**model.tuned, **_take_encoder(weights)}
    config = _ConfigFile(
        encoder=model.encoder.model_copy(update={"tuned": _digest(tuned)}),
        model=model.config,
        decoding=model.decoding,
        tokenizer=model.vocabulary.tokenizer,
        vocabulary=model.vocabulary.learnt_tokens,
        names=tuple(model.vocabulary.names.lines()) if model.vocabulary.names else (),
        kinds=model.kinds.labels if model.kinds else (),
    )
    tensors = {
        **weights,
        **{f"encoder.{name}": tensor for name, tensor in tuned.items()},
        **(model.kinds.state_dict(prefix="kinds.") if model.kinds else {}),
        "trained_on": torch.tensor(sorted(model.trained_on), dtype=torch.int64),
    }
    notes = {"vocabulary_sha256": content_hash(config.vocabulary + config.names)}
    write_tensors(folder / WEIGHTS_FILE, "model", FORMAT_VERSION, tensors, notes)
    content = stamp("model", FORMAT_VERSION, config.model_dump(mode="json"))
    write_bytes(folder / CONFIG_FILE, content)


def load_model(source: ModelSource = None) -> TrainedModel:
    """The shipped model (None or "shipped"), a run folder, or a repository on the model hub."""
    return on_one_core(torch.device("cpu"), _read_model, *_files(source)).result()


def _read_model(source: str, config_path: Path, weights_path: Path) -> TrainedModel:
    content = unstamp("model", FORMAT_VERSION, read_bytes(config_path), config_path)
    config = _ConfigFile.checked(content, lambda key: f"{config_path}: ")
    tensors, notes = read_tensors(weights_path, "model", FORMAT_VERSION)
    if notes.get("vocabulary_sha256") != content_hash(config.vocabulary + config.names):
        raise CapnetError(f"{weights_path}: not trained with the vocabulary in {config_path}")
    names = NameList(config.names) if config.names else None
    vocabulary = Vocabulary(config.vocabulary[len(Vocabulary.MARKERS) :], config.tokenizer, names)
    tuned = _take_encoder(tensors)
    try:
        dim = len(tensors["image.mean"])
        kinds = KindClassifier(config.kinds, dim) if config.kinds else None
        if kinds:
            kinds.load_state_dict({key: tensors.pop(f"kinds.{key}") for key in kinds.state_dict()})
        with torch.random.fork_rng(devices=[]):  # building draws numbers; the caller's must stay
            network = build_model(config.model, vocabulary, dim)
        trained_on = frozenset(tensors.pop("trained_on").tolist())
        network.load_stored(migrated_weights(tensors, notes["version"]))
    except (KeyError, RuntimeError) as error:
        problem = f"not the network that {config_path} describes"
        raise CapnetError(f"{weights_path}: {problem}") from error
    # The cache's key follows the tensors, even if a kill left config.json an epoch behind.
    spec = config.encoder.model_copy(update={"tuned": _digest(tuned)})
    parts = spec, config.model, config.decoding, vocabulary, network.eval()
    checksum = content_hash([content, notes["checksum"]])
    return TrainedModel(*parts, trained_on, tuned, kinds, source, checksum)


def migrated_weights(tensors: dict[str, torch.Tensor], version: int) -> dict[str, torch.Tensor]:
    """A network's tensors, or its optimiser's, as today's version has them."""
    if version < 4:
        tensors = {re.sub(r"^lstm\.", "language.", name): t for name, t in tensors.items()}
    if version > 2 or "open_key.weight" not in tensors:
        return tensors
    added = {  # to an open vocabulary; as zeros they change nothing
        "chance_weights": torch.zeros(3, CHANCE_INPUTS),
        "uncounted_key": torch.zeros_like(tensors["open_key.weight"][0]),
        "own_shift": torch.zeros_like(tensors["from_image.bias"]),
    }
    return added | tensors


def _take_encoder(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    names = [name for name in tensors if name.startswith("encoder.")]
    return {name.removeprefix("encoder.").replace("-", "."): tensors.pop(name) for name in names}


def _digest(tensors: Mapping[str, torch.Tensor]) -> str | None:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].detach().cpu().numpy().tobytes())
    return digest.hexdigest() if tensors else None


def _files(source: ModelSource) -> tuple[str, Path, Path]:
    """What `source` is called in any working folder, and its two files."""
    folder = SHIPPED if source is None or source == "shipped" else user_path(source)
    if folder.name in (CONFIG_FILE, WEIGHTS_FILE):
        folder = folder.parent
    if (folder / CONFIG_FILE).is_file():
        name = "shipped" if folder == SHIPPED else os.path.abspath(folder)
        return name, folder / CONFIG_FILE, folder / WEIGHTS_FILE
    # `runs/typo` beside an existing `runs/` is a mistyped folder, not a repository.
    if isinstance(source, str) and is_hub_id(source) and not folder.parent.is_dir():
        try:
            return source, hub_file(source, CONFIG_FILE), hub_file(source, WEIGHTS_FILE)
        except CapnetError as error:
            raise CapnetError(f"{source}: no such folder, and as a hub id: {error}") from error
    cause = f"it has no {CONFIG_FILE}" if folder.is_dir() else "no such folder"
    raise CapnetError(f"{folder}: not a model: {cause}")
