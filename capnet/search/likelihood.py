"""How likely one sentence is under many photos. Its words pass through the LSTM once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from capnet.model import RowLayout
from capnet.model.merge import MergeModel
from capnet.text.vocabulary import Vocabulary

_MOST_ROWS = 2048  # in one softmax


class Query:
    @torch.no_grad()
    def __init__(self, network: MergeModel, words: Sequence[int]) -> None:
        """It has no end token, because a query need not be a whole caption."""
        self._network = network
        ids = torch.tensor([Vocabulary.START, *words], device=network.rarity.device)
        known = ids[1:] != Vocabulary.UNKNOWN
        self._states = network.read_words(ids[None])[0][0, :-1][known]
        self._targets = ids[1:][known]

    def logprobs(self, features: Tensor) -> Tensor:
        """[photos]: of the words that the model knows."""
        if not len(self._targets):
            return features.new_zeros(len(features))
        parts = features.split(max(1, _MOST_ROWS // len(self._targets)))
        return torch.cat([self._logprobs(part) for part in parts])

    @torch.enable_grad()
    def direction(self, vectors: Tensor) -> Tensor:
        """The way in which pooled vectors like these make the query likelier, on average."""
        vectors = vectors.clone().requires_grad_()
        return torch.autograd.grad(self.logprobs(vectors).sum(), vectors)[0].mean(dim=0)

    def _logprobs(self, features: Tensor) -> Tensor:
        network, photos, length = self._network, len(features), len(self._targets)
        rows = RowLayout(torch.arange(photos * length, device=features.device), length)
        image = network.encode_image(features, needed=self._targets.expand(photos, -1))
        merged = network.merge(image, self._states.repeat(photos, 1), rows)
        logprobs = network.logits(image, merged).log_softmax(dim=1)
        columns = network.columns(image, self._targets.repeat(photos), rows.photo)
        return logprobs.gather(1, columns[:, None]).view(photos, -1).sum(dim=1)
