"""One step of the beam search for one photo, with shapes that never change, as a loop needs.

The network, the filters and the guide are those that captioning uses. Only the beam is kept
differently: its words stand at the right of a padded table, and are all read again at each step.
"""

import math

import torch
from torch import Tensor, nn

from capnet.decoding import Steering, strategies
from capnet.encoders import Encoder
from capnet.exporting.image import ImageEncoder
from capnet.exporting.wording import Wording
from capnet.model import ImageContext, RowLayout
from capnet.model.folder import TrainedModel
from capnet.naming import naming_for
from capnet.text.vocabulary import Vocabulary

_HALTED = 1e4  # taken off the score of a caption that the length limit cut, so that it ranks last


class CaptionStep(nn.Module):
    def __init__(self, model: TrainedModel, encoder: Encoder) -> None:
        super().__init__()
        self.encoder, self.network = ImageEncoder(encoder), model.network
        self.wording = Wording(model)
        self._naming, self._options = naming_for(model.network), model.decoding
        # The guide builds its tables on first use, which must not be while it is traced.
        self._naming.guide(self._naming.evidence(torch.ones(1, *encoder.shape), Steering()))

    def first_state(self) -> dict[str, Tensor]:
        beam, places = self._options.beam, self._options.max_length + 1
        return {
            "length": torch.tensor(0),
            "words": torch.full((beam, places), Vocabulary.PAD),  # as columns of the logits
            "total": torch.tensor([0.0] + [-math.inf] * (beam - 1)),
            "best_score": torch.tensor(-math.inf),  # of the captions that have ended
            "text": torch.zeros(places, dtype=torch.long),  # the best one, as pieces
        }

    def forward(
        self,
        image: Tensor,
        length: Tensor,
        words: Tensor,
        total: Tensor,
        best_score: Tensor,
        text: Tensor,
    ) -> tuple[Tensor, ...]:
        """Whether the search goes on, and its next state."""
        options, photo = self._options, torch.zeros(len(words), dtype=torch.long)
        evidence = self._naming.evidence(self.encoder(image), Steering())
        guide = self._naming.guide(evidence)
        scores = self._filtered(self._logprobs(evidence.image, words, length, photo), words, length)
        if guide:
            scores = scores + guide.bonus(scores, words, photo)
        total, chosen = (total[:, None] + scores).flatten().topk(len(words))
        last, length = chosen % scores.shape[1], length + 1
        words = torch.cat([words[chosen // scores.shape[1], 1:], last[:, None]], dim=1)

        halts = (last == Vocabulary.PAD).float()
        goes_on = (last != Vocabulary.END) & (last != Vocabulary.PAD)
        score = total / (length - halts).clamp(min=1) ** options.length_penalty - _HALTED * halts
        score, winner = score.masked_fill(goes_on, -math.inf).topk(1)
        tokens = self.network.tokens(evidence.image, words[winner], photo[:1, None])[0]
        text = self.wording(tokens, evidence).where(score > best_score, text)
        best_score = best_score.maximum(score[0])

        most = total + (guide.headroom if guide else 0)
        shortest, longest = (n**options.length_penalty for n in (length.float(), words.shape[1]))
        goes_on = goes_on & (torch.maximum(most / shortest, most / longest) > best_score)
        total = total.masked_fill(~goes_on, -math.inf)
        return goes_on.any(), length, words, total, best_score, text

    def _logprobs(
        self, image: ImageContext, words: Tensor, length: Tensor, photo: Tensor
    ) -> Tensor:
        beam, places = words.shape
        from_left = words.index_select(1, (torch.arange(places - 1) + places - length) % places)
        tokens = self.network.tokens(image, from_left, photo[:, None])
        inputs = nn.functional.pad(tokens, (1, 0), value=Vocabulary.START)
        states, _ = self.network.encode_words(inputs, None, image, photo)
        latest = states.index_select(1, length[None])[:, 0]
        merged = self.network.merge(image, latest, RowLayout(torch.arange(beam), beam))
        return self.network.logits(image, merged).log_softmax(dim=1)

    def _filtered(self, logprobs: Tensor, words: Tensor, length: Tensor) -> Tensor:
        options, logprobs = self._options, logprobs.clone()
        strategies.block_markers(logprobs)
        is_end = torch.arange(logprobs.shape[1]) == Vocabulary.END
        logprobs.masked_fill_(is_end & (length < max(1, options.min_length)), -math.inf)
        if 0 < options.no_repeat_ngram <= words.shape[1]:
            strategies.block_repeats(logprobs, words, options.no_repeat_ngram)
        strategies.stop(at_limit := logprobs.clone())
        return at_limit.where(length == options.max_length, logprobs)
