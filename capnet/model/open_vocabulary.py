"""A gated merge model that can also write names which no training caption has.

image vector ─ similarity to every name ─ the likeliest few ─ keys ─┐
                                                                    ├─ logits of those names
words ─ embedding, and a name's text vector ─ LSTM ─ merge layer ───┘

A photo's softmax has a column for each learnt word, and then a slot for each form of its likeliest
names. So the cost does not grow with the list, and a name that the photo is not near cannot be
written. The LSTM still reads only words.
"""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from capnet.model.base import ImageContext, Merged, RowLayout
from capnet.model.config import ModelConfig
from capnet.model.gated import GatedModel
from capnet.model.name_scorer import NameScorer, NameScores
from capnet.model.parts import unit_vectors
from capnet.runtime.devices import full_precision
from capnet.text.vocabulary import Vocabulary

NO_NAME = -1
CHANCE_INPUTS = 8  # see `naming/evidence.py`

_CANDIDATES = 20  # names with slots, for each photo
_NEVER = -1e4  # the logit of an empty slot; it is finite in half precision too
_LEARNT_PART_DROPOUT = 0.2  # so that the LSTM learns to read a name by its text vector alone
_PRESENCE_RANK = 128
_NAMES_SHARE = 0.4  # of a `profile`. Names tell apart two subjects in the same setting
_OWN_GAIN = 30.0  # so that a short run can learn a large shift


class Presence(nn.Module):
    """For each learnt word, the log odds that one of five people's captions of the photo has it."""

    def __init__(self, words: int, encoder_dim: int, hidden_units: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.2)
        self.project = nn.Linear(encoder_dim, _PRESENCE_RANK, bias=False)
        self.hidden = None
        if hidden_units:
            self.hidden = nn.Sequential(
                nn.Linear(encoder_dim, hidden_units),
                nn.GELU(),
                nn.Dropout(0.3),
                nn.Linear(hidden_units, _PRESENCE_RANK, bias=False),
            )
        self.output = nn.Linear(_PRESENCE_RANK, words)
        self.hint_gain = nn.Parameter(torch.ones(1))
        nn.init.zeros_(self.output.weight)
        nn.init.constant_(self.output.bias, -6)

    def forward(self, standard: Tensor, hints: Tensor) -> Tensor:
        standard = self.dropout(standard)
        factors = self.project(standard)
        if self.hidden:
            factors = factors + self.hidden(standard)
        return self.output(factors / 4) + self.hint_gain * hints


