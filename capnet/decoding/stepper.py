"""The model's side of a search: next-word probabilities, with no work done twice."""

from dataclasses import dataclass

import torch
from torch import Tensor

from capnet.model.base import CaptionModel, ImageContext, RowLayout
from capnet.model.language import State
from capnet.text.vocabulary import Vocabulary

_MOST_TOKENS = 2**32


@dataclass(frozen=True)
class Hypothesis:
    words: tuple[int, ...]  # without the start and end tokens
    logprob: float  # of the words, and of the end token if it came
    finished: bool  # whether the end token came, rather than a limit
    score: float = 0.0  # what the search ranked it by


class Stepper:
    """Holds a table of hypotheses, [photos, width], each a node in a tree of prefixes.

    On a CPU, hypotheses with the same words share a node, across beams and photos, and empty
    places cost nothing. Counting those would make a GPU's host wait, so there every place is run.
    """

    def __init__(self, model: CaptionModel, image: ImageContext, width: int) -> None:
        self.on_host = image.vector.is_cpu
        self._model, self.image = model, image
        self._state: State | None = None  # of each node
        self._node = image.vector.new_zeros((len(image.vector), width), dtype=torch.long)
        self._word = torch.full_like(self._node, Vocabulary.START)  # chosen, but not yet read

    def next_logits(self, alive: Tensor) -> tuple[Tensor, Tensor]:
        """Places [rows] that cover those `alive`, and their next-word logits."""
        model = self._model
        everywhere = torch.arange(alive.numel(), device=alive.device)
        rows = RowLayout(
            everywhere[alive.flatten()] if self.on_host else everywhere, alive.shape[1]
        )
        before, word = self._node.flatten()[rows.place], self._word.flatten()[rows.place]
        node = everywhere[: len(word)]
        if self.on_host and not model.states_depend_on_photo:
            prefixes, node = (before * _MOST_TOKENS + word).unique(return_inverse=True)
            before, word = prefixes // _MOST_TOKENS, prefixes % _MOST_TOKENS
        state = None if self._state is None else self._state[before]
        states, self._state = model.encode_words(word[:, None], state, self.image, rows.photo)
        self._node = torch.zeros_like(everywhere).index_put_((rows.place,), node).view_as(alive)
        logits = model.logits(self.image, model.merge(self.image, states[node, 0], rows))
        return rows.place, logits.float()

    def take(self, parent: Tensor, column: Tensor) -> None:
        """The new table: each place goes on from its photo's `parent` with the word in `column`."""
        self._node, self._word = self._node.gather(1, parent), self.tokens(column)

    def tokens(self, columns: Tensor) -> Tensor:
        """The tokens in `columns` [photos, ...] of each photo's logits."""
        photo = torch.arange(len(columns), device=columns.device)
        photo = photo.view(-1, *[1] * (columns.ndim - 1))
        return self._model.tokens(self.image, columns, photo)

    def keep(self, photos: Tensor) -> None:
        self._node, self._word = self._node[photos], self._word[photos]
        self.image = self.image.select(photos)
