"""Teaching an open vocabulary to trust the photo for names that no caption has.

In some photos the subject's name is swapped for an open name of its family, and the image vector is
reflected from the old name's text vector to the new one's. So the photo is as near the new name as
it was to the old, and the captions say the same of it.

A swap keeps a caption's length, so it is made in the batch, and the host never reads which it was.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from capnet.model.open_vocabulary import NO_NAME, OpenVocabularyModel
from capnet.model.parts import unit_vectors
from capnet.runtime.devices import full_precision, indices, to_device
from capnet.text.vocabulary import Vocabulary
from capnet.training.batches import Batch, CaptionedData

_SUBJECT_RANK = 8  # a photo's subject is among this many of its likeliest names
_NEIGHBOURS = 150  # the new name is one of this many that are nearest the old
_SEARCHED = 10 * _NEIGHBOURS  # and among this many nearest names of any family
_KEPT_FAMILIES = ("person", "part")
_KEPT = -1  # the group of the names in those families


class NameSwaps:
    def __init__(self, network: OpenVocabularyModel, share: float) -> None:
        """`share` of the photos get a swap, if they have a subject."""
        self._network, self._share = network, share

    def batch(self, data: CaptionedData, photos: Sequence[int]) -> Batch:
        batch = data.batch(photos)
        chosen = (torch.rand(len(photos)) < self._share).nonzero()[:, 0]
        draws = torch.rand(len(photos))[chosen]
        if not len(chosen):
            return batch
        device, unit = batch.features.device, unit_vectors(batch.features)
        chosen, draws = to_device(chosen, device), to_device(draws, device)
        # Each photo's names. Where the two are the same, nothing is swapped.
        old, new = chosen.new_zeros(len(photos)), chosen.new_zeros(len(photos))
        with full_precision(device):
            subjects, has_subject = self._subjects(batch, chosen, unit[chosen].detach())
            old[chosen] = subjects
            new[chosen] = self._neighbours(subjects, draws).where(has_subject, subjects)
        mirrors = normalize(self._directions[old] - self._directions[new])
        return replace(
            batch,
            features=self._reflected(batch.features, unit, mirrors),
            groups=[
                (self._renamed(words, old[photo, None], new[photo, None]), photo)
                for words, photo in batch.groups
            ],
            targets=self._renamed(batch.targets, old[batch.rows.photo], new[batch.rows.photo]),
        )

    def _subjects(self, batch: Batch, chosen: Tensor, unit: Tensor) -> tuple[Tensor, Tensor]:
        """Each chosen photo's likeliest name that its captions mention, and whether it has one."""
        probability = self._network.scorer(unit).probability
        likeliest = probability.topk(min(_SUBJECT_RANK, probability.shape[1])).indices
        is_of_photo = batch.rows.photo == chosen[:, None, None]  # [chosen, 1, rows]
        is_mentioned = (self._means(batch.targets, likeliest[:, :, None]) & is_of_photo).any(dim=2)
        can_swap = is_mentioned & (self._groups[likeliest] != _KEPT)
        first = can_swap.float().argmax(dim=1, keepdim=True)
        return likeliest.gather(1, first)[:, 0], can_swap.any(dim=1)

    def _neighbours(self, old: Tensor, draws: Tensor) -> Tensor:
        """An open name near each of `old`, by its uniform draw; itself if there is none."""
        similarity = self._directions[old] @ self._directions.T
        nearest = similarity.topk(min(_SEARCHED, similarity.shape[1])).indices
        is_open = self._network.forms_of[nearest, 0] >= self._network.learnt
        is_alike = self._groups[nearest] == self._groups[old, None]
        so_far = (is_open & is_alike & (nearest != old[:, None])).float().cumsum(dim=1)
        count = so_far[:, -1].clamp(max=_NEIGHBOURS)
        drawn = (so_far > (draws * count).floor()[:, None]).float().argmax(dim=1, keepdim=True)
        return nearest.gather(1, drawn)[:, 0].where(count > 0, old)

    def _means(self, tokens: Tensor, names: Tensor) -> Tensor:
        """Whether each token is a word for its name, or for a broader one."""
        meanings = self._network.name_of[tokens]
        return (meanings != NO_NAME) & self._network.scorer.covers(meanings.clamp(min=0), names)

    def _renamed(self, tokens: Tensor, old: Tensor, new: Tensor) -> Tensor:
        singular, plural = self._network.forms_of[new].unbind(-1)
        takes_plural = (self._network.is_plural[tokens] == 1) & (plural != Vocabulary.PAD)
        is_swapped = self._means(tokens, old) & (old != new)
        return plural.where(takes_plural, singular).where(is_swapped, tokens)

    def _reflected(self, features: Tensor, unit: Tensor, mirrors: Tensor) -> Tensor:
        """Householder's reflection about the mean photo. A zero mirror leaves a photo as it is."""
        along = ((unit - self._network.image.mean) * mirrors).sum(dim=1, keepdim=True)
        pooled = unit - 2 * along * mirrors
        return (
            pooled if features.ndim == 2 else torch.cat([pooled[:, None], features[:, 1:]], dim=1)
        )

    # These two are made in the first step, when the network is on its device.

    @cached_property
    def _directions(self) -> Tensor:
        every_name = torch.arange(len(self._network.names), device=self._network.name_of.device)
        return normalize(self._network.scorer.centred(every_name))

    @cached_property
    def _groups(self) -> Tensor:
        """[names]: the same for names of one family and grammatical number."""
        numbers: dict[tuple[str, str], int] = {}
        groups = [
            _KEPT
            if name.family in _KEPT_FAMILIES
            else numbers.setdefault((name.family, name.number), len(numbers))
            for name in self._network.names
        ]
        return indices(groups, self._network.name_of.device)
