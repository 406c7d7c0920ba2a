"""The merge model: the image and the words are encoded apart, and meet only after the LSTM.

image vector ─ projection ─┐
                           ├─ concatenation ─ feed-forward ─ softmax
words ─ embedding ─ LSTM ──┘
"""

from __future__ import annotations

from torch import Tensor

from capnet.model.parts import CaptionModel, ModelConfig, State, beside


class MergeModel(CaptionModel):
    def __init__(self, config: ModelConfig, vocabulary: int, encoder_dim: int) -> None:
        merges = config.hidden + config.image
        super().__init__(config, vocabulary, encoder_dim, reads=config.embedding, merges=merges)

    def language(self, words: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """What the words so far say. The image is no argument, so states serve every photo."""
        states, last = self.lstm(self.dropout(self.embedding(words)), state)
        return self.norm(states), last  # [batch, time, hidden]

    def merge(self, image: Tensor, states: Tensor, keep: Tensor | None = None) -> Tensor:
        merged = beside(states, image)  # [batch, time, hidden + image]
        return self.feed_forward(self.dropout(merged if keep is None else merged[keep]))

    def forward(
        self, image: Tensor, words: Tensor, state: State | None = None, keep: Tensor | None = None
    ) -> tuple[Tensor, State]:
        states, last = self.language(words, state)
        return self.merge(image, states, keep), last
