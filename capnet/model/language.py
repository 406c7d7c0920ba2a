"""The language encoders. Each reads word vectors from left to right, and never sees the future.

Calling one with `inputs` [captions, time, n] and the state after the words before them, or None,
gives its outputs [captions, time, hidden] and the state after these words. A state is one tensor
with a row for each caption, so a search can share, drop and reorder them without knowing more.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from capnet.model.config import ModelConfig

State = Tensor  # [captions, ...]


class Lstm(nn.LSTM):
    """Its state is [captions, 2, layers, hidden]: each layer's output, and its cell."""

    def __init__(self, inputs: int, config: ModelConfig) -> None:
        super().__init__(inputs, config.hidden, config.layers, batch_first=True)

    def forward(self, inputs: Tensor, state: State | None) -> tuple[Tensor, State]:  # type: ignore[override]
        if state is not None and inputs.shape[1] == self.num_layers == 1:
            # For one word, the kernel for sequences spends most of its time arranging weights.
            last = torch.lstm_cell(inputs[:, 0], state[:, :, 0].unbind(1), *self.parameters())
            return last[0][:, None], torch.stack(last, dim=1)[:, :, None]
        before = None if state is None else state.permute(1, 2, 0, 3).contiguous()
        outputs, last = super().forward(inputs, None if before is None else (before[0], before[1]))
        return outputs, torch.stack(last).permute(2, 0, 1, 3)


class Gru(nn.GRU):
    """Its state is [captions, layers, hidden]."""

    def __init__(self, inputs: int, config: ModelConfig) -> None:
        super().__init__(inputs, config.hidden, config.layers, batch_first=True)

    def forward(self, inputs: Tensor, state: State | None) -> tuple[Tensor, State]:  # type: ignore[override]
        before = None if state is None else state.transpose(0, 1).contiguous()
        outputs, last = super().forward(inputs, before)
        return outputs, last.transpose(0, 1)


class Transformer(nn.Module):
    """Causal self-attention. Its state is all inputs so far, which each step reads again."""

    def __init__(self, inputs: int, config: ModelConfig) -> None:
        super().__init__()
        width, heads = config.hidden, math.gcd(config.hidden, 4)
        self.projection = nn.Linear(inputs, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, heads, 2 * width, config.inner_dropout, batch_first=True, norm_first=True
            )
            for _ in range(config.layers)
        )

    def forward(self, inputs: Tensor, state: State | None) -> tuple[Tensor, State]:
        new = self.projection(inputs)
        so_far = new if state is None else torch.cat([state, new], dim=1)
        _, length, width = so_far.shape
        x = so_far + _positions(length, width, so_far.device)
        future = torch.ones(length, length, dtype=torch.bool, device=x.device).triu(1)
        for layer in self.layers:
            x = layer(x, future, is_causal=True)
        return x[:, -new.shape[1] :], so_far


def _positions(length: int, width: int, device: torch.device) -> Tensor:
    """[length, width]: the sinusoids of Vaswani et al. (2017), at about a word vector's scale."""
    frequencies = 1000 ** -(torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(length, device=device)[:, None] * frequencies
    return 0.3 * torch.cat([angles.sin(), angles.cos()], dim=1)[:, :width]


LANGUAGE_ENCODERS: dict[str, Callable[[int, ModelConfig], nn.Module]] = {
    "lstm": Lstm,
    "gru": Gru,
    "transformer": Transformer,
}
