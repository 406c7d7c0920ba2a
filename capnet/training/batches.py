"""Photos and their captions as the tensors of one step, with every index worked out on the host."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from capnet.model import RowLayout
from capnet.runtime.devices import to_device
from capnet.text.vocabulary import Vocabulary
from capnet.training.config import TextConfig

_CPU_CAPTIONS = 40  # the most that are padded to one length

Ids = Sequence[int]  # a caption, from the start token on


@dataclass(frozen=True)
class Batch:
    """A row is one word to predict. Rows go by photo, then by caption."""

    features: Tensor  # [photos, ...]
    groups: list[tuple[Tensor, Tensor]]  # padded words [captions, time], and each caption's photo
    source: Tensor  # [rows]: each row's state among those of all groups, laid end to end
    rows: RowLayout
    targets: Tensor  # [rows]: the word that follows, as an index
    caption: Tensor  # [rows]: which of the batch's captions it belongs to


def make_batch(features: Tensor, captions: Sequence[Sequence[Ids]]) -> Batch:
    """`features` are on the device already, and `captions` holds those of each photo."""
    flat = [caption for of_photo in captions for caption in of_photo]
    caption_photo = np.repeat(np.arange(len(captions)), list(map(len, captions)))
    lengths = np.array([len(caption) - 1 for caption in flat])
    ids = np.full((len(flat), lengths.max() + 1), Vocabulary.PAD)
    ids[np.arange(ids.shape[1]) <= lengths[:, None]] = np.concatenate(flat)

    def moved(array: np.ndarray) -> Tensor:
        return to_device(torch.from_numpy(array).long(), features.device)

    # A CPU pays for padding, which is half of a batch unless captions are grouped by length.
    parts = math.ceil(len(flat) / _CPU_CAPTIONS) if features.is_cpu else 1
    groups, starts, used = [], np.empty_like(lengths), 0
    for members in np.array_split(lengths.argsort(kind="stable"), parts):
        longest = lengths[members].max()
        groups.append((moved(ids[members, :longest]), moved(caption_photo[members])))
        starts[members] = used + longest * np.arange(len(members))
        used += longest * len(members)

    caption, time = np.nonzero(np.arange(ids.shape[1]) < lengths[:, None])
    photo = caption_photo[caption]
    within = np.arange(len(photo)) - np.searchsorted(photo, photo)
    width = int(within.max()) + 1
    return Batch(
        features,
        groups,
        source=moved(starts[caption] + time),
        rows=RowLayout(moved(photo * width + within), width),
        targets=moved(ids[caption, time + 1]),
        caption=moved(caption),
    )


class CaptionedData(ABC):
    """What batches are drawn from: real or made-up photos, each with its captions."""

    device = torch.device("cpu")
    cut = 0  # how many captions were too long

    def __init__(
        self, captions: Iterable[Sequence[str]], vocabulary: Vocabulary, text: TextConfig
    ) -> None:
        self.captions: list[list[list[int]]] = []
        for texts in captions:
            encoded = []
            for caption in texts:
                ids = vocabulary.encode(vocabulary.tokenize(caption))
                too_long = len(ids) > text.max_length
                self.cut += too_long
                # A cut caption gets no end token, or the model would learn to stop mid-sentence.
                ids = ids[: text.max_length] if too_long else [*ids, Vocabulary.END]
                encoded.append([Vocabulary.START, *ids])
            self.captions.append(encoded)

    def __len__(self) -> int:
        return len(self.captions)

    @abstractmethod
    def features(self, photos: Sequence[int]) -> Tensor:
        """On the device."""

    def move_to(self, device: torch.device) -> None:
        self.device = device

    def groups(self, size: int) -> list[list[int]]:
        return [group.tolist() for group in torch.arange(len(self)).split(size)]

    def word_count(self, photos: Sequence[int]) -> int:
        return sum(len(caption) - 1 for photo in photos for caption in self.captions[photo])

    def batch(self, photos: Sequence[int], *, shift: int = 0) -> Batch:
        """With `shift`, each photo's captions get the image of the photo that much further on."""
        features = self.features([(photo + shift) % len(self) for photo in photos])
        return make_batch(features, [self.captions[photo] for photo in photos])
