"""A stronger merge layer: the photo and the words gate each other, and the words look at patches.

patches ─────── attention ─┐
                    │      │
image vector ─ projection ─┼─ sum ─ gate ─┐
                    │      │              ├─ sum ─ softmax, by the embedding's own weights
words ─ embedding ─ LSTM ──┴──────────────┘

Word hints add to the logits. All of this comes after the LSTM, which still reads only words.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from capnet.model.base import ImageContext, Merged, RowLayout
from capnet.model.config import ModelConfig
from capnet.model.merge import MergeModel
from capnet.model.parts import dot_products, unit_vectors
from capnet.storage.encoder_spec import GRID
from capnet.text.vocabulary import Vocabulary


class Attention(nn.Module):
    def __init__(self, config: ModelConfig, encoder_dim: int) -> None:
        super().__init__()
        self.heads, width = config.attention_heads, config.hidden
        self.dropout = nn.Dropout(config.inner_dropout)
        self.patch = nn.Linear(encoder_dim, width)
        self.position = nn.Parameter(0.02 * torch.randn(GRID**2, width))
        self.norm = nn.LayerNorm(width)
        self.key_value = nn.Linear(width, 2 * width)
        self.query = nn.Linear(width, width)
        self.image_query = nn.Linear(config.image, width, bias=False)

    def keys_and_values(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Each [photos, heads, cells, n]."""
        cells = self.patch(functional.layer_norm(patches, patches.shape[-1:])) + self.position
        cells = self.key_value(self.dropout(self.norm(cells)))
        keys, values = cells.unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4).contiguous()
        return keys, values

    def weights(self, image: ImageContext, states: Tensor, rows: RowLayout) -> Tensor:
        """[photos, heads, width, cells]"""
        assert image.query is not None
        assert image.keys is not None
        table = rows.spread(self.query(states), len(image.keys))
        queries = (table + image.query[:, None]).unflatten(2, (self.heads, -1)).transpose(1, 2)
        return (queries @ image.keys.mT * image.keys.shape[3] ** -0.5).softmax(dim=3)

    def forward(self, image: ImageContext, states: Tensor, rows: RowLayout) -> Tensor:
        assert image.values is not None
        attended = (self.weights(image, states, rows) @ image.values).transpose(1, 2)
        return rows.collect(attended.flatten(2))


class WordHints(nn.Module):
    """How near each word is to the photo, in the space that the encoder shares with its text tower.

    A word that training saw five times is known to the text tower from millions of photos.
    """

    lexicon: Tensor  # each word's vector at length 1; zero for the markers

    def __init__(self, config: ModelConfig, vocabulary: int, encoder_dim: int) -> None:
        super().__init__()
        self.register_buffer("lexicon", torch.zeros(vocabulary, encoder_dim, dtype=torch.float16))
        self.weight = nn.Parameter(torch.zeros(config.embedding))
        self.bias = nn.Parameter(torch.tensor([0.3]))

    def forward(self, centred: Tensor) -> Tensor:
        markers = len(Vocabulary.MARKERS)
        similarity = dot_products(functional.normalize(centred.detach()), self.lexicon[markers:])
        return functional.pad(
            functional.layer_norm(similarity, similarity.shape[1:], eps=1e-8), (markers, 0)
        )

    def gain(self, merged: Tensor) -> Tensor:
        """It depends on the words so far: a noun wants the hints, and "of" does not."""
        return merged @ self.weight[:, None] / len(self.weight) ** 0.5 + self.bias


class GatedModel(MergeModel):
    embedding_gain = 8.0  # the embedding is tied to the output weights, which start small

    def __init__(self, config: ModelConfig, vocabulary: int, encoder_dim: int) -> None:
        super().__init__(config, vocabulary, encoder_dim)
        (width,) = config.feed_forward
        self.attention = Attention(config, encoder_dim) if config.attention_heads else None
        self.hints = WordHints(config, vocabulary, encoder_dim) if config.word_hints else None
        self.from_image = nn.Linear(config.image, 2 * width)
        self.from_words = nn.Linear(config.hidden, 2 * width, bias=False)
        if self.attention:
            self.from_patches = nn.Linear(config.hidden, 2 * width, bias=False)
        self.from_gate = nn.Linear(width, config.embedding)
        self.last_norm = nn.LayerNorm(config.embedding)
        self.last_dropout = nn.Dropout(config.dropout)
        self.bias = nn.Parameter(torch.zeros(vocabulary))
        nn.init.normal_(self.embedding.weight, std=0.3 / self.embedding_gain)
        self.table = None if config.tied else nn.Parameter(self.embedding.weight.detach().clone())

    def encode_image(self, features: Tensor, needed: Tensor | None = None) -> ImageContext:
        """Features without patches, such as a stand-in photo's, get no attention."""
        projection = self.image(features)
        vector = self.from_image(projection)
        hints = self.hints(unit_vectors(features) - self.image.mean) if self.hints else None
        if self.attention is None or features.ndim == 2:
            return ImageContext(vector, hints)
        query = self.attention.image_query(projection)
        return ImageContext(vector, hints, query, *self.attention.keys_and_values(features[:, 1:]))

    def merge(self, image: ImageContext, states: Tensor, rows: RowLayout) -> Merged:
        words = self.dropout(states)
        summed = self.from_words(words) + image.vector.index_select(0, rows.photo)
        if self.attention and image.keys is not None:
            summed = summed + self.from_patches(self.attention(image, words, rows))
        value, gate = summed.chunk(2, dim=1)
        gated = self.last_dropout(value * functional.silu(gate))
        merged = self.last_norm(states + self.from_gate(gated))
        hint_gain = self.hints.gain(merged) if self.hints else None
        return Merged(self.dropout(merged), rows.photo, hint_gain)

    def attention_maps(self, features: Tensor, words: Tensor) -> Tensor:
        """[time, GRID, GRID]: one photo's attention after each of `words`, over all heads."""
        assert self.attention is not None
        states, _ = self.read_words(words[None])
        rows = RowLayout(torch.arange(len(words), device=words.device), len(words))
        weights = self.attention.weights(self.encode_image(features[None]), states[0], rows)
        return weights[0].mean(dim=0).view(-1, GRID, GRID)

    def softmax_parameters(self) -> tuple[Tensor, Tensor]:
        return self.embedding.weight if self.table is None else self.table, self.bias
