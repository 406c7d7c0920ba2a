"""Texts to vectors in the encoder's space, through the cache."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from capnet.encoders import Encoder
from capnet.extraction import in_chunks
from capnet.features import FeatureCache
from capnet.progress import progress


def embed_texts(encoder: Encoder, texts: Sequence[str]) -> Tensor:
    """[texts, dim], each at length 1."""
    keys = [hashlib.sha256(text.encode(errors="replace")).hexdigest() for text in texts]
    spec, embed = encoder.text()
    cache = FeatureCache(spec, encoder.shape[-1:])
    found = cache.get(keys)
    missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
    shown: Iterable[str] = progress(missing, "embedding text", "text", len(missing))
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for chunk in in_chunks(shown):
            fresh = dict(zip(chunk, pool.map(embed, [missing[k] for k in chunk]), strict=True))
            cache.put(fresh)
            found |= fresh
    return normalize(torch.from_numpy(np.array([found[key] for key in keys])))
