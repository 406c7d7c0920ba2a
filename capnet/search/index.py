"""A folder's index: each photo's name, its pooled vector, and the words that people gave it."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
import xxhash
from torch import Tensor

from capnet.errors import CapnetError, NewerFormatError, PhotoError, reason
from capnet.features.photos import Extractor
from capnet.model.parts import unit_vectors
from capnet.photos.load import Photo
from capnet.photos.pairs import Listings
from capnet.runtime.progress import progress
from capnet.search.words import written_words
from capnet.storage.encoder_spec import EncoderSpec
from capnet.storage.files import cache_root, content_hash
from capnet.storage.tensors import read_tensors, write_tensors

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
_KIND = "search-index"
_UNREAD = 0  # the word state of a photo whose words are still to be read

FileState = tuple[int, int, int]  # its size, and when its content and its entry last changed


@dataclass(frozen=True)
class Index:
    names: list[str]  # under the folder
    states: Tensor  # [photos, 3]: each one's `FileState`
    digests: Tensor  # [photos, 32] bytes, for the feature cache
    vectors: Tensor  # [photos, dim] at length 1
    words: list[str]  # each photo's `written_words`
    word_states: Tensor  # [photos]: a hash of the states of the files that they came from

    @classmethod
    def empty(cls, photos: int, dim: int) -> Self:
        states = torch.zeros((photos, 3), dtype=torch.int64)
        digests = torch.zeros((photos, 32), dtype=torch.uint8)
        return cls([], states, digests, torch.zeros((photos, dim)), [], _unread(photos))

    def digest(self, row: int) -> str:
        return bytes(self.digests[row].tolist()).hex()


def index_path(folder: Path, encoder: EncoderSpec) -> Path:
    """In the cache, so that the folder itself may be read-only."""
    key = content_hash([os.path.realpath(folder), encoder.identity()])
    return cache_root() / "indexes" / f"library-{key[:16]}.safetensors"


def load_index(path: Path, dim: int) -> Index:
    """An index that is missing or damaged is an empty one, to be built again."""
    try:
        tensors, notes = read_tensors(path, _KIND, FORMAT_VERSION)
    except NewerFormatError:
        raise
    except CapnetError:
        return Index.empty(0, dim)
    names = _unpacked(tensors["names"])
    if len(names) != len(tensors["vectors"]):
        return Index.empty(0, dim)
    if notes["version"] == 1:
        words, word_states = [""] * len(names), _unread(len(names))
    else:
        words, word_states = _unpacked(tensors["words"]), tensors["word_states"]
    vectors = tensors["vectors"].float()
    return Index(names, tensors["states"], tensors["digests"], vectors, words, word_states)


def save_index(index: Index, path: Path) -> None:
    packed = {"names": _packed(index.names), "words": _packed(index.words)}
    tensors = vars(index) | packed | {"vectors": index.vectors.half()}
    try:
        write_tensors(path, _KIND, FORMAT_VERSION, tensors, {})
    except CapnetError as error:
        log.warning("the index will be built again next time. %s", error)


def with_photos(
    old: Index, folder: Path, extractor: Extractor, photos: Iterable[Photo | PhotoError]
) -> tuple[Index, list[PhotoError]]:
    """`old` itself if nothing has changed. A photo that has only moved is in the feature cache."""
    states, errors = _scan(folder, photos)
    # Each photo's row in `old` followed by `new`.
    old_states = zip(old.names, old.states.tolist(), strict=True)
    rows = {
        name: row for row, (name, was) in enumerate(old_states) if states.get(name) == tuple(was)
    }
    fresh = [name for name in states if name not in rows]
    results = extractor.each(folder / name for name in fresh)
    new = Index.empty(len(fresh), old.vectors.shape[1])
    for i, result in enumerate(progress(results, "indexing", "photo", len(fresh))):
        if isinstance(result, PhotoError):
            errors.append(result)
            continue
        rows[fresh[i]] = len(old.names) + i
        new.digests[i] = torch.tensor(list(bytes.fromhex(result.digest)))
        new.vectors[i] = unit_vectors(torch.tensor(result.features[None]).float())[0].half()
    names = [name for name in states if name in rows]
    order = [rows[name] for name in names]
    if order == list(range(len(old.names))):
        return old, errors
    index = Index(
        names,
        torch.tensor([states[name] for name in names], dtype=torch.int64).view(-1, 3),
        torch.cat([old.digests, new.digests])[order],
        torch.cat([old.vectors, new.vectors])[order],
        [old.words[row] if row < len(old.words) else "" for row in order],
        torch.cat([old.word_states, new.word_states])[order],
    )
    return index, errors


def with_words(index: Index, folder: Path) -> Index:
    """They are read again for a new or changed photo, and where a file beside it has changed."""
    listings, old_states = Listings(), index.word_states.tolist()
    states = [_state_beside(os.path.join(folder, name), listings) for name in index.names]
    changed = [row for row, state in enumerate(states) if state != old_states[row]]
    words = list(index.words)
    for row in progress(changed, "reading descriptions", "photo", len(changed)):
        try:
            words[row] = written_words(folder / index.names[row], listings)
        except CapnetError as error:
            log.warning("a photo's description is not searched. %s", error)
            words[row], states[row] = "", _UNREAD
    if states == old_states:
        return index
    return replace(index, words=words, word_states=torch.tensor(states, dtype=torch.int64))


def _state_beside(photo: str, listings: Listings) -> int:
    folder, name = os.path.split(photo)
    states = []
    for other in listings.related_names(folder, name):
        with suppress(OSError):
            states.append((other, _state(os.path.join(folder, other))))
    digest = xxhash.xxh3_64_intdigest(ascii(states).encode())
    return digest >> 1 | 1  # it fits an int64, and is not _UNREAD


def _state(path: str) -> FileState:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _unread(photos: int) -> Tensor:
    return torch.full((photos,), _UNREAD, dtype=torch.int64)


def _packed(texts: list[str]) -> Tensor:
    content = "".join(f"{text}\0" for text in texts).encode(errors="surrogateescape")
    return torch.tensor(np.frombuffer(content, np.uint8))


def _unpacked(content: Tensor) -> list[str]:
    return content.numpy().tobytes().decode(errors="surrogateescape").split("\0")[:-1]


def _scan(
    folder: Path, photos: Iterable[Photo | PhotoError]
) -> tuple[dict[str, FileState], list[PhotoError]]:
    """Each photo's state, by its name under `folder`."""
    states, errors = {}, []
    above = len(str(folder / "_")) - 1  # the folder's part of each path, which "." does not have
    for photo in photos:
        if isinstance(photo, PhotoError):
            errors.append(photo)
            continue
        path = str(photo)
        try:
            states[path[above:]] = _state(path)
        except OSError as error:
            errors.append(PhotoError(path, reason(error)))
    return states, errors
