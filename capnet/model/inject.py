"""The inject baseline: the LSTM reads the image with every word (Tanti et al. 2017).

image vector ─ projection ─┐
                           ├─ concatenation ─ LSTM ─ feed-forward ─ softmax
words ─ embedding ─────────┘
"""

from __future__ import annotations

from torch import Tensor

from capnet.model.parts import CaptionModel, ModelConfig, State, beside


class InjectModel(CaptionModel):
    def __init__(self, config: ModelConfig, vocabulary: int, encoder_dim: int) -> None:
        reads = config.embedding + config.image
        super().__init__(config, vocabulary, encoder_dim, reads=reads, merges=config.hidden)

    def forward(
        self, image: Tensor, words: Tensor, state: State | None = None, keep: Tensor | None = None
    ) -> tuple[Tensor, State]:
        states, last = self.lstm(self.dropout(beside(self.embedding(words), image)), state)
        states = self.norm(states if keep is None else states[keep])
        return self.feed_forward(self.dropout(states)), last
