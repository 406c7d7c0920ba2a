"""The settings of a training run."""

from typing import Annotated, Self

import yaml
from pydantic import Field, model_validator

from capnet.encoders import EncoderConfig
from capnet.encoders.spec import Speed
from capnet.model import ModelConfig
from capnet.model.config import MAX_BEAM, DecodingOptions
from capnet.model.folder import TrainedModel
from capnet.storage.settings import Settings
from capnet.text.tokens import MAX_CAPTION_WORDS


class TextConfig(Settings):
    min_count: int = Field(default=4, ge=1)
    max_length: int = Field(default=30, ge=1, le=MAX_CAPTION_WORDS)
    letters_only: bool = False
    always_cut_unspaced: bool = True
    word_vectors: str | None = None


class DatasetConfig(Settings):
    path: str  # under --data
    weight: float = Field(default=1, gt=0, le=1000)  # passes over it in an epoch
    photos: bool = True  # false for a file of captions alone
    stand_ins: int = Field(default=0, ge=0)  # of its absent photos, how many to make up
    degraded_copies: int = Field(default=0, ge=0)  # of its training photos: grey, blurred or dark
    image_column: str | None = None
    caption_column: str | None = None
    labels: bool = False  # its dev photos only calibrate confidence; their captions are names

    @model_validator(mode="after")
    def _only_absent_photos_need_stand_ins(self) -> Self:
        if self.photos and self.stand_ins:
            raise ValueError("stand_ins is for captions alone; add photos: false")
        if self.degraded_copies and (self.labels or not self.photos):
            raise ValueError("degraded_copies needs photos to train on")
        return self


class TrainingConfig(Settings):
    language_epochs: int = Field(default=0, ge=0)  # first, on the captions without photos
    epochs: int = Field(default=8, ge=0)
    patience: int = Field(default=3, ge=1)
    batch_size: int = Field(default=24, ge=1)  # photos, each with all its captions
    learning_rate: float = Field(default=3e-3, gt=0)
    weight_decay: float = Field(default=0.05, ge=0)
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    name_swaps: float = Field(default=0.3, ge=0, le=1)  # open vocabulary: the share of photos
    gradient_clip: float = Field(default=1.0, gt=0)
    mixed_precision: bool = True  # on CUDA only
    encoder_blocks: int = Field(default=0, ge=0)  # how many of its last to train
    encoder_rate: float = Field(default=0.01, gt=0)  # their learning rate, as a share
    # The share of the training photos that is encoded at each speed other than `encoder.speed`.
    other_speeds: dict[Speed, Annotated[float, Field(gt=0, le=1)]] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _speeds_fit(self) -> Self:
        if sum(self.other_speeds.values()) > 1:
            raise ValueError("the shares in other_speeds add up to more than 1")
        if self.other_speeds and self.encoder_blocks:
            raise ValueError("other_speeds cannot be set with encoder_blocks")
        return self


class RewardConfig(Settings):
    epochs: int = Field(default=0, ge=0)
    learning_rate: float = Field(default=3e-4, gt=0)
    samples: int = Field(default=5, ge=2, le=100)  # captions drawn for each photo
    top_k: int = Field(default=10, ge=2, le=MAX_BEAM)
    likelihood: float = Field(default=0.03, ge=0)  # the weight of cross-entropy, to keep grammar


class FinetuneConfig(Settings):
    """Safeguards for going on from `init`. The `finetune` config turns them on."""

    rehearsal: float = Field(default=0, ge=0, le=100)  # how much, on made-up photos; 1 is usual
    min_dev_photos: int = Field(default=0, ge=0)  # fewer are not held out, and pick no epoch
    follow_style: bool = False  # take length, punctuation and capitals from the captions


class Config(Settings):
    init: str | None = None  # a model to start from: "shipped", a run folder or a hub id
    seed: int = Field(default=0, ge=0, lt=2**32)
    datasets: tuple[DatasetConfig, ...] = ()
    encoder: EncoderConfig = EncoderConfig()
    model: ModelConfig = ModelConfig()
    text: TextConfig = TextConfig()
    training: TrainingConfig = TrainingConfig()
    finetune: FinetuneConfig = FinetuneConfig()
    reward: RewardConfig = RewardConfig()
    decoding: DecodingOptions = DecodingOptions()

    @model_validator(mode="after")
    def _init_brings_its_own(self) -> Self:
        fixed = [f"encoder.{key}" for key in self.encoder.model_fields_set - {"speed"}]
        fixed += [f"model.{key}" for key in self.model.model_fields_set if "dropout" not in key]
        fixed += ["text.word_vectors"] if self.text.word_vectors else []
        if self.init and fixed:
            raise ValueError(f"{min(fixed)} cannot be set with init: that model brings its own")
        return self

    @model_validator(mode="after")
    def _everything_is_used(self) -> Self:
        if any(dataset.labels for dataset in self.datasets) and not (
            self.init or self.model.open_vocabulary
        ):
            raise ValueError("a dataset with labels: true needs model.open_vocabulary")
        if self.finetune.rehearsal and not self.init:
            raise ValueError("finetune.rehearsal needs init, the model whose captions it keeps")
        texts = [dataset for dataset in self.datasets if not dataset.photos]
        if not (self.training.epochs or (self.init and self.reward.epochs)):
            raise ValueError("training.epochs is 0, which is for reward training on an init model")
        if self.training.language_epochs and not texts:
            raise ValueError("training.language_epochs needs a dataset with photos: false")
        for dataset in texts:
            if not (dataset.stand_ins or self.training.language_epochs):
                raise ValueError(f"{dataset.path} needs stand_ins or training.language_epochs")
        return self


def full_config(settings: Config, model: TrainedModel) -> str:
    """Every setting as YAML that can be run again, so without those that `init` fixes."""
    values = settings.model_dump(mode="json") | {"decoding": model.decoding.model_dump(mode="json")}
    values["text"] |= model.vocabulary.tokenizer.model_dump(include=set(values["text"]))
    if settings.init:
        values["encoder"] = settings.encoder.model_dump(include={"speed"})
        values["model"] = model.config.model_dump(include={"dropout", "inner_dropout"})
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
