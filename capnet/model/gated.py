"""A stronger merge layer: the photo and the words gate each other, and the words look at patches.

patches ─────── attention ─┐
                    │      │
image vector ─ projection ─┼─ sum ─ gate ─┐
                    │      │              ├─ sum ─ softmax, by the embedding's own weights
words ─ embedding ─ LSTM ──┴──────────────┘

All of this comes after the LSTM, which still reads only words.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from capnet.model.merge import MergeModel
from capnet.model.parts import Dropout, ModelConfig, Rows, Sight

_CELLS = 49


class Attention(nn.Module):
    def __init__(self, config: ModelConfig, encoder_dim: int) -> None:
        super().__init__()
        self.heads, width = config.attention_heads, config.hidden
        self.dropout = Dropout(config.inner_dropout)
        self.patch = nn.Linear(encoder_dim, width)
        self.position = nn.Parameter(0.02 * torch.randn(_CELLS, width))
        self.norm = nn.LayerNorm(width)
        self.key_value = nn.Linear(width, 2 * width)
        self.query = nn.Linear(width, width)
        self.image_query = nn.Linear(config.image, width, bias=False)

    def see(self, image: Tensor, patches: Tensor) -> Sight:
        """The image's share of every query, and keys and values [photos, heads, cells, n]."""
        cells = self.patch(functional.layer_norm(patches, patches.shape[-1:])) + self.position
        cells = self.key_value(self.dropout(self.norm(cells)))
        keys, values = cells.unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4).contiguous()
        return self.image_query(image), keys, values

    def weights(self, sight: Sight, states: Tensor, rows: Rows) -> Tensor:
        """[photos, heads, width, cells]"""
        image, keys, _ = sight
        query = self.query(states)
        table = query.new_zeros(len(keys) * rows.width, query.shape[1])
        table = table.index_copy(0, rows.place, query).unflatten(0, (-1, rows.width))
        queries = (table + image[:, None]).unflatten(2, (self.heads, -1)).transpose(1, 2)
        return (queries @ keys.mT * keys.shape[3] ** -0.5).softmax(dim=3)

    def forward(self, sight: Sight, states: Tensor, rows: Rows) -> Tensor:
        found = (self.weights(sight, states, rows) @ sight[2]).transpose(1, 2)
        return found.flatten(2).flatten(0, 1).index_select(0, rows.place)


class GatedModel(MergeModel):
    embedding_gain = 8.0  # output weights must be small to learn fast, and the LSTM's input not

    def __init__(self, config: ModelConfig, vocabulary: int, encoder_dim: int) -> None:
        super().__init__(config, vocabulary, encoder_dim)
        (width,) = config.feed_forward
        self.attention = Attention(config, encoder_dim) if config.attention_heads else None
        self.from_image = nn.Linear(config.image, 2 * width)
        self.from_words = nn.Linear(config.hidden, 2 * width, bias=False)
        if self.attention:
            self.from_patches = nn.Linear(config.hidden, 2 * width, bias=False)
        self.from_gate = nn.Linear(width, config.embedding)
        self.last_norm = nn.LayerNorm(config.embedding)
        self.last_dropout = Dropout(config.dropout)
        self.bias = nn.Parameter(torch.zeros(vocabulary))
        nn.init.normal_(self.embedding.weight, std=0.3 / self.embedding_gain)
        self.table = None if config.tied else nn.Parameter(self.embedding.weight.detach().clone())

    def see(self, features: Tensor) -> Sight:
        """Without patches, as for a caption that stands in for a photo, nothing is looked at."""
        image = self.image(features)
        if self.attention is None or features.ndim == 2:
            return (self.from_image(image),)
        return self.from_image(image), *self.attention.see(image, features[:, 1:])

    def merge(self, sight: Sight, states: Tensor, rows: Rows) -> Tensor:
        words = self.dropout(states)
        both = self.from_words(words) + sight[0].index_select(0, rows.owner)
        if self.attention and len(sight) > 1:
            both = both + self.from_patches(self.attention(sight[1:], words, rows))
        value, gate = both.chunk(2, dim=1)
        gated = self.last_dropout(value * functional.silu(gate))
        return self.dropout(self.last_norm(states + self.from_gate(gated)))

    def looks(self, features: Tensor, words: Tensor) -> Tensor:
        """[time, cells]: where one photo is looked at after each of `words`, over all heads."""
        if self.attention is None:
            raise ValueError("this model has no attention")
        states, _ = self.language(words[None])
        rows = Rows(torch.arange(len(words), device=words.device), len(words))
        return self.attention.weights(self.see(features[None])[1:], states[0], rows)[0].mean(dim=0)

    def output(self) -> tuple[Tensor, Tensor]:
        return self.embedding.weight if self.table is None else self.table, self.bias
