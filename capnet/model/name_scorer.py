"""Which name fits a photo: SigLIP's own choice among the names, summed up to the broader ones."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from capnet.model.parts import dot_products
from capnet.runtime.devices import full_precision
from capnet.text.names import NameList

SHARPNESS = 125.0  # nats for a cosine of 1
_EXACTNESS = 0.3  # a name that covers 40 others must be three times as likely as one of them
_HUBNESS = 0.5  # the share of a name's similarity to the mean photo that is taken off
_TYPICALITY = 0.1  # the share of its similarity to the mean name that is added


class NameScores(NamedTuple):
    """Each field is [photos, names]."""

    similarity: Tensor  # the cosine between the photo's vector and the name's
    probability: Tensor  # that the name is the best one for the photo
    mass: Tensor  # the same, with that of every narrower name added


class NameScorer(nn.Module):
    directions: Tensor  # [names, dim]: the text vectors less their mean, in 8 bits
    scales: Tensor  # [names]: of those 8-bit numbers
    mean: Tensor  # [dim]: of the text vectors
    prior: Tensor  # [names]: in nats, how much people use the name
    bias: Tensor  # [names]: the prior, less what a name gains from being near every photo
    breadth: Tensor  # [names]: the log of how many names it covers, itself among them
    spans: Tensor  # [2, names]: a range for each name, inside which lie those of narrower names
    lineages: Tensor  # [2, pairs]: each name, paired with itself and with each broader name

    def __init__(self, names: NameList, dim: int) -> None:
        super().__init__()
        self.register_buffer("directions", torch.zeros(len(names), dim, dtype=torch.int8))
        self.register_buffer("scales", torch.zeros(len(names)))
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("prior", torch.zeros(len(names)))
        self.register_buffer("bias", torch.zeros(len(names)))
        lineages = [names.lineage(name) for name in range(len(names))]
        pairs = torch.tensor([(lineage[0], above) for lineage in lineages for above in lineage]).T
        counts = torch.bincount(pairs[1]).float()
        self.register_buffer("breadth", counts.log(), persistent=False)
        # In the order of a walk down the tree, a name's kinds follow it without a gap.
        walk = sorted(range(len(names)), key=lambda name: lineages[name][::-1])
        first = torch.tensor(walk).argsort()
        self.register_buffer("spans", torch.stack([first, first + counts.long()]), persistent=False)
        self.register_buffer("lineages", pairs, persistent=False)

    def set_vectors(self, vectors: Tensor) -> None:
        """`vectors` [names, dim] are at length 1. Their mean is stored apart, for finer steps."""
        self.mean.copy_(vectors.mean(dim=0))
        centred = vectors - self.mean
        self.scales.copy_(centred.abs().amax(dim=1).clamp(min=1e-9) / 127)
        self.directions.copy_((centred / self.scales[:, None]).round())

    def centred(self, names: Tensor) -> Tensor:
        """[..., dim]: the text vectors of `names` [...], less the mean one."""
        return self.directions[names] * self.scales[names][..., None]

    def offset(self, vectors: Tensor, mean_photo: Tensor) -> Tensor:
        """The nats to add for each of `vectors`, so that none gains by being near every photo."""
        return SHARPNESS * (vectors @ (_TYPICALITY * self.mean - _HUBNESS * mean_photo))

    def nearest(self, vector: Tensor) -> int:
        """The name whose text vector is nearest `vector`."""
        return int((normalize(self.directions.float()) @ (vector - self.mean)).argmax())

    def cosines(self, names: list[int]) -> list[list[float]]:
        """Between the centred text vectors of each two of `names`."""
        directions = normalize(self.centred(torch.tensor(names, device=self.mean.device)))
        return (directions @ directions.T).tolist()

    def forward(self, unit_vectors: Tensor) -> NameScores:
        with full_precision(unit_vectors.device):  # cosines differ by little
            similarity = dot_products(unit_vectors, self.directions) * self.scales
            similarity = similarity + (unit_vectors @ self.mean)[:, None]
        probability = (SHARPNESS * similarity + self.bias).softmax(dim=1)
        narrower, broader = self.lineages
        mass = torch.zeros_like(probability).index_add_(1, broader, probability[:, narrower])
        return NameScores(similarity, probability, mass)

    def merit(self, mass: Tensor) -> Tensor:
        """[photos, names]: how good each is as the photo's name, being both likely and exact."""
        return (mass + 1e-9).log() - _EXACTNESS * self.breadth

    def covers(self, broader: Tensor, narrower: Tensor) -> Tensor:
        """Whether each of `narrower` is the name in `broader`, or a kind of it."""
        first, last = self.spans
        return (first[broader] <= first[narrower]) & (last[broader] >= last[narrower])
