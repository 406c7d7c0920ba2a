"""The merge model: the image and the words are encoded apart, and meet only after the LSTM.

image vector ─ projection ─┐
                           ├─ concatenation ─ feed-forward ─ softmax
words ─ embedding ─ LSTM ──┘
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import linear

from capnet.model.parts import CaptionModel, FeedForward, Merged, ModelConfig, Rows, Sight, State


class MergeModel(CaptionModel):
    """The language half, which every kind of merge layer shares."""

    states_depend_on_photo = False
    embedding_gain = 1.0

    def __init__(self, config: ModelConfig, vocabulary: int, encoder_dim: int) -> None:
        super().__init__(config, vocabulary, encoder_dim, reads=config.embedding)

    def language(self, words: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """What the words so far say. The image is no argument, so states serve every photo."""
        return self._recur(self.embedding(words) * self.embedding_gain, state)

    def read(
        self, words: Tensor, state: State | None, sight: Sight, owner: Tensor
    ) -> tuple[Tensor, State]:
        return self.language(words, state)


class ConcatenatingModel(MergeModel):
    def __init__(self, config: ModelConfig, vocabulary: int, encoder_dim: int) -> None:
        super().__init__(config, vocabulary, encoder_dim)
        self.feed_forward = FeedForward(config.hidden + config.image, vocabulary, config)

    def see(self, features: Tensor) -> Sight:
        """The image, and its share of the first hidden layer, which is the same for every word."""
        image = self.image(features)
        if self.training or not self.feed_forward.hidden:  # dropout differs from word to word
            return (image,)
        weight, bias = self.feed_forward.hidden[0].parameters()
        return image, linear(image, weight[:, -image.shape[1] :], bias)

    def merge(self, sight: Sight, states: Tensor, rows: Rows) -> Merged:
        seen = sight[-1].index_select(0, rows.owner)
        if len(sight) == 1:
            return Merged(self.feed_forward(self.dropout(torch.cat([states, seen], 1))), rows.owner)
        weight, _ = self.feed_forward.hidden[0].parameters()
        hidden = seen.addmm(states, weight[:, : states.shape[1]].T).relu()
        return Merged(self.feed_forward(hidden, first=1), rows.owner)

    def output(self) -> tuple[Tensor, Tensor]:
        return self.feed_forward.output.weight, self.feed_forward.output.bias
