"""Leading the search on a strange photo towards its subject, and away from absent things."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from capnet.decoding.contents import best_names, strangeness
from capnet.model import ImageContext
from capnet.model.open_vocabulary import NO_NAME, OpenVocabularyModel
from capnet.runtime.devices import indices
from capnet.text.style import SENTENCE_ENDS
from capnet.text.vocabulary import Vocabulary

# Chosen on dev photos.
_PULL = 3.0  # nats for the name of a sure subject, until it is written
_PUSH = 1.5  # nats against a name for each factor of e by which its support falls short
_ENOUGH = 0.2  # support
_BROADER = 1.0  # by how much breadth a broader name may exceed the subject's, and still name it


class NameGuide:
    """Its tables have a row for each photo, and a column for each column of the logits."""

    def __init__(
        self, model: OpenVocabularyModel, image: ImageContext, needed: int, banned: Sequence[int]
    ) -> None:
        """The first `needed` slots hold names that the caller asked for."""
        assert image.slot_tokens is not None
        assert image.name_mass is not None
        assert image.presence is not None
        learnt = torch.arange(model.learnt, device=image.slot_tokens.device)
        tokens = torch.cat([learnt.expand(len(image.slot_tokens), -1), image.slot_tokens], dim=1)
        names = model.name_of[tokens]
        is_name, names = names != NO_NAME, names.clamp(min=0)
        subject = best_names(model, image)[:, :1]
        strange = strangeness(model, image, subject)
        covers = is_name & model.scorer.covers(names, subject)

        support = image.name_mass.gather(1, names)
        support[:, : model.learnt] = support[:, : model.learnt].maximum(image.presence.sigmoid())
        shortfall = (_ENOUGH / (support + 1e-6)).log().clamp(min=0)
        self._bias = -_PUSH * strange * shortfall * (is_name & ~covers)
        self._bias[:, model.learnt : model.learnt + needed] = 0
        if banned:
            self._bias.masked_fill_(torch.isin(tokens, tokens.new_tensor(banned)), -math.inf)

        is_exact_enough = model.scorer.breadth[names] <= model.scorer.breadth[subject] + _BROADER
        self._names_subject = covers & is_exact_enough
        self._pull = _PULL * strange * image.name_mass.gather(1, subject)

        self._is_name, self._stops = is_name, None
        if model.vocabulary.tokenizer.punctuation:  # such captions are not pruned afterwards
            encode = model.vocabulary.encode
            self._stops = indices(encode(sorted(SENTENCE_ENDS)), tokens.device)
            (self._another,) = encode(["another"])

    def apply(self, logits: Tensor, words: Tensor, photo: Tensor) -> None:
        """Edit `logits` [rows, columns] in place. Each row has its `words` so far, and `photo`."""
        names_subject = self._names_subject[photo]
        is_unnamed = ~names_subject.gather(1, words).any(dim=1, keepdim=True)
        logits.add_(self._bias[photo]).addcmul_(names_subject, self._pull[photo] * is_unnamed)
        if self._stops is not None and words.shape[1]:
            self._block_names_said_twice(logits, words, photo, self._stops)

    def _block_names_said_twice(
        self, logits: Tensor, words: Tensor, photo: Tensor, stops: Tensor
    ) -> None:
        """In one sentence, as in "a beach next to a beach". "another man" may follow "a man"."""
        stops_so_far = (words[:, :, None] == stops).any(dim=2).float().cumsum(dim=1)
        in_last_sentence = stops_so_far == stops_so_far[:, -1:]
        is_said = self._is_name[photo].gather(1, words) & in_last_sentence
        is_said &= words[:, -1:] != self._another
        logits.scatter_(1, words.where(is_said, Vocabulary.PAD), -math.inf)

    def keep(self, photos: Tensor) -> None:
        self._bias, self._pull = self._bias[photos], self._pull[photos]
        self._names_subject, self._is_name = self._names_subject[photos], self._is_name[photos]
