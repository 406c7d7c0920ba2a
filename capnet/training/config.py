"""The settings of a training run."""

from __future__ import annotations

from typing import Self

from pydantic import Field, model_validator

from capnet.decoding import DecodingOptions
from capnet.encoders import EncoderConfig
from capnet.model import ModelConfig
from capnet.settings import Settings
from capnet.text import MAX_CAPTION_WORDS


class TextConfig(Settings):
    min_count: int = Field(default=4, ge=1)
    max_length: int = Field(default=30, ge=1, le=MAX_CAPTION_WORDS)
    letters_only: bool = False
    word_vectors: str | None = None


class TrainingConfig(Settings):
    epochs: int = Field(default=8, ge=1)
    patience: int = Field(default=3, ge=1)
    batch_size: int = Field(default=24, ge=1)  # photos, each with all its captions
    learning_rate: float = Field(default=3e-3, gt=0)
    weight_decay: float = Field(default=0.05, ge=0)
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    gradient_clip: float = Field(default=1.0, gt=0)
    mixed_precision: bool = True  # on CUDA only


class Config(Settings):
    init: str | None = None  # a model to start from: "shipped", a run folder or a hub id
    seed: int = Field(default=0, ge=0, lt=2**32)
    encoder: EncoderConfig = EncoderConfig()
    model: ModelConfig = ModelConfig()
    text: TextConfig = TextConfig()
    training: TrainingConfig = TrainingConfig()
    decoding: DecodingOptions = DecodingOptions()

    @model_validator(mode="after")
    def _init_brings_its_own(self) -> Self:
        fixed = [f"encoder.{key}" for key in self.encoder.model_fields_set - {"speed"}]
        fixed += [f"model.{key}" for key in self.model.model_fields_set if "dropout" not in key]
        fixed += ["text.word_vectors"] if self.text.word_vectors else []
        if self.init and fixed:
            raise ValueError(f"{min(fixed)} cannot be set with init: that model brings its own")
        return self