class OpenVocabularyModel(GatedModel):
    name_of: Tensor  # [tokens]: the name that each means, or NO_NAME
    is_plural: Tensor  # [tokens]
    is_uncounted: Tensor  # [tokens]: a name that takes no "a", as "snow" and "binoculars"
    nearest_learnt: Tensor  # [tokens]: itself if learnt, else a word for it or for a broader name
    chance_weights: Tensor  # [3, CHANCE_INPUTS]: for other words, learnt names and open names
    forms_of: Tensor  # [names, 2]: the tokens of the singular and the plural; PAD for none
    own_photos: Tensor  # [clusters, 2 * dim]: see `profile`

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary, encoder_dim: int) -> None:
        super().__init__(config, len(vocabulary.learnt_tokens), encoder_dim)
        assert vocabulary.names
        self.vocabulary, self.names = vocabulary, vocabulary.names
        self.scorer = NameScorer(self.names, encoder_dim)
        self.presence = Presence(self.learnt, encoder_dim, config.presence_units)
        self.register_buffer("chance_weights", torch.zeros(3, CHANCE_INPUTS))
        width = config.embedding
        self.name_input = nn.Linear(encoder_dim, width, bias=False)
        self.name_key = nn.Linear(encoder_dim, width, bias=False)
        self.evidence_key = nn.Sequential(nn.Linear(5, 32), nn.GELU(), nn.Linear(32, width + 1))
        self.number_input = nn.Embedding(2, width)
        self.open_key = nn.Embedding(2, width + 1)  # "a name goes here", singular or plural
        for table in (self.number_input, self.open_key):
            nn.init.normal_(table.weight, std=0.04)
        self.uncounted_key = nn.Parameter(torch.zeros(width + 1))
        self.own_shift = nn.Parameter(torch.zeros(self.from_image.out_features))
        self._index_tokens()
        self.register_buffer("own_photos", torch.zeros(0, 2 * encoder_dim), persistent=False)

    def _index_tokens(self) -> None:
        names, tokens = self.names, self.vocabulary.tokens
        meanings = [NO_NAME if (name := names.meaning(t)) is None else name for t in tokens]
        plurals = {name.plural for name in names if name.plural != name.text}
        singular = self.vocabulary.encode(name.text for name in names)
        plural = self.vocabulary.encode(
            name.plural
            if name.plural != name.text and names.forms.get(name.plural) == i
            else "<pad>"
            for i, name in enumerate(names)
        )
        uncounted = {name.text for name in names if name.number != "count"}
        tables = {
            "name_of": torch.tensor(meanings),
            "is_plural": torch.tensor([token in plurals for token in tokens]).long(),
            "is_uncounted": torch.tensor([token in uncounted for token in tokens]),
            "nearest_learnt": torch.tensor(self._nearest_learnt(meanings)),
            "forms_of": torch.tensor([singular, plural]).T,
        }
        for key, table in tables.items():
            self.register_buffer(key, table, persistent=False)

    def _nearest_learnt(self, meanings: list[int]) -> list[int]:
        """PAD for a name with no learnt word above it."""
        # Learnt tokens go by frequency, so a name keeps its commonest wording.
        wording = {meanings[token]: token for token in reversed(range(self.learnt))}
        of_name = [
            next((wording[n] for n in self.names.lineage(name) if n in wording), Vocabulary.PAD)
            for name in range(len(self.names))
        ]
        return [*range(self.learnt), *(of_name[name] for name in meanings[self.learnt :])]

    def stored_tensors(self) -> dict[str, Tensor]:
        return self.state_dict() | {"own_photos": self.own_photos}

    def load_stored(self, tensors: dict[str, Tensor]) -> None:
        self.own_photos = tensors.pop("own_photos", self.own_photos)
        self.load_state_dict(tensors)

    def embed(self, words: Tensor) -> Tensor:
        names = self.name_of[words]
        is_name, has_learnt_part = names != NO_NAME, words < self.learnt
        if self.training:
            dropped = torch.rand(words.shape, device=words.device) < _LEARNT_PART_DROPOUT
            # Words such as "man" mean the name "person", and differ only in their learnt part.
            is_person = names == self.names.forms.get("person", NO_NAME)
            has_learnt_part &= ~(is_name & dropped) | is_person
        learnt = super().embed(words * has_learnt_part) * has_learnt_part[..., None]
        text_vectors = self._text_vectors(names)
        named = self.name_input(text_vectors) + self.number_input(self.is_plural[words])
        return learnt + named * is_name[..., None]

    def encode_image(self, features: Tensor, needed: Tensor | None = None) -> ImageContext:
        """The first slots go to the tokens `needed` [photos, n], however far from the photo."""
        image, unit = super().encode_image(features), unit_vectors(features).detach()
        assert image.hints is not None
        scores = self.scorer(unit)
        tokens = self.forms_of[scores.mass.topk(min(_CANDIDATES, len(self.names))).indices]
        tokens = tokens.flatten(1)
        if needed is not None:
            tokens = torch.cat([needed.where(needed >= self.learnt, Vocabulary.PAD), tokens], dim=1)
            is_repeat = (tokens[:, :, None] == tokens[:, None]).tril(-1).any(dim=2)
            tokens = tokens.masked_fill(is_repeat, Vocabulary.PAD)
        image = replace(
            image,
            slot_tokens=tokens,
            slot_keys=self._slot_keys(tokens, scores),
            presence=self.presence(self.image.standard(features), image.hints),
            name_similarity=scores.similarity,
            name_probability=scores.probability,
            name_mass=scores.mass,
        )
        if not len(self.own_photos):
            return self.as_own(image, torch.zeros_like(unit[:, 0], dtype=torch.bool))
        with full_precision(unit.device):
            nearness = self.profile(unit, scores) @ self.own_photos.T
        return self.as_own(image, (nearness > 1).any(dim=1))

    def profile(self, unit: Tensor, scores: NameScores) -> Tensor:
        """[photos, 2 * dim], at length 1: how each photo looks, and what it is likely to be called.

        A photo is like those of fine-tuning if its product with a row of `own_photos` is over 1.
        """
        chances, names = scores.probability.topk(min(_CANDIDATES, len(self.names)))
        called = (chances[..., None] * self._text_vectors(names)).sum(dim=1)
        looks, called = map(functional.normalize, (unit - self.image.mean, called))
        return torch.cat([looks * (1 - _NAMES_SHARE) ** 0.5, called * _NAMES_SHARE**0.5], dim=1)

    def as_own(self, image: ImageContext, is_own: Tensor) -> ImageContext:
        """`image`, with the merge layer told which photos are like those of fine-tuning.

        That one bit lets it write of those as it was taught, and of others as it did before.
        """
        change = is_own.float() if image.is_own is None else is_own.float() - image.is_own.float()
        vector = image.vector + _OWN_GAIN * change[:, None] * self.own_shift
        return replace(image, vector=vector.to(image.vector.dtype), is_own=is_own)

    def _slot_keys(self, tokens: Tensor, scores: NameScores) -> Tensor:
        """[photos, slots, embedding + 1]: each slot's weights in the softmax layer, and bias."""
        names = self.name_of[tokens].clamp(min=0)
        similarity, probability, mass = (table.gather(1, names) for table in scores)
        inputs = [
            (mass + 1e-5).log() / 3 + 1,
            (probability + 1e-5).log() / 3 + 1,
            mass * 2,
            (similarity - 0.06) * 25,
            (tokens >= self.learnt).float(),
        ]
        keys = self.evidence_key(torch.stack(inputs, dim=2)) / 4
        keys = keys + functional.pad(self.name_key(self._text_vectors(names)) / 8, (0, 1))
        number_keys = self.open_key(self.is_plural[tokens])
        number_keys = number_keys + self.uncounted_key * self.is_uncounted[tokens][..., None]
        keys = keys + number_keys * (tokens >= self.learnt)[..., None]
        return keys * (tokens != Vocabulary.PAD)[..., None]

    def _text_vectors(self, names: Tensor) -> Tensor:
        return functional.normalize(self.scorer.centred(names.clamp(min=0)), dim=-1) * 4

    def merge(self, image: ImageContext, states: Tensor, rows: RowLayout) -> Merged:
        assert image.slot_keys is not None
        merged = super().merge(image, states, rows)
        table = rows.spread(functional.pad(merged.vectors, (0, 1), value=1.0), len(image.vector))
        return merged._replace(slot_logits=rows.collect(table @ image.slot_keys.mT))

    def logits(self, image: ImageContext, merged: Merged) -> Tensor:
        """[rows, learnt + slots]. The slot of a learnt name adds to that name's own column."""
        assert image.slot_tokens is not None
        assert merged.slot_logits is not None
        tokens = image.slot_tokens.index_select(0, merged.photo)
        is_open = tokens >= self.learnt
        learnt = super().logits(image, merged)
        slots = merged.slot_logits.to(learnt.dtype)
        logits = torch.cat([learnt, slots.masked_fill(~is_open, _NEVER)], dim=1)
        return logits.scatter_add_(1, tokens * ~is_open, slots * ~is_open)

    def columns(self, image: ImageContext, tokens: Tensor, photo: Tensor) -> Tensor:
        assert image.slot_tokens is not None
        has_slot, slot = (image.slot_tokens[photo] == tokens[..., None]).byte().max(dim=-1)
        open_column = (self.learnt + slot).where(has_slot > 0, Vocabulary.UNKNOWN)
        return tokens.where(tokens < self.learnt, open_column)

    def tokens(self, image: ImageContext, columns: Tensor, photo: Tensor) -> Tensor:
        assert image.slot_tokens is not None
        in_slot = image.slot_tokens[photo, (columns - self.learnt).clamp(min=0)]
        return columns.where(columns < self.learnt, in_slot)

    def token_rarity(self) -> NDArray[np.float32]:
        learnt = super().token_rarity()
        return np.pad(learnt, (0, len(self.vocabulary) - self.learnt), constant_values=learnt.max())
