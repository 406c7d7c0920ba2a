"""How similar an article's sentences, phrases and words are to a photo, in SigLIP's space.

Embedding a text takes a third as long as encoding a photo. So of the phrases, only those that the
sentences and the word counts make likely are embedded.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from capnet.captioner import Captioner
from capnet.errors import PhotoError
from capnet.features.photos import Encoded
from capnet.features.texts import TextEmbedder
from capnet.metrics.segments import Numbers
from capnet.model.folder import load_model
from capnet.model.gated import GatedModel
from capnet.model.parts import unit_vectors
from capnet.news.article.reading import FEWEST_WORDS, Article, Mention, rarity
from capnet.photos.load import Photo
from capnet.runtime.devices import exclusive
from capnet.runtime.workers import on_one_core

_MOST_SENTENCES = 80
_MOST_PHRASES = 18


@dataclass(frozen=True)
class PhotoEvidence:
    """The shipped merge model's outputs for a photo."""

    vectors: Numbers  # [2, dim]: the unit vector, and the same minus the mean photo's
    hints: dict[str, float]  # by vocabulary word: its similarity to the photo, as a z-score
    scene: tuple[str, ...]  # the words of its caption


@dataclass(frozen=True)
class Match:
    article: Article
    photo: PhotoEvidence
    sentences: dict[int, Numbers]  # by number: similarity to each of the photo's two vectors
    phrases: dict[Mention, Numbers]


class Matcher:
    def __init__(self, device: torch.device, no_cache: bool) -> None:
        self._captioner = Captioner(load_model(), device, no_cache=no_cache)
        self._model, self._extractor = self._captioner.model, self._captioner.extractor
        self._embed = TextEmbedder(self._extractor.encoder, need_cache=False)

    def evidence(self, photos: Iterable[Photo]) -> Iterator[PhotoEvidence | PhotoError]:
        for chunk in self._extractor.chunks(photos):
            readable = [result for result in chunk.results if isinstance(result, Encoded)]
            with exclusive(device := self._extractor.encoder.device):
                found = on_one_core(device, self._evidence, readable).result() if readable else []
            evidence = iter(found)
            for result in chunk.results:
                yield result if isinstance(result, PhotoError) else next(evidence)

    def match(self, article: Article, photo: PhotoEvidence) -> Match:
        sentences = self.sentences(article, photo)
        phrases = _likely_phrases(article, photo, z_scores(sentences))
        values = self._similarities([phrase.text for phrase in phrases], photo)
        return Match(article, photo, sentences, dict(zip(phrases, values, strict=True)))

    def sentences(self, article: Article, photo: PhotoEvidence) -> dict[int, Numbers]:
        def priority(number: int) -> float:
            words = set(article.words[number])
            return sum(_importance(word, article, photo) for word in words) / math.sqrt(len(words))

        numbers = range(len(article.words))
        long_enough = [i for i in numbers if len(article.words[i]) >= FEWEST_WORDS] or numbers
        chosen = sorted(sorted(long_enough, key=priority, reverse=True)[:_MOST_SENTENCES])
        values = self._similarities([article.sentences[i].text for i in chosen], photo)
        return dict(zip(chosen, values, strict=True))

    def _similarities(self, texts: Sequence[str], photo: PhotoEvidence) -> Numbers:
        return self._embed(texts).numpy() @ photo.vectors.T

    @torch.inference_mode()
    def _evidence(self, photos: Sequence[Encoded]) -> list[PhotoEvidence]:
        network, words = self._model.network, self._model.vocabulary.learnt_tokens
        assert isinstance(network, GatedModel)
        assert network.hints
        features = self._extractor.stack(photos)
        captions = self._captioner.request().captions(features)
        unit = unit_vectors(features)
        centred = unit - network.image.mean
        vectors = torch.stack([unit, centred], dim=1).cpu().numpy()
        return [
            PhotoEvidence(pair, dict(zip(words, hints, strict=True)), tuple(caption.text.split()))
            for pair, hints, caption in zip(
                vectors, network.hints(centred).tolist(), captions, strict=True
            )
        ]


def z_scores(similarities: dict[int, Numbers]) -> dict[int, float]:
    """Each text's similarity to the photo, standardised over these texts."""
    values = np.array([pair[0] for pair in similarities.values()])
    return dict(zip(similarities, (values - values.mean()) / (values.std() + 0.005), strict=True))


def _importance(word: str, article: Article, photo: PhotoEvidence) -> float:
    frequency = 0.7 * math.log(article.counts[word] or 1)
    return rarity(word) ** 2 * math.exp(frequency + 0.3 * max(0, photo.hints.get(word, 1)))


def _likely_phrases(article: Article, photo: PhotoEvidence, z: dict[int, float]) -> list[Mention]:
    by_word: dict[str, list[float]] = {}
    for number, z_score in z.items():
        for word in set(article.words[number]):
            by_word.setdefault(word, []).append(z_score)
    importance = {
        word: _importance(word, article, photo) * math.exp(0.4 * (max(zs) + sum(zs) / len(zs)))
        for word, zs in by_word.items()
    }

    def priority(phrase: Mention) -> float:
        total = sum(importance.get(word, 0) for word in phrase.words)
        return total / math.sqrt(len(phrase.words)) * (1.5 if phrase.is_name else 1)

    remaining = sorted(article.mentions, key=priority, reverse=True)[: 20 * _MOST_PHRASES]
    chosen: list[Mention] = []
    while remaining and len(chosen) < _MOST_PHRASES:
        chosen.append(best := max(remaining, key=priority))
        remaining.remove(best)
        # Discount its words, so that the next phrase is about something else.
        importance |= {word: 0.25 * importance.get(word, 0) for word in best.words}
    return chosen
