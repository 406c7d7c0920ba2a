"""The step that every architecture offers to training and decoding."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from capnet.model.config import ModelConfig
from capnet.model.language import LANGUAGE_ENCODERS, State
from capnet.model.parts import ConfidenceWeights, ImageProjection
from capnet.runtime.devices import full_precision


@dataclass(frozen=True)
class ImageContext:
    """What a model works out from the photos alone. Each tensor has a row for each photo."""

    vector: Tensor
    hints: Tensor | None = None  # [photos, vocabulary]
    query: Tensor | None = None  # the image's share of every attention query
    keys: Tensor | None = None  # [photos, heads, cells, n]
    values: Tensor | None = None
    # The rest is an open vocabulary's.
    slot_tokens: Tensor | None = None  # [photos, slots]
    slot_keys: Tensor | None = None  # [photos, slots, n]
    presence: Tensor | None = None  # [photos, learnt tokens]
    name_similarity: Tensor | None = None  # [photos, names], as are the next two: see `NameScores`
    name_probability: Tensor | None = None
    name_mass: Tensor | None = None
    is_own: Tensor | None = None  # [photos]: whether it is like those of fine-tuning

    def select(self, photos: Tensor) -> Self:
        return replace(self, **{name: t[photos] for name, t in vars(self).items() if t is not None})


class RowLayout(NamedTuple):
    """Where the words' states lie in a table that has `width` places for each photo."""

    place: Tensor  # [rows], counted along the whole table
    width: int

    @property
    def photo(self) -> Tensor:
        return self.place // self.width

    def spread(self, rows: Tensor, photos: int) -> Tensor:
        """[rows, n] to the table [photos, width, n], with zeros in the empty places."""
        table = rows.new_zeros(photos * self.width, rows.shape[1])
        table[self.place] = rows
        return table.unflatten(0, (photos, self.width))

    def collect(self, table: Tensor) -> Tensor:
        """The reverse of `spread`."""
        return table.flatten(0, 1).index_select(0, self.place)


class Merged(NamedTuple):
    """What the softmax layer reads: a row for each word to predict."""

    vectors: Tensor  # [rows, n]
    photo: Tensor  # [rows]
    hint_gain: Tensor | None = None  # [rows, 1]: how much of its photo's hints a row's logits get
    slot_logits: Tensor | None = None  # [rows, slots]


class CaptionModel(nn.Module, ABC):
    """A step is `encode_image` (once a photo), `encode_words`, `merge` and `logits`."""

    states_depend_on_photo: ClassVar[bool]
    embedding_gain: ClassVar[float] = 1.0
    rarity: Tensor  # each word's inverse document frequency over the training photos

    def __init__(
        self, config: ModelConfig, vocabulary: int, encoder_dim: int, language_inputs: int
    ) -> None:
        super().__init__()
        self.learnt = vocabulary  # how many tokens have weights of their own
        self.image = ImageProjection(encoder_dim, config)
        self.embedding = nn.Embedding(vocabulary, config.embedding)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.language = LANGUAGE_ENCODERS[config.language](language_inputs, config)
        self.norm = nn.LayerNorm(config.hidden)
        self.dropout = nn.Dropout(config.inner_dropout)
        self.register_buffer("rarity", torch.ones(vocabulary))
        self.confidence = ConfidenceWeights(encoder_dim)

    def encode_image(self, features: Tensor, needed: Tensor | None = None) -> ImageContext:
        """The tokens `needed` [photos, n] are sure to have a column in the logits."""
        return ImageContext(self.image(features))

    @abstractmethod
    def encode_words(
        self, words: Tensor, state: State | None, image: ImageContext, photo: Tensor
    ) -> tuple[Tensor, State]:
        """The states [captions, time, hidden] after each of `words`, and the `State` to go on from.

        `photo` [captions] says which photo each caption is for.
        """

    @abstractmethod
    def merge(self, image: ImageContext, states: Tensor, rows: RowLayout) -> Merged:
        """Where each of `states` [rows, hidden] meets its photo."""

    @abstractmethod
    def softmax_parameters(self) -> tuple[Tensor, Tensor]:
        """The softmax layer's weights [vocabulary, n] and bias."""

    def logits(self, image: ImageContext, merged: Merged) -> Tensor:
        """[rows, columns]"""
        logits = nn.functional.linear(merged.vectors, *self.softmax_parameters())
        if image.hints is None or merged.hint_gain is None:
            return logits
        return logits.addcmul_(merged.hint_gain, image.hints.index_select(0, merged.photo))

    def columns(self, image: ImageContext, tokens: Tensor, photo: Tensor) -> Tensor:
        """Where `tokens` are in their photos' logits. Only an open vocabulary moves them."""
        return tokens

    def tokens(self, image: ImageContext, columns: Tensor, photo: Tensor) -> Tensor:
        """The reverse of `columns`."""
        return columns

    def token_rarity(self) -> NDArray[np.float32]:
        """`rarity` on the host, for every token."""
        return self.rarity.cpu().numpy()

    def stored_tensors(self) -> dict[str, Tensor]:
        """What a model's file holds of the network."""
        return self.state_dict()

    def load_stored(self, tensors: dict[str, Tensor]) -> None:
        self.load_state_dict(tensors)

    def forward(self, features: Tensor, words: Tensor) -> Tensor:
        """The logits [photos, time, columns] of what follows `words` [photos, time]."""
        return self.sentence_logits(self.encode_image(features), words)

    def sentence_logits(self, image: ImageContext, words: Tensor) -> Tensor:
        photo = torch.arange(len(words), device=words.device)
        states, _ = self.encode_words(words, None, image, photo)
        rows = RowLayout(torch.arange(words.numel(), device=words.device), words.shape[1])
        merged = self.merge(image, states.flatten(0, 1), rows)
        return self.logits(image, merged).unflatten(0, words.shape)

    def without_dropout(self) -> None:
        """As `eval`, but gradients can still be taken: cuDNN has none for an RNN in that mode."""
        self.eval().language.train(isinstance(self.language, nn.RNNBase))

    def _read(self, inputs: Tensor, state: State | None) -> tuple[Tensor, State]:
        # Autocast gives cuDNN's RNNs float16 even for bfloat16, where no loss is scaled.
        with full_precision(inputs.device):
            outputs, state_after = self.language(self.dropout(inputs), state)
        return self.norm(outputs), state_after
