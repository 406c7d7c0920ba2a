"""What a stage of training lowers: cross-entropy, or the negative of CIDEr-D."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Protocol

import torch
from torch import Tensor

from capnet.decoding import DecodingOptions, Hypothesis, search
from capnet.metrics.cider import Cider
from capnet.model import CaptionModel
from capnet.runtime.devices import full_precision, to_device
from capnet.text.tokens import DANGLING
from capnet.text.vocabulary import Vocabulary
from capnet.training.batches import CaptionedData, make_batch
from capnet.training.config import RewardConfig
from capnet.training.loss import drawn_logprobs, merge_batch, merged_loss, word_loss
from capnet.training.presence import PresenceLoss
from capnet.training.swaps import NameSwaps

_PRESENCE_WEIGHT = 0.2
_UNSEEN_BIGRAM = 0.5  # the reward's factor for each bigram that no training caption has


class Objective(Protocol):
    @property
    def data(self) -> CaptionedData: ...

    def size(self, photos: Sequence[int]) -> int:
        """What the sums of a whole batch are divided by."""

    def __call__(self, network: CaptionModel, photos: Sequence[int]) -> tuple[Tensor, Tensor]:
        """The loss to differentiate and the one to report, each summed over `photos`."""


@dataclass(frozen=True)
class Likelihood:
    data: CaptionedData
    smoothing: float
    swaps: NameSwaps | None = None
    presence: PresenceLoss | None = None

    def size(self, photos: Sequence[int]) -> int:
        return self.data.word_count(photos)

    def __call__(self, network: CaptionModel, photos: Sequence[int]) -> tuple[Tensor, Tensor]:
        batch = self.swaps.batch(self.data, photos) if self.swaps else self.data.batch(photos)
        image, merged = merge_batch(network.train(), batch)
        loss = merged_loss(network, image, merged, batch.targets, self.smoothing)
        if self.presence is None:
            return loss, loss.detach()
        presence = self.presence(image, batch.targets, merged.photo)
        return loss + _PRESENCE_WEIGHT * presence, loss.detach()


@dataclass(frozen=True)
class SelfCritical:
    """Rennie et al. 2017, with the mean reward of a photo's other samples as the baseline."""

    data: CaptionedData
    config: RewardConfig
    vocabulary: Vocabulary
    decoding: DecodingOptions

    def size(self, photos: Sequence[int]) -> int:
        return len(photos) * self.config.samples

    def __call__(self, network: CaptionModel, photos: Sequence[int]) -> tuple[Tensor, Tensor]:
        # No dropout, so that the gradient is that of the model which drew the samples.
        network.without_dropout()
        features, count = self.data.features(photos), self.config.samples
        seed, top_k = int(torch.randint(2**31, ())), self.config.top_k
        options = DecodingOptions(sample=True, beam=count, n_best=count, top_k=top_k, seed=seed)
        options = options.changed(max_length=self.decoding.max_length)
        with full_precision(features.device):
            drawn = search(network, features.detach(), options)
        rewards = [torch.tensor(self.rewards(*pair)) for pair in zip(photos, drawn, strict=True)]
        advantages = torch.cat(
            [(reward - reward.mean()) * count / (count - 1) for reward in rewards]
        )
        batch = make_batch(
            features, [[[Vocabulary.START, *_ids(h)] for h in draws] for draws in drawn]
        )
        logprobs = drawn_logprobs(network, batch, top_k)
        loss = -(to_device(advantages, features.device)[batch.caption] * logprobs).sum()
        if self.config.likelihood:
            written = make_batch(features, [self.data.captions[photo] for photo in photos])
            loss = loss + self.config.likelihood * word_loss(network.train(), written)
        return loss, to_device(-torch.cat(rewards).sum(), features.device)

    def rewards(self, photo: int, captions: Sequence[Hypothesis]) -> list[float]:
        """CIDEr-D over 100, with the end token as a word, reduced for bad grammar."""
        references = [caption[1:] for caption in self.data.captions[photo]]
        scores = self._cider.scores([_ids(caption) for caption in captions], references)
        return [
            s / 100 * self._grammar_factor(caption)
            for s, caption in zip(scores, captions, strict=True)
        ]

    def _grammar_factor(self, caption: Hypothesis) -> float:
        """CIDEr pays for a rare word wherever it stands, as in "a greyhounds"."""
        if not caption.finished or self.vocabulary.tokens[caption.words[-1]] in DANGLING:
            return 0
        return _UNSEEN_BIGRAM ** sum(pair not in self._bigrams for pair in pairwise(_ids(caption)))

    @cached_property
    def _bigrams(self) -> set[tuple[int, int]]:
        return {pair for photo in self.data.captions for ids in photo for pair in pairwise(ids)}

    @cached_property
    def _cider(self) -> Cider:
        return Cider([[caption[1:] for caption in photo] for photo in self.data.captions])


def _ids(caption: Hypothesis) -> tuple[int, ...]:
    return (*caption.words, Vocabulary.END) if caption.finished else caption.words
