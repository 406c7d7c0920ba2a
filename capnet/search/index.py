"""A folder's index: each photo's name, the state of its file, and its pooled vector."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from capnet.errors import CapnetError, NewerFormatError, PhotoError, reason
from capnet.features.photos import Extractor
from capnet.model.parts import unit_vectors
from capnet.photos.find import find_photos
from capnet.runtime.progress import progress
from capnet.storage.encoder_spec import EncoderSpec
from capnet.storage.files import cache_root, content_hash
from capnet.storage.tensors import read_tensors, write_tensors

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_KIND = "search-index"


@dataclass(frozen=True)
class Index:
    names: list[str]  # under the folder
    states: Tensor  # [photos, 3]: the file's size, and when its content and its entry last changed
    digests: Tensor  # [photos, 32] bytes, for the feature cache
    vectors: Tensor  # [photos, dim] at length 1

    @classmethod
    def empty(cls, photos: int, dim: int) -> Self:
        states = torch.zeros((photos, 3), dtype=torch.int64)
        digests = torch.zeros((photos, 32), dtype=torch.uint8)
        return cls([], states, digests, torch.zeros((photos, dim)))

    def digest(self, row: int) -> str:
        return bytes(self.digests[row].tolist()).hex()


def index_path(folder: Path, encoder: EncoderSpec) -> Path:
    """In the cache, so that the folder itself may be read-only."""
    key = content_hash([os.path.realpath(folder), encoder.identity()])
    return cache_root() / "indexes" / f"library-{key[:16]}.safetensors"


def load_index(path: Path, dim: int) -> Index:
    """An index that is missing or damaged is an empty one, to be built again."""
    try:
        tensors, _ = read_tensors(path, _KIND, FORMAT_VERSION)
    except NewerFormatError:
        raise
    except CapnetError:
        return Index.empty(0, dim)
    names = os.fsdecode(tensors["names"].numpy().tobytes()).split("\0")[:-1]
    if len(names) != len(tensors["vectors"]):
        return Index.empty(0, dim)
    return Index(names, tensors["states"], tensors["digests"], tensors["vectors"].float())


def save_index(index: Index, path: Path) -> None:
    names = np.frombuffer(os.fsencode("".join(f"{name}\0" for name in index.names)), np.uint8)
    tensors = vars(index) | {"names": torch.tensor(names), "vectors": index.vectors.half()}
    try:
        write_tensors(path, _KIND, FORMAT_VERSION, tensors, {})
    except CapnetError as error:
        log.warning("the index will be built again next time. %s", error)


def updated(
    old: Index, folder: Path, extractor: Extractor, photos: Iterable[Path] | None = None
) -> tuple[Index, list[PhotoError]]:
    """`old` itself if nothing has changed. A photo that has only moved is in the feature cache."""
    names, states, errors = _scan(folder, photos)
    old_keys = zip(old.names, map(tuple, old.states.tolist()), strict=True)
    known = {key: row for row, key in enumerate(old_keys)}
    rows = torch.tensor([known.get(key, -1) for key in zip(names, states, strict=True)]).long()
    good, fresh = rows >= 0, (rows < 0).nonzero()[:, 0].tolist()
    results = extractor.each(folder / names[row] for row in fresh)
    new = Index.empty(len(fresh), old.vectors.shape[1])
    for i, result in enumerate(progress(results, "indexing", "photo", len(fresh))):
        if isinstance(result, PhotoError):
            errors.append(result)
            continue
        good[fresh[i]], rows[fresh[i]] = True, len(old.names) + i
        new.digests[i] = torch.tensor(list(bytes.fromhex(result.digest)))
        new.vectors[i] = unit_vectors(torch.tensor(result.features[None]).float())[0].half()
    if torch.equal(rows := rows[good], torch.arange(len(old.names))):
        return old, errors
    index = Index(
        [name for name, kept in zip(names, good.tolist(), strict=True) if kept],
        torch.tensor(states, dtype=torch.int64).view(-1, 3)[good],
        torch.cat([old.digests, new.digests])[rows],
        torch.cat([old.vectors, new.vectors])[rows],
    )
    return index, errors


def _scan(
    folder: Path, photos: Iterable[Path] | None
) -> tuple[list[str], list[tuple[int, ...]], list[PhotoError]]:
    names, errors = [], []
    states: list[tuple[int, ...]] = []
    above = len(str(folder / "_")) - 1
    for photo in find_photos([folder]) if photos is None else photos:
        if isinstance(photo, PhotoError):
            errors.append(photo)
            continue
        try:
            status = os.stat(path := str(photo))
        except OSError as error:
            errors.append(PhotoError(path, reason(error)))
            continue
        names.append(path[above:])
        states.append((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return names, states, errors
