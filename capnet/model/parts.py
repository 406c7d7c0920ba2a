"""The layers that the merge and inject models share, and the step that both offer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from capnet.settings import Settings

State = tuple[Tensor, Tensor]  # the LSTM's output and cell, each [1, batch, hidden]

Width = Annotated[int, Field(ge=1, le=16384)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class ModelConfig(Settings):
    architecture: Literal["merge", "inject"] = "merge"
    embedding: Width = 256
    hidden: Width = 256
    image: Width = 256
    feed_forward: tuple[Width, ...] = (256,)
    dropout: Rate = 0.4  # before the softmax layer
    inner_dropout: Rate = 0.2  # on embeddings, LSTM states and the image vector


class Dropout(nn.Dropout):
    """Drawing random numbers is a seventh of a CPU's training time, so one serves four units."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        draws = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        keep = draws.view(torch.int16)[: x.numel()].view(x.shape) >= int(self.p * 2**16) - 2**15
        return x * keep.to(x.dtype).div_(1 - self.p)


class ImageProjection(nn.Module):
    """An encoder's vector, scaled to unit length, standardised and projected."""

    mean: Tensor
    std: Tensor

    def __init__(self, encoder_dim: int, config: ModelConfig) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(encoder_dim))
        self.register_buffer("std", torch.ones(encoder_dim))
        self.dropout = Dropout(config.inner_dropout)
        self.linear = nn.Linear(encoder_dim, config.image)
        self.norm = nn.LayerNorm(config.image)

    def forward(self, vectors: Tensor) -> Tensor:
        standard = (nn.functional.normalize(vectors, dim=-1) - self.mean) / self.std
        return self.norm(self.linear(self.dropout(standard)))  # [batch, image]


class FeedForward(nn.Module):
    """Hidden layers, then one logit for each word."""

    def __init__(self, inputs: int, vocabulary: int, config: ModelConfig) -> None:
        super().__init__()
        widths = (inputs, *config.feed_forward)
        self.hidden = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))
        self.dropout = Dropout(config.dropout)
        self.output = nn.Linear(widths[-1], vocabulary)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.hidden:
            x = layer(x).relu()
        return self.output(self.dropout(x))


class CaptionModel(nn.Module, ABC):
    def __init__(
        self, config: ModelConfig, vocabulary: int, encoder_dim: int, *, reads: int, merges: int
    ) -> None:
        """The LSTM `reads`, and the feed-forward layers take in (`merges`), that many numbers."""
        super().__init__()
        self.image = ImageProjection(encoder_dim, config)
        self.embedding = nn.Embedding(vocabulary, config.embedding)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.lstm = nn.LSTM(reads, config.hidden, batch_first=True)
        self.norm = nn.LayerNorm(config.hidden)
        self.dropout = Dropout(config.inner_dropout)
        self.feed_forward = FeedForward(merges, vocabulary, config)

    @abstractmethod
    def forward(
        self, image: Tensor, words: Tensor, state: State | None = None, keep: Tensor | None = None
    ) -> tuple[Tensor, State]:
        """The logits of the word after each of `words` [batch, time], and the LSTM's last state.

        `image` [batch, image] comes from `self.image`. Training passes whole captions, and
        decoding one word with the state so far. Logits are [batch, time, vocabulary], or
        [kept, vocabulary] with a mask `keep` [batch, time], which spares padding the last layers.
        """


def beside(sequence: Tensor, image: Tensor) -> Tensor:
    """`sequence` [batch, time, n] with the image vector appended at every time step."""
    repeated = image[:, None].expand(-1, sequence.shape[1], -1)
    return torch.cat([sequence, repeated.to(sequence.dtype)], dim=-1)
