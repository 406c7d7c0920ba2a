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
from capnet.photos.find import find_photos
from capnet.photos.pairs import Listings
from capnet.runtime.progress import progress
from capnet.search.words import written_words
from capnet.storage.encoder_spec import EncoderSpec
from capnet.storage.files import cache_root, content_hash
from capnet.storage.tensors import read_tensors, write_tensors

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
_KIND = "search-index"
_UNREAD = 0  # as a word state


@dataclass(frozen=True)
class Index:
    names: list[str]  # under the folder
    states: Tensor  # [photos, 3]: the file's size, and when its content and its entry last changed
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


def updated(
    old: Index, folder: Path, extractor: Extractor, photos: Iterable[Path] | None = None
) -> tuple[Index, list[PhotoError]]:
    """`old` itself if nothing has changed."""
    index, errors = _with_new_photos(old, folder, extractor, photos)
    return _with_new_words(index, folder), errors


def _with_new_photos(
    old: Index, folder: Path, extractor: Extractor, photos: Iterable[Path] | None
) -> tuple[Index, list[PhotoError]]:
    """A photo that has only moved is in the feature cache."""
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
        [old.words[row] if row < len(old.words) else "" for row in rows.tolist()],
        torch.cat([old.word_states, new.word_states])[rows],
    )
    return index, errors


def _with_new_words(index: Index, folder: Path) -> Index:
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
    return (
        xxhash.xxh3_64_intdigest(ascii(states).encode()) >> 1 | 1
    )  # it fits an int64, and is not _UNREAD


def _state(path: str) -> tuple[int, int, int]:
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
            state = _state(path := str(photo))
        except OSError as error:
            errors.append(PhotoError(path, reason(error)))
            continue
        names.append(path[above:])
        states.append(state)
    return names, states, errors
