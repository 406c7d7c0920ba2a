"""Texts to vectors in the encoder's space, through the cache."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from capnet.encoders import Encoder
from capnet.encoders.spec import Features
from capnet.features.cache import FeatureCache
from capnet.features.photos import CHUNK, in_chunks
from capnet.runtime.progress import progress
from capnet.runtime.workers import workers


class TextEmbedder:
    def __init__(self, encoder: Encoder, *, need_cache: bool = True) -> None:
        spec, self._embed = encoder.text()
        self._dim, self._device = encoder.shape[-1], encoder.device
        self._cache = FeatureCache(
            spec, (self._dim,), required=need_cache, no_cache=encoder.no_cache
        )

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """[texts, dim], each at length 1."""
        keys = [hashlib.sha256(text.encode(errors="replace")).hexdigest() for text in texts]
        by_key = self._cache.get(keys)
        self._cache.put({}, hits=by_key)
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in by_key}
        shown = progress(missing, "embedding text", "text") if len(missing) > 4 * CHUNK else missing
        for chunk in in_chunks(shown):
            vectors = self._vectors([missing[key] for key in chunk])
            fresh = dict(zip(chunk, vectors, strict=True))
            self._cache.put(fresh)
            by_key |= fresh
        table = np.array([by_key[key] for key in keys], np.float32).reshape(-1, self._dim)
        return normalize(torch.from_numpy(table))

    def _vectors(self, texts: list[str]) -> Iterable[Features]:
        """A GPU takes them together, from this thread. A CPU takes one on each core."""
        if self._device.type != "cpu":
            return self._embed(texts)
        return workers().encoding.map(lambda text: self._embed([text])[0], texts)
