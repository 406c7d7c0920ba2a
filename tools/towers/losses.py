"""How far a student's features are from the teacher's."""

from typing import NamedTuple

from torch import Tensor
from torch.nn.functional import cosine_similarity, kl_div

from capnet.model.name_scorer import SHARPNESS
from capnet.model.open_vocabulary import OpenVocabularyModel
from capnet.model.parts import unit_vectors


class Distances(NamedTuple):
    pooled: Tensor  # 1 less the cosine, as are the next two
    centred: Tensor  # of the pooled vectors less the mean photo's, which is what the head reads
    patches: Tensor
    names: Tensor  # the KL divergence between their choices among the names

    def loss(self) -> Tensor:
        return self.pooled + 0.5 * self.centred + 0.3 * self.patches + 0.05 * self.names


class Judge:
    def __init__(self, head: OpenVocabularyModel) -> None:
        scorer = head.scorer
        self._names = SHARPNESS * (scorer.directions * scorer.scales[:, None]).T
        self._bias, self._mean = scorer.bias, head.image.mean

    def __call__(self, student: Tensor, teacher: Tensor) -> Distances:
        ours, theirs = unit_vectors(student), unit_vectors(teacher)
        choices = [(v @ self._names + self._bias).log_softmax(dim=1) for v in (ours, theirs)]
        return Distances(
            pooled=1 - cosine_similarity(ours, theirs).mean(),
            centred=1 - cosine_similarity(ours - self._mean, theirs - self._mean).mean(),
            patches=1 - cosine_similarity(student[:, 1:], teacher[:, 1:], dim=2).mean(),
            names=kl_div(choices[0], choices[1], reduction="batchmean", log_target=True),
        )
