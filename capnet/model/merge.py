"""The merge model: the image and the words are encoded apart, and meet only after the LSTM.

image vector ─ projection ─┐
                           ├─ concatenation ─ feed-forward ─ softmax
words ─ embedding ─ LSTM ──┘

The LSTM is `language`, which can also be a GRU or a Transformer.
"""

import torch
from torch import Tensor

from capnet.model.base import CaptionModel, ImageContext, Merged, RowLayout
from capnet.model.config import ModelConfig
from capnet.model.language import State
from capnet.model.parts import FeedForward


class MergeModel(CaptionModel):
    """Words, embedding and language encoder: the half that every kind of merge layer shares."""

    states_depend_on_photo = False

    def __init__(self, config: ModelConfig, vocabulary: int, encoder_dim: int) -> None:
        super().__init__(config, vocabulary, encoder_dim, language_inputs=config.embedding)

    def read_words(self, words: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """The image is no argument, so one sentence's states serve every photo."""
        return self._read(self.embed(words), state)

    def embed(self, words: Tensor) -> Tensor:
        return self.embedding(words) * self.embedding_gain  # [captions, time, embedding]

    def encode_words(
        self, words: Tensor, state: State | None, image: ImageContext, photo: Tensor
    ) -> tuple[Tensor, State]:
        return self.read_words(words, state)


class ConcatenatingModel(MergeModel):
    def __init__(self, config: ModelConfig, vocabulary: int, encoder_dim: int) -> None:
        super().__init__(config, vocabulary, encoder_dim)
        self.feed_forward = FeedForward(config.hidden + config.image, vocabulary, config)

    def merge(self, image: ImageContext, states: Tensor, rows: RowLayout) -> Merged:
        projection = image.vector.index_select(0, rows.photo)  # [rows, image]
        concatenation = torch.cat([states, projection], dim=1)  # [rows, hidden + image]
        return Merged(self.feed_forward(self.dropout(concatenation)), rows.photo)

    def softmax_parameters(self) -> tuple[Tensor, Tensor]:
        return self.feed_forward.output.weight, self.feed_forward.output.bias
