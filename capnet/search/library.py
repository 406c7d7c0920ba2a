"""A folder of photos that can be searched: a shortlist by pooled vectors, then by likelihood."""

import logging
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from capnet.encoders import architecture
from capnet.errors import CapnetError, PhotoError
from capnet.features.photos import Encoded, Extractor, open_encoder
from capnet.features.texts import TextEmbedder
from capnet.markup.pages import render
from capnet.model.folder import ModelSource, TrainedModel, load_model
from capnet.model.merge import MergeModel
from capnet.photos.find import find_photos
from capnet.photos.load import Photo
from capnet.photos.thumbnails import thumbnail
from capnet.runtime.devices import exclusive, pick_device, to_device
from capnet.runtime.workers import on_one_core
from capnet.search.index import Index, index_path, load_index, save_index, with_photos, with_words
from capnet.search.likelihood import Query
from capnet.search.words import find_words
from capnet.storage.files import user_path
from capnet.text.tokens import MAX_CAPTION_WORDS, check_length, tokenize

log = logging.getLogger(__name__)

_SHORTLIST = 32
_ROUGH_SHORTLIST = 512  # without a text tower
_SAMPLE = 64  # photos from which that shortlist's direction is worked out
_SIMILARITY_WEIGHT = 200.0  # nats for a cosine of 1 between the photo's vector and the query's
_BATCH = 256


@dataclass(frozen=True, kw_only=True)
class Hit:
    image: str
    score: float  # comparable only within one query

    def _repr_html_(self) -> str:
        return render("notebook", [(thumbnail(self.image), self.image, f"{self.score:.1f}")], 0)


