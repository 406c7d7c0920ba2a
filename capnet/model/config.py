"""A model's architecture and sizes."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from capnet.storage.settings import Settings

Width = Annotated[int, Field(ge=1, le=16384)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class ModelConfig(Settings):
    architecture: Literal["merge", "gated", "inject"] = "merge"
    language: Literal["lstm", "gru", "transformer"] = "lstm"
    layers: int = Field(default=1, ge=1, le=48)  # of the language encoder
    embedding: Width = 256
    hidden: Width = 256
    image: Width = 256
    feed_forward: tuple[Width, ...] = (256,)
    dropout: Rate = 0.4  # before the softmax layer
    inner_dropout: Rate = 0.2  # on embeddings, the language encoder's outputs and the image vector
    tied: bool = True  # gated only: the softmax layer's weights are the embedding's
    attention_heads: int = Field(default=0, ge=0)  # gated only
    word_hints: bool = False  # gated only: how near each word is to the photo, by the text tower
    open_vocabulary: bool = False  # needs word_hints; see docs/open-vocabulary.md
    presence_units: int = Field(default=0, ge=0, le=16384)  # hidden ones; with 0 it is linear

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.open_vocabulary and not self.word_hints:
            raise ValueError("open_vocabulary needs word_hints and the gated architecture")
        if self.architecture != "gated":
            if self.attention_heads or self.word_hints:
                name = "word_hints" if self.word_hints else "attention_heads"
                raise ValueError(f"{name} needs the gated architecture")
        elif len(self.feed_forward) != 1 or self.embedding != self.hidden:
            raise ValueError("gated needs one feed_forward width, and embedding equal to hidden")
        elif self.attention_heads and self.hidden % self.attention_heads:
            raise ValueError("attention_heads must divide hidden")
        return self
