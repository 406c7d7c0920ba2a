"""A model's architecture and sizes, and the defaults of its search."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from capnet.storage.settings import Settings
from capnet.text.tokens import MAX_CAPTION_WORDS

Width = Annotated[int, Field(ge=1, le=16384)]
Rate = Annotated[float, Field(ge=0, lt=1)]

MAX_BEAM = 1000
_BEAM_FOR_VOTES = 32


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


class DecodingOptions(Settings):
    beam: int = Field(default=3, ge=1)  # 1 is greedy
    n_best: int = Field(default=1, ge=1)
    min_length: int = Field(default=0, ge=0)
    max_length: int = Field(default=20, ge=1, le=MAX_CAPTION_WORDS)
    length_penalty: float = Field(default=0.7, ge=0, le=5)  # rank by logprob / length ** this
    no_repeat_ngram: int = Field(default=0, ge=0)  # no run of this many words twice; 0 allows any
    min_logprob: float | None = Field(default=None, le=0)  # a hypothesis halts below this
    consensus: bool = False  # rank the beam's captions by their agreement with each other
    votes: int = Field(default=0, ge=0, le=MAX_BEAM)  # or with this many drawn captions
    diversity: float = Field(default=0, ge=0)  # the cost of a word that a better hypothesis took
    sample: bool = False  # draw each word, instead of searching
    temperature: float = Field(default=1, ge=0.01)
    top_k: int = Field(default=20, ge=1, le=MAX_BEAM)  # the words that a draw chooses from
    seed: int = Field(default=0, ge=0)

    @property
    def kept(self) -> int:
        """How many finished hypotheses the search is after."""
        return self.beam if self.consensus else self.n_best

    @field_validator("beam")
    @classmethod
    def _within_limit(cls, beam: int) -> int:
        if beam > MAX_BEAM:
            raise ValueError(f"the limit on beam width is {MAX_BEAM:,}")
        return beam

    @model_validator(mode="after")
    def _beam_holds_list(self) -> Self:
        if self.n_best > self.beam:
            raise ValueError(f"`n_best` ({self.n_best}) cannot be more than `beam` ({self.beam})")
        if self.min_length > self.max_length:
            raise ValueError(f"`min_length` cannot be more than `max_length` ({self.max_length})")
        if self.votes and not self.consensus:
            raise ValueError(
                "`votes` needs `consensus`, and cannot go with `sample` or `diversity`"
            )
        if self.sample and self.diversity:
            raise ValueError("`sample` and `diversity` are two ways to vary captions; choose one")
        return self

    def changed(self, **values: Any) -> Self:
        """These options with every value that is not None. A list or votes widen the beam."""
        given = {name: value for name, value in values.items() if value is not None}
        widths = [self.beam, _BEAM_FOR_VOTES if given.get("votes") else 1, given.get("n_best")]
        given.setdefault("beam", max(width for width in widths if isinstance(width, int)))
        if isinstance(given.get("min_length"), int):
            room = min(MAX_CAPTION_WORDS, given["min_length"] + 10)
            given.setdefault("max_length", max(self.max_length, room))
        if given.get("sample") or given.get("diversity"):  # agreement would undo the variety
            given = {"consensus": False, "sample": False, "diversity": 0} | given
        if given.get("votes"):
            given.setdefault("consensus", True)
        if given.get("consensus") is False:
            given.setdefault("votes", 0)
        return self.checked(self.model_dump() | given)
