"""Keeping what a model knew while it learns more, with none of the photos that taught it.

The earlier model captions photos, and the new one learns to give the same probabilities to every
word (Li and Hoiem 2016). Some of the photos are made up from the model's own text vectors. The
others are the user's, with the merge layer told that they are not: made-up photos are easy to tell
from real ones, and alone they would protect no real one.
"""

import math
from collections.abc import Iterable, Sequence
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import normalize

from capnet.decoding import search
from capnet.model import CaptionModel, ImageContext
from capnet.model.folder import TrainedModel
from capnet.model.gated import GatedModel
from capnet.model.open_vocabulary import OpenVocabularyModel
from capnet.runtime.devices import indices
from capnet.text.style import MARKS
from capnet.text.vocabulary import Vocabulary
from capnet.training.batches import CaptionedData, make_batch
from capnet.training.config import Config
from capnet.training.loss import merge_with
from capnet.training.splits import Split

_FEWEST_AN_EPOCH = 250
_SHARE_AN_EPOCH = 0.25  # of the real photos, if that is more
_FEWEST_REAL = 0.6  # photos an epoch for each made-up one, if a small dataset has to be repeated
_MOST_PHOTOS = 2000
_AS_OWN = 0.2  # the share of made-up photos that are marked as like the user's
_WORDS = 4  # in a made-up photo
# The share of a made-up vector's distance from the mean that says what it shows. With these, the
# best name is about as near as it is to a real photo.
_THING_SIGNAL, _SCENE_SIGNAL, _CLUSTER_SIGNAL = 0.4, 0.8, 0.8
_BATCH = 256


def repeats(settings: Config, photos: int) -> float:
    """The passes an epoch over a small dataset, so that rehearsal does not outweigh it."""
    return max(1, _FEWEST_REAL * settings.finetune.rehearsal * _FEWEST_AN_EPOCH / photos)


def rehearsals(
    settings: Config, base: TrainedModel, vocabulary: Vocabulary, real: Split
) -> list[tuple["Rehearsal", float]]:
    """Each with its passes an epoch. `base` and `real` are on the device."""
    count = settings.finetune.rehearsal * max(_FEWEST_AN_EPOCH, _SHARE_AN_EPOCH * len(real))
    needed = min(math.ceil(count * settings.training.epochs), _MOST_PHOTOS)
    vectors = made_up_vectors(base.network, needed, settings.seed).to(real.device)
    if not isinstance(base.network, OpenVocabularyModel):
        made_up = Rehearsed(base, real, vectors, settings.seed)
        return [(Rehearsal(made_up, base, vocabulary), count / len(made_up))]
    made_up = Rehearsed(base, real, _of_other_things(base.network, vectors, real), settings.seed)
    parts = [made_up]
    # Captions of several sentences are a style for every photo, not facts about a few.
    if not vocabulary.tokenizer.punctuation:
        parts.append(Rehearsed(base, real, None, settings.seed))
    return [(OpenRehearsal(part, base, vocabulary), count / len(part)) for part in parts]


