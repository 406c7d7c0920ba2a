"""A training run's settings: a YAML file, with `key=value` overrides, checked before any work."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import Field, field_validator, model_validator

from capnet.decoding import DecodingOptions
from capnet.encoders import ENCODERS
from capnet.errors import CapnetError, nearest
from capnet.model import ModelConfig
from capnet.settings import Key, Settings
from capnet.storage import read_text
from capnet.text import MAX_CAPTION_WORDS

_PACKAGE = Path(__file__).parents[1]


class EncoderConfig(Settings):
    name: str = "siglip"
    weights: str | None = None  # a hub id or a file; by default the publisher's

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in ENCODERS:
            raise ValueError(f"the encoders are {', '.join(ENCODERS)}")
        return name


class TextConfig(Settings):
    min_count: int = Field(4, ge=1)
    max_length: int = Field(30, ge=1, le=MAX_CAPTION_WORDS)
    letters_only: bool = False
    word_vectors: str | None = None


class TrainingConfig(Settings):
    epochs: int = Field(8, ge=1)
    patience: int = Field(3, ge=1)
    batch_size: int = Field(24, ge=1)  # photos, each with all its captions
    learning_rate: float = Field(3e-3, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    gradient_clip: float = Field(1.0, gt=0)
    mixed_precision: bool = True  # on CUDA only


class Config(Settings):
    init: str | None = None  # a model to start from: "shipped", a run folder or a hub id
    seed: int = Field(0, ge=0, lt=2**32)
    encoder: EncoderConfig = EncoderConfig()
    model: ModelConfig = ModelConfig()
    text: TextConfig = TextConfig()
    training: TrainingConfig = TrainingConfig()
    decoding: DecodingOptions = DecodingOptions()

    @model_validator(mode="after")
    def _init_brings_its_own(self) -> Self:
        fixed = [f"encoder.{key}" for key in self.encoder.model_fields_set]
        fixed += [f"model.{key}" for key in self.model.model_fields_set if "dropout" not in key]
        fixed += ["text.word_vectors"] if self.text.word_vectors else []
        if self.init and fixed:
            raise ValueError(f"{min(fixed)} cannot be set with init: that model brings its own")
        return self


def load_config(
    source: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None
) -> Config:
    """`source` is a YAML file, or the name of a config that comes with capnet."""
    path = _find(source)
    text = read_text(path)
    try:
        values = yaml.safe_load(text)
        places = _places(yaml.compose(text, yaml.SafeLoader), (), path)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or error
        raise CapnetError(f"{path}{line}: not valid YAML: {cause}") from error
    if not isinstance(values, dict):
        raise CapnetError(f"{path}: a config holds keys and values, such as `seed: 0`")
    values = {key: value for key, value in values.items() if value is not None}
    for name, value in (overrides or {}).items():
        key = tuple(name.split("."))
        values = _with(values, key, value)
        places |= {key[:n]: "--set" for n in range(1, len(key)) if key[:n] not in places}
        places[key] = "--set"

    def where(key: Key) -> str:
        known = (places[key[:n]] for n in range(len(key), 0, -1) if key[:n] in places)
        return f"{next(known, path)}: "

    return Config.checked(values, where)


def parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise CapnetError(f"--set {text}: write key=value, as in training.epochs=4")
    try:
        return key.strip(), yaml.safe_load(value)
    except (yaml.YAMLError, ValueError):
        return key.strip(), value


def _find(source: str | os.PathLike[str]) -> Path:
    path = Path(source)
    if path.is_file():
        return path
    # A wheel holds the configs inside the package, and a checkout beside it.
    folder = (
        _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
    )
    included = {file.stem: file for file in sorted(folder.glob("*.yaml"))}
    if path.stem in included and path.parent == Path():
        return included[path.stem]
    hint = f"; the nearest included one is {nearest(path.stem, included)}" if included else ""
    raise CapnetError(f"{path}: no such config{hint}")


def _places(node: yaml.Node | None, key: Key, path: Path) -> dict[Key, str]:
    """The file and line of every key. YAML itself would let a repeated key win in silence."""
    places: dict[Key, str] = {}
    for name, value in node.value if isinstance(node, yaml.MappingNode) and len(key) < 3 else ():
        inner = (*key, str(name.value))
        place = f"{path}, line {name.start_mark.line + 1}"
        if inner in places:
            raise CapnetError(f"{place}: {'.'.join(inner)} is set twice")
        places |= {inner: place, **_places(value, inner, path)}
    return places


def _with(values: Any, key: Key, value: Any) -> Any:
    if not key:
        return value
    values = values if isinstance(values, dict) else {}
    return {**values, key[0]: _with(values.get(key[0]), key[1:], value)}
