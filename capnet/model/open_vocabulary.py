"""A gated merge model that can also write names which no training caption has.

image vector ─ similarity to every name ─ the likeliest few ─ keys ─┐
                                                                    ├─ logits of those names
words ─ embedding, and a name's text vector ─ LSTM ─ merge layer ───┘

A photo's softmax has a column for each learnt word, and then a slot for each form of its likeliest
names. So the cost does not grow with the list, and a name that the photo is not near cannot be
written. The LSTM still reads only words.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from capnet.model.base import ImageContext, Merged, RowLayout
from capnet.model.config import ModelConfig
from capnet.model.gated import GatedModel
from capnet.model.naming import RIVALS, NameEvidence, NameScorer
from capnet.model.parts import unit_vectors
from capnet.runtime.devices import full_precision, to_device
from capnet.text.gender import FEMALE, MALE
from capnet.text.vocabulary import Vocabulary

NO_NAME = -1

_CANDIDATES = 20  # names with slots, for each photo
_NEVER = -1e4  # the logit of an empty slot; it is finite in half precision too
_LEARNT_PART_DROPOUT = 0.2  # so that the LSTM learns to read a name by its text vector alone
_PRESENCE_RANK = 128
_MOST_IMPLIED = 40
_CALLED = 0.4  # the names' share of a profile; it parts a photo from others in the same setting
_OWN_GAIN = 30.0  # so that a short run can learn a large shift


class Presence(nn.Module):
    """For each learnt word, the log odds that some caption of the photo has it or implies it."""

    def __init__(self, words: int, encoder_dim: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.2)
        self.project = nn.Linear(encoder_dim, _PRESENCE_RANK, bias=False)
        self.output = nn.Linear(_PRESENCE_RANK, words)
        self.hint_gain = nn.Parameter(torch.ones(1))
        nn.init.zeros_(self.output.weight)
        nn.init.constant_(self.output.bias, -6)

    def forward(self, standard: Tensor, hints: Tensor) -> Tensor:
        return self.output(self.project(self.dropout(standard)) / 4) + self.hint_gain * hints


class OpenVocabularyModel(GatedModel):
    name_of: Tensor  # [tokens]: the name that each means, or NO_NAME
    is_plural: Tensor  # [tokens]
    forms_of: Tensor  # [names, 2]: the tokens of the singular and the plural; PAD for none
    own_photos: Tensor  # [clusters, 2 * dim]: see `profile`

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary, encoder_dim: int) -> None:
        super().__init__(config, len(vocabulary.learnt_tokens), encoder_dim)
        assert vocabulary.names
        self.vocabulary, self.names = vocabulary, vocabulary.names
        self.scorer = NameScorer(self.names, encoder_dim)
        self.presence = Presence(self.learnt, encoder_dim)
        width = config.embedding
        self.name_input = nn.Linear(encoder_dim, width, bias=False)
        self.name_key = nn.Linear(encoder_dim, width, bias=False)
        self.evidence_key = nn.Sequential(nn.Linear(5, 32), nn.GELU(), nn.Linear(32, width + 1))
        self.number_input = nn.Embedding(2, width)
        self.open_key = nn.Embedding(2, width + 1)  # "a name goes here", singular or plural
        for table in (self.number_input, self.open_key):
            nn.init.normal_(table.weight, std=0.04)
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
        tables = {
            "name_of": torch.tensor(meanings),
            "is_plural": torch.tensor([token in plurals for token in tokens]).long(),
            "forms_of": torch.tensor([singular, plural]).T,
        }
        for key, table in tables.items():
            self.register_buffer(key, table, persistent=False)

    def embed(self, words: Tensor) -> Tensor:
        names = self.name_of[words]
        is_name, has_learnt_part = names != NO_NAME, words < self.learnt
        if self.training:
            dropped = torch.rand(words.shape, device=words.device) < _LEARNT_PART_DROPOUT
            is_person = names == self.names.forms.get("person", NO_NAME)  # or "man" would be lost
            has_learnt_part &= ~(is_name & dropped) | is_person
        learnt = super().embed(words * has_learnt_part) * has_learnt_part[..., None]
        named = self.name_input(self._text_vectors(names)) + self.number_input(
            self.is_plural[words]
        )
        return learnt + named * is_name[..., None]

    def encode_image(self, features: Tensor, needed: Tensor | None = None) -> ImageContext:
        """The first slots go to the tokens `needed` [photos, n], however far from the photo."""
        image, unit = super().encode_image(features), unit_vectors(features).detach()
        assert image.hints is not None
        evidence = self.scorer(unit)
        tokens = self.forms_of[evidence.mass.topk(min(_CANDIDATES, len(self.names))).indices]
        tokens = tokens.flatten(1)
        if needed is not None:
            tokens = torch.cat([needed.where(needed >= self.learnt, Vocabulary.PAD), tokens], dim=1)
            is_repeat = (tokens[:, :, None] == tokens[:, None]).tril(-1).any(dim=2)
            tokens = tokens.masked_fill(is_repeat, Vocabulary.PAD)
        image = replace(
            image,
            slot_tokens=tokens,
            slot_keys=self._slot_keys(tokens, evidence),
            presence=self.presence(self.image.standard(features), image.hints),
            name_mass=evidence.mass,
        )
        if not len(self.own_photos):
            return self.as_own(image, torch.zeros_like(unit[:, 0], dtype=torch.bool))
        with full_precision(unit.device):
            nearness = self.profile(unit, evidence) @ self.own_photos.T
        return self.as_own(image, (nearness > 1).any(dim=1))

    def profile(self, unit: Tensor, evidence: NameEvidence) -> Tensor:
        """[photos, 2 * dim], at length 1: how each photo looks, and what it is likely to be called.

        A photo is like those of fine-tuning if its product with a row of `own_photos` is over 1.
        """
        chances, names = evidence.probability.topk(min(_CANDIDATES, len(self.names)))
        called = (chances[..., None] * self._text_vectors(names)).sum(dim=1)
        looks, called = map(functional.normalize, (unit - self.image.mean, called))
        return torch.cat([looks * (1 - _CALLED) ** 0.5, called * _CALLED**0.5], dim=1)

    def as_own(self, image: ImageContext, is_own: Tensor) -> ImageContext:
        """`image`, with the merge layer told which photos are like those of fine-tuning.

        That one bit lets it write of those as it was taught, and of others as it did before.
        """
        change = is_own.float() if image.is_own is None else is_own.float() - image.is_own.float()
        vector = image.vector + _OWN_GAIN * change[:, None] * self.own_shift
        return replace(image, vector=vector.to(image.vector.dtype), is_own=is_own)

    def presence_logits(self, features: Tensor) -> Tensor:
        """[photos, learnt tokens], for a caller that needs no more of `encode_image`."""
        assert self.hints
        hints = self.hints(unit_vectors(features) - self.image.mean)
        return self.presence(self.image.standard(features), hints)

    def are_alike(self, one: int, other: int) -> bool:
        """Whether two names may be meant for the same thing."""
        return self.names.are_akin(one, other) or self.scorer.cosines([one, other])[0][1] > RIVALS

    def _slot_keys(self, tokens: Tensor, evidence: NameEvidence) -> Tensor:
        """[photos, slots, embedding + 1]: each slot's weights in the softmax layer, and bias."""
        names = self.name_of[tokens].clamp(min=0)
        similarity, probability, mass = (table.gather(1, names) for table in evidence)
        inputs = [
            (mass + 1e-5).log() / 3 + 1,
            (probability + 1e-5).log() / 3 + 1,
            mass * 2,
            (similarity - 0.06) * 25,
            (tokens >= self.learnt).float(),
        ]
        keys = self.evidence_key(torch.stack(inputs, dim=2)) / 4
        keys = keys + functional.pad(self.name_key(self._text_vectors(names)) / 8, (0, 1))
        keys = keys + self.open_key(self.is_plural[tokens]) * (tokens >= self.learnt)[..., None]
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

    def presence_loss(self, image: ImageContext, tokens: Tensor, photo: Tensor) -> Tensor:
        """`tokens` [rows] are all the words of the captions, and `photo` [rows] is each one's."""
        assert image.presence is not None
        mentioned = torch.zeros_like(image.presence)
        mentioned[photo[:, None], self._implied[tokens]] = mentioned.new_ones(())
        return functional.binary_cross_entropy_with_logits(
            image.presence, mentioned, reduction="sum"
        )

    @cached_property
    def _implied(self) -> Tensor:
        """[tokens, n]: the learnt words that each token makes true, padded.

        "beagle" implies "dog" and "dogs". "man" implies "person" and "boy", but not "woman".
        """
        vocabulary, names = self.vocabulary, self.names
        wordings: dict[int | None, list[int]] = {}
        for i, token in enumerate(vocabulary.learnt_tokens):
            if token not in MALE and token not in FEMALE:
                wordings.setdefault(names.meaning(token), []).append(i)
        table = []
        for i, token in enumerate(vocabulary.tokens):
            implied = [i] if i < self.learnt else []
            if (name := names.meaning(token)) is not None:
                implied += [
                    word for above in names.lineage(name) for word in wordings.get(above, ())
                ]
            for gender in (MALE, FEMALE):
                if token in gender:
                    implied += [w for w in vocabulary.encode(gender) if w < self.learnt]
            table.append([*implied, *[Vocabulary.PAD] * _MOST_IMPLIED][:_MOST_IMPLIED])
        return to_device(torch.tensor(table), self.name_of.device)
