"""The inject baseline: the LSTM reads the image with every word (Tanti et al. 2017).

image vector ─ projection ─┐
                           ├─ concatenation ─ LSTM ─ feed-forward ─ softmax
words ─ embedding ─────────┘
"""

import torch
from torch import Tensor

from capnet.model.base import CaptionModel, ImageContext, Merged, RowLayout
from capnet.model.config import ModelConfig
from capnet.model.language import State
from capnet.model.parts import FeedForward


class InjectModel(CaptionModel):
    states_depend_on_photo = True

    def __init__(self, config: ModelConfig, vocabulary: int, encoder_dim: int) -> None:
        super().__init__(config, vocabulary, encoder_dim, config.embedding + config.image)
        self.feed_forward = FeedForward(config.hidden, vocabulary, config)

    def encode_words(
        self, words: Tensor, state: State | None, image: ImageContext, photo: Tensor
    ) -> tuple[Tensor, State]:
        projection = image.vector.index_select(0, photo)[:, None].expand(-1, words.shape[1], -1)
        return self._read(torch.cat([self.embedding(words), projection], dim=2), state)

    def merge(self, image: ImageContext, states: Tensor, rows: RowLayout) -> Merged:
        return Merged(self.feed_forward(self.dropout(states)), rows.photo)

    def softmax_parameters(self) -> tuple[Tensor, Tensor]:
        return self.feed_forward.output.weight, self.feed_forward.output.bias
