"""Beam search over a batch of photos. Greedy decoding is the beam of width 1."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from capnet.decoding.filters import apply_filters
from capnet.decoding.options import DecodingOptions, Hypothesis
from capnet.model import CaptionModel, State
from capnet.text import Vocabulary

# Hypotheses in one model step. It bounds memory at any beam width.
_MOST_ROWS = 1024


@dataclass(frozen=True)
class _Beam:
    words: Tensor  # [photos, width, length]
    logprob: Tensor  # [photos, width]; -inf marks an empty place
    score: Tensor  # [photos, width]; the same with the length penalty

    def only(self, chosen: Tensor) -> _Beam:
        hide = ~chosen
        return _Beam(
            self.words,
            self.logprob.masked_fill(hide, -math.inf),
            self.score.masked_fill(hide, -math.inf),
        )

    def best_with(self, other: _Beam, count: int) -> _Beam:
        """The `count` best of these and of `other`, whose hypotheses are longer."""
        room = (0, other.words.shape[2] - self.words.shape[2])
        padded = torch.nn.functional.pad(self.words, room, value=Vocabulary.PAD)
        score, order = torch.cat([self.score, other.score], 1).sort(descending=True, stable=True)
        order = order[:, :count]
        return _Beam(
            torch.cat([padded, other.words], 1).take_along_dim(order[:, :, None], 1),
            torch.cat([self.logprob, other.logprob], 1).gather(1, order),
            score[:, :count],
        )

    def hypotheses(self) -> list[list[Hypothesis]]:
        markers = (Vocabulary.PAD, Vocabulary.END)
        return [
            [
                Hypothesis(
                    tuple(w for w in row if w not in markers), logprob, Vocabulary.END in row
                )
                for row, logprob in zip(rows, logprobs, strict=True)
                if logprob > -math.inf
            ]
            for rows, logprobs in zip(self.words.tolist(), self.logprob.tolist(), strict=True)
        ]


@torch.inference_mode()
def search(
    model: CaptionModel, vectors: Tensor, options: DecodingOptions
) -> list[list[Hypothesis]]:
    """For each of `vectors` [photos, dim], its best hypotheses, best first.

    One that reached the end token ranks above any that a limit halted.
    """
    results: list[list[Hypothesis]] = []
    for batch in vectors.split(max(1, _MOST_ROWS // options.beam)) if len(vectors) else ():
        for step in _steps(model, batch, options):
            _, ended, halted = step
        for first, rest in zip(ended.hypotheses(), halted.hypotheses(), strict=True):
            results.append((first + rest)[: options.n_best])
    return results


@torch.inference_mode()
def trace(model: CaptionModel, vector: Tensor, options: DecodingOptions) -> list[list[Hypothesis]]:
    """What the beam held after each step of the search for one photo."""
    return [beam.hypotheses()[0] for beam, _, _ in _steps(model, vector[None], options)]


def _steps(
    model: CaptionModel, vectors: Tensor, options: DecodingOptions
) -> Iterator[tuple[_Beam, _Beam, _Beam]]:
    """After each step: the beam, the best that have ended, and the best that a limit halted."""
    photos = len(vectors)
    image = model.image(vectors)
    photo_index = torch.arange(photos, device=vectors.device)[:, None]
    words = torch.empty((photos, 1, 0), dtype=torch.long, device=vectors.device)
    logprob = torch.zeros((photos, 1), device=vectors.device)
    last = torch.full((photos, 1), Vocabulary.START, device=vectors.device)
    state: State | None = None
    nothing = torch.full((photos, options.n_best), -math.inf, device=vectors.device)
    ended = halted = _Beam(words.expand(-1, options.n_best, -1), nothing, nothing)
    floor = -math.inf if options.min_logprob is None else options.min_logprob
    most_penalty = (options.max_length + 1) ** options.length_penalty

    for length in range(1, options.max_length + 2):
        width = words.shape[1]
        logits, state = model(image.repeat_interleave(width, 0), last.reshape(-1, 1), state)
        following = logits[:, 0].float().log_softmax(-1)  # [photos * width, vocabulary]
        apply_filters(following, words.flatten(0, 1), options)

        totals = (logprob.reshape(-1, 1) + following).reshape(photos, -1)
        logprob, chosen = totals.topk(min(options.beam, totals.shape[1]))
        parent, last = chosen // following.shape[1], chosen % following.shape[1]
        words = torch.cat([words[photo_index, parent], last[:, :, None]], dim=2)
        rows = (photo_index * width + parent).flatten()
        state = state[0][:, rows], state[1][:, rows]

        ends, at_limit = last == Vocabulary.END, last == Vocabulary.PAD
        halts = at_limit | (~ends & (logprob < floor))
        scored_length = (length - at_limit.float()).clamp(min=1)
        beam = _Beam(words, logprob, logprob / scored_length**options.length_penalty)
        ended = ended.best_with(beam.only(ends), options.n_best)
        halted = halted.best_with(beam.only(halts), options.n_best)
        yield beam, ended, halted

        # Log probability only falls, so this is the most that a hypothesis can still score.
        logprob = logprob.masked_fill(ends | halts, -math.inf)
        if not (logprob / most_penalty > ended.score[:, -1:]).any():
            return
