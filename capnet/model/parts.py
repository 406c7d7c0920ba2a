"""Layers that several architectures share."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from capnet.model.config import ModelConfig


def dot_products(vectors: Tensor, table: Tensor) -> Tensor:
    """[vectors, rows] with a `table` that is stored in 8 or 16 bits.

    A CPU widens it a block at a time: to fill fresh memory with all of it takes most of the time
    that a few photos need.
    """
    blocks = table.split(256) if table.is_cpu else [table]
    return torch.cat([vectors @ block.float().T for block in blocks], dim=1)


def unit_vectors(features: Tensor) -> Tensor:
    """The pooled vectors [photos, dim] at length 1, with or without patches beside them."""
    return nn.functional.normalize(features[:, 0] if features.ndim == 3 else features, dim=1)


class ImageProjection(nn.Module):
    """An encoder's vector, scaled to unit length, standardised and projected."""

    mean: Tensor
    std: Tensor

    def __init__(self, encoder_dim: int, config: ModelConfig) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(encoder_dim))
        self.register_buffer("std", torch.ones(encoder_dim))
        self.dropout = nn.Dropout(config.inner_dropout)
        self.linear = nn.Linear(encoder_dim, config.image)
        self.norm = nn.LayerNorm(config.image)

    def standard(self, features: Tensor) -> Tensor:
        return (unit_vectors(features) - self.mean) / self.std

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.linear(self.dropout(self.standard(features))))  # [batch, image]


class FeedForward(nn.Module):
    """Hidden layers, and the layer that gives one logit for each word."""

    def __init__(self, inputs: int, vocabulary: int, config: ModelConfig) -> None:
        super().__init__()
        widths = (inputs, *config.feed_forward)
        self.hidden = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(widths[-1], vocabulary)

    def forward(self, x: Tensor) -> Tensor:
        """The hidden layers only. `CaptionModel.logits` applies `output`."""
        for layer in self.hidden:
            x = layer(x).relu()
        return self.dropout(x)


class ConfidenceWeights(nn.Module):
    """Three linear functions, each with its intercept last. `naming/confidence.py` applies them."""

    agreement: Tensor  # of the image vector: how alike people's captions of such a photo are
    realness: Tensor  # of the image vector: log odds of a photo, against a blank, noise or text
    rank: Tensor  # of six predictors: log odds of scoring above another dev caption

    def __init__(self, encoder_dim: int) -> None:
        super().__init__()
        self.register_buffer("agreement", torch.zeros(encoder_dim + 1))
        self.register_buffer("realness", torch.zeros(encoder_dim + 1))
        self.register_buffer("rank", torch.zeros(6 + 1))
