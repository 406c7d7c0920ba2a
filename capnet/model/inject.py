"""The inject baseline: the LSTM reads the image with every word (Tanti et al. 2017).

image vector ─ projection ─┐
                           ├─ concatenation ─ LSTM ─ feed-forward ─ softmax
words ─ embedding ─────────┘
"""

from __future__ import annotations

import torch
from torch import Tensor

from capnet.model.parts import CaptionModel, FeedForward, Merged, ModelConfig, Rows, Sight, State


class InjectModel(CaptionModel):
    states_depend_on_photo = True

    def __init__(self, config: ModelConfig, vocabulary: int, encoder_dim: int) -> None:
        super().__init__(config, vocabulary, encoder_dim, reads=config.embedding + config.image)
        self.feed_forward = FeedForward(config.hidden, vocabulary, config)

    def read(
        self, words: Tensor, state: State | None, sight: Sight, owner: Tensor
    ) -> tuple[Tensor, State]:
        image = sight[0].index_select(0, owner)[:, None].expand(-1, words.shape[1], -1)
        return self._recur(torch.cat([self.embedding(words), image], dim=2), state)

    def merge(self, sight: Sight, states: Tensor, rows: Rows) -> Merged:
        return Merged(self.feed_forward(self.dropout(states)), rows.owner)

    def output(self) -> tuple[Tensor, Tensor]:
        return self.feed_forward.output.weight, self.feed_forward.output.bias