@torch.no_grad()
def made_up_vectors(network: CaptionModel, count: int, seed: int) -> Tensor:
    """[count, dim], on the host.

    Half are of one name, as a photo of a thing is. The rest are scenes of a few common words.
    """
    generator = torch.Generator().manual_seed(seed)
    mean, std = network.image.mean.cpu(), network.image.std.cpu()
    noise = torch.randn(count, len(mean), generator=generator) * std
    if not (isinstance(network, GatedModel) and network.hints):
        return normalize(mean + noise)
    markers = len(Vocabulary.MARKERS)
    lexicon = network.hints.lexicon[markers:].float().cpu()
    frequency = (-0.7 * network.rarity[markers:].cpu()).exp()
    words = frequency.multinomial(count * _WORDS, replacement=True, generator=generator)
    signal = (lexicon - lexicon.mean(dim=0))[words].unflatten(0, (count, _WORDS)).sum(dim=1)
    share = torch.full((count, 1), _SCENE_SIGNAL)
    if isinstance(network, OpenVocabularyModel):
        chances = (network.scorer.prior.cpu() / 2).exp()
        names = chances.multinomial((count + 1) // 2, replacement=True, generator=generator)
        named = network.scorer.centred(names.to(network.rarity.device)).cpu()
        signal[: len(names)] = normalize(named) + 0.3 * normalize(signal[: len(names)])
        share[: len(names)] = _THING_SIGNAL
        if len(network.own_photos):  # it was fine-tuned before
            clusters = torch.randint(len(network.own_photos), (count // 4,), generator=generator)
            signal[count - len(clusters) :] = network.own_photos.cpu()[clusters, : len(mean)]
            share[count - len(clusters) :] = _CLUSTER_SIGNAL
    signal = share * std.norm() * normalize(signal)
    return normalize(mean + signal + (1 - share**2) ** 0.5 * noise)


@torch.no_grad()
def _of_other_things(network: OpenVocabularyModel, vectors: Tensor, real: Split) -> Tensor:
    """`vectors` less those with the subject of a real photo, whose wording the user teaches."""

    def subjects(parts: Iterable[Tensor]) -> list[int]:
        evidence = (network.scorer(part.to(vectors.device)) for part in parts)
        return [name for each in evidence for name in each.probability.argmax(dim=1).tolist()]

    taken = set(subjects(real.unit_vectors(range(min(len(real), _MOST_PHOTOS)))))
    others = [i for i, name in enumerate(subjects(vectors.split(_BATCH))) if name not in taken]
    return vectors[indices(others, vectors.device)] if others else vectors


class Rehearsed(CaptionedData):
    """Photos with one caption each, which the earlier model drew, in that model's own tokens."""

    def __init__(self, base: TrainedModel, real: Split, vectors: Tensor | None, seed: int) -> None:
        """The `real` photos, or made-up `vectors` that borrow their patches."""
        self.device, self._real, self._vectors = real.device, real, vectors
        count = min(len(real if vectors is None else vectors), _MOST_PHOTOS)
        drawing = base.decoding.changed(sample=True, beam=1, n_best=1, top_k=5, seed=seed)
        self.captions = [
            [[Vocabulary.START, *drawn.words, Vocabulary.END]]
            for photos in torch.arange(count).split(_BATCH)
            for (drawn,) in search(base.network, self.features(photos.tolist()), drawing)
        ]

    @property
    def is_made_up(self) -> bool:
        return self._vectors is not None

    def features(self, photos: Sequence[int]) -> Tensor:
        real = self._real.features([photo % len(self._real) for photo in photos])
        if self._vectors is None:
            return real
        vectors = self._vectors[indices(photos, self.device)]
        return vectors if real.ndim == 2 else torch.cat([vectors[:, None], real[:, 1:]], dim=1)


class Rehearsal:
    """The objective: how far the new model's probabilities are from the earlier one's."""

    def __init__(self, data: Rehearsed, base: TrainedModel, vocabulary: Vocabulary) -> None:
        self.data, self._base = data, base.network
        self._new_ids = vocabulary.encode(base.vocabulary.tokens)  # open names have moved
        self._new_id = indices(self._new_ids, data.device)
        # Where the earlier model ended, the new one may put a mark and go on.
        new_words = vocabulary.learnt_tokens[base.network.learnt :]
        endings = [Vocabulary.END, *vocabulary.encode(word for word in new_words if word in MARKS)]
        self._endings = indices(endings, data.device)

    def size(self, photos: Sequence[int]) -> int:
        return self.data.word_count(photos)

    def __call__(self, network: CaptionModel, photos: Sequence[int]) -> tuple[Tensor, Tensor]:
        # No dropout, so that a model which has forgotten nothing has nothing to learn here.
        network.without_dropout()
        features, captions = self.data.features(photos), [self.data.captions[p] for p in photos]
        renumbered = [[[self._new_ids[token] for token in ids]] for (ids,) in captions]
        with torch.no_grad():
            old_image = self._base.encode_image(features)
        image, old_image = self._contexts(network, network.encode_image(features), old_image)
        merged = merge_with(network, image, make_batch(features, renumbered))
        logprobs = network.logits(image, merged).float().log_softmax(dim=1)
        with torch.no_grad():
            old_merged = merge_with(self._base, old_image, make_batch(features, captions))
            old = self._base.logits(old_image, old_merged).float().softmax(dim=1)
            columns = self._columns(network, image, old_image, old.shape[1])[merged.photo]
            ending = old[:, Vocabulary.END].clone()
            old[:, Vocabulary.END] = 0
            entropy = -(old.xlogy(old).sum() + ending.xlogy(ending).sum())
        loss = -(old * logprobs.gather(1, columns)).sum() - entropy
        loss = loss - (ending * logprobs.index_select(1, self._endings).logsumexp(dim=1)).sum()
        return loss, loss.detach()

    def _contexts(
        self, network: CaptionModel, image: ImageContext, old_image: ImageContext
    ) -> tuple[ImageContext, ImageContext]:
        return image, old_image

    def _columns(
        self, network: CaptionModel, image: ImageContext, old_image: ImageContext, count: int
    ) -> Tensor:
        """[photos, count]: where each of the earlier model's columns is in the new one's logits."""
        device, photos = self._new_id.device, len(image.vector)
        columns = torch.arange(count, device=device).expand(photos, -1)
        photo = torch.arange(photos, device=device)[:, None]
        slots = self._base.tokens(old_image, columns[:, self._base.learnt :], photo)
        moved = network.columns(image, self._new_id[slots], photo)
        return torch.cat([columns[:, : self._base.learnt], moved], dim=1)


class OpenRehearsal(Rehearsal):
    def _contexts(
        self, network: CaptionModel, image: ImageContext, old_image: ImageContext
    ) -> tuple[ImageContext, ImageContext]:
        """The two contexts, with the bit that says whether a photo is like the user's."""
        new, base = cast(OpenVocabularyModel, network), cast(OpenVocabularyModel, self._base)
        assert old_image.is_own is not None
        if self.data.is_made_up:  # some are marked, since unrelated photos near the user's will be
            either = torch.rand(len(image.vector), device=image.vector.device) < _AS_OWN
            return new.as_own(image, either | old_image.is_own), old_image
        never = torch.zeros_like(old_image.is_own)
        return new.as_own(image, never), base.as_own(old_image, never)