class Library:
    """Make one with `Library.open`."""

    def __init__(
        self,
        folder: Path,
        model: TrainedModel,
        device: torch.device,
        speed: str | None = None,
        no_cache: bool = False,
    ) -> None:
        if not isinstance(model.network, MergeModel):
            raise CapnetError("search needs a merge model: an inject model's LSTM reads the photo")
        with exclusive(device):
            self._folder, self._network = folder, model.network.to(device)
        self._vocabulary, self._device = model.vocabulary, device
        encoder = open_encoder(model, device, speed, no_cache)
        self._extractor = Extractor(encoder, need_cache=False, hold=True)
        has_tower = architecture(encoder.spec).text
        self._embed = TextEmbedder(encoder, need_cache=False) if has_tower else None
        self._path = None if no_cache else index_path(folder, encoder.spec)
        dim = encoder.shape[-1]
        self._index = load_index(self._path, dim) if self._path else Index.empty(0, dim)
        self.unreadable: list[PhotoError] = []

    @classmethod
    def open(
        cls,
        folder: str | os.PathLike[str],
        model: ModelSource = None,
        *,
        device: str | None = None,
        speed: str | None = None,
        no_cache: bool = False,
    ) -> Self:
        """Index the photos under `folder`, or bring its index up to date."""
        path = _folder(folder)
        library = cls(path, load_model(model), pick_device(device), speed, no_cache)
        library.update()
        return library

    def __len__(self) -> int:
        return len(self._index.names)

    @property
    def names(self) -> list[str]:
        """The indexed photos' paths, under the folder."""
        return self._index.names

    def update(self) -> None:
        """Take in the photos that were added, changed, moved or deleted."""
        self.update_to(find_photos([self._folder]))

    def update_to(self, photos: Iterable[Photo | PhotoError]) -> None:
        """Index only these of the folder's photos."""
        folder = _folder(self._folder)
        index, self.unreadable = with_photos(self._index, folder, self._extractor, photos)
        index = with_words(index, folder)
        for error in self.unreadable:
            log.warning("skipped %s", error)
        if self._path and index is not self._index:
            save_index(index, self._path)
            self._extractor.cache.trim()
        self._index = index

    def search(self, query: str, top: int = 10, *, only_fitting: bool = False) -> list[Hit]:
        """The `top` photos, best first. `only_fitting` leaves out those far from the query."""
        check_query(query, top)
        if not len(self):
            return []
        with exclusive(self._device):
            return on_one_core(self._device, self._search, query, top, only_fitting).result()

    @torch.no_grad()
    def _search(self, query: str, top: int, only_fitting: bool) -> list[Hit]:
        words, vectors = self._vocabulary.tokenize(query), self._index.vectors
        sentence = Query(self._network, self._vocabulary.encode(words))
        matches = find_words(query, self._index.words, lambda word: word in self._vocabulary)
        prior = matches.scores  # what is added to the likelihood
        if self._embed:  # it reads any word, in the model's vocabulary or not
            similarity = vectors @ self._embed([query])[0]
            prior = prior + _SIMILARITY_WEIGHT * similarity
            least = architecture(self._extractor.encoder.spec).fitting_similarity
            fits = (similarity >= least) | matches.has_all | (not only_fitting)
            rough, count = prior.where(fits, -math.inf), _SHORTLIST
        elif any(word in self._vocabulary for word in words):
            if any(word not in self._vocabulary for word in words):
                log.warning("%s", self._unknown_message(words))
            sample = to_device(vectors[:: math.ceil(len(self) / _SAMPLE)], self._device)
            rough, count = prior + vectors @ sentence.direction(sample).cpu(), _ROUGH_SHORTLIST
        elif matches.has_any.any():
            rough, count = prior.where(matches.has_any, -math.inf), _ROUGH_SHORTLIST
        else:
            raise CapnetError(self._unknown_message(words))
        count = max(count, 2 * top)
        shortlists = _best(rough, count), _best(rough.where(matches.has_all, -math.inf), count)
        scores: dict[int, float] = {}
        for some in torch.cat(shortlists).unique().split(_BATCH):
            rows, features = self._features(some.tolist())
            if rows:
                totals = sentence.logprobs(features).cpu() + prior[rows]
                scores |= zip(rows, totals.tolist(), strict=True)
        scores = _lifted(scores, {row for row in scores if matches.has_all[row]})
        return [
            Hit(image=str(self._folder / self._index.names[row]), score=scores[row])
            for row in sorted(scores, key=lambda row: -scores[row])[:top]
        ]

    def _features(self, rows: list[int]) -> tuple[list[int], Tensor]:
        """Patches come from the feature cache. A photo that is not there is encoded again."""
        if len(self._extractor.encoder.shape) == 1:
            return rows, to_device(self._index.vectors[rows], self._device)
        digests = {row: self._index.digest(row) for row in rows}
        cached = self._extractor.cache.get(list(digests.values()))
        by_row = {row: cached[digest] for row, digest in digests.items() if digest in cached}
        lost = [row for row in rows if row not in by_row]
        again = self._extractor.each(self._folder / self._index.names[row] for row in lost)
        for row, result in zip(lost, again, strict=True):
            if isinstance(result, Encoded):
                by_row[row] = result.features
        features = torch.from_numpy(np.array(list(by_row.values())))
        return list(by_row), to_device(features, self._device).float()

    def _unknown_message(self, words: list[str]) -> str:
        named = ", ".join(repr(word) for word in words if word not in self._vocabulary)
        return f"this model does not know {named}, and its encoder has no text tower"


def _best(scores: Tensor, count: int) -> Tensor:
    """The rows of the highest scores, without any at minus infinity."""
    best = scores.topk(min(len(scores), count))
    return best.indices[best.values > -math.inf]


def _lifted(scores: dict[int, float], first: set[int]) -> dict[int, float]:
    """With the rows of `first` raised together, so that all of them beat all the others."""
    others = [score for row, score in scores.items() if row not in first]
    if not (first and others):
        return scores
    lift = max(0.0, max(others) + 1 - min(scores[row] for row in first))
    return {row: score + lift if row in first else score for row, score in scores.items()}


def check_query(query: str, top: int) -> None:
    check_length(query, MAX_CAPTION_WORDS, "the query")
    if top < 1:
        raise CapnetError(f"`top` is {top}, but should be at least 1")
    if not tokenize(query):
        raise CapnetError("the query has no words")


def _folder(folder: str | os.PathLike[str]) -> Path:
    if not (path := user_path(folder)).is_dir():
        raise CapnetError(f"{path}: no such folder")
    return path
