"""The search for captions over a batch of photos. Greedy decoding is the beam of width 1."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from capnet.decoding import strategies
from capnet.decoding.consensus import by_consensus, by_votes
from capnet.decoding.steering import Steering
from capnet.decoding.stepper import Hypothesis, Stepper
from capnet.decoding.strategies import apply_filters
from capnet.model import CaptionModel, ImageContext
from capnet.model.config import DecodingOptions
from capnet.runtime.devices import in_halves, indices, to_device, to_host
from capnet.text.vocabulary import Vocabulary

# Hypotheses in one model step. It bounds memory at any beam width.
_MOST_ROWS = 1024
# Checking for finished photos makes a GPU's host wait for it.
_STEPS_BETWEEN_CHECKS = 4
_NO_STEERING = Steering()

T = TypeVar("T")


class Guide(Protocol):
    """A term in the search's score, beside the log probability."""

    @property
    def headroom(self) -> float:
        """How far a hypothesis's score can be expected to rise before it ends."""

    def bonus(self, logprobs: Tensor, words: Tensor, photo: Tensor) -> Tensor:
        """What each next word adds, [rows, columns]. A row has its `words` so far and `photo`."""


class _Beam(NamedTuple):
    words: Tensor  # [photos, width, length]
    logprob: Tensor  # [photos, width]; -inf marks an empty place
    score: Tensor  # [photos, width]; the same with the guide's bonus and the length penalty

    def select(self, photos: Tensor) -> "_Beam":
        return _Beam(self.words[photos], self.logprob[photos], self.score[photos])

    def only(self, chosen: Tensor) -> "_Beam":
        hide = ~chosen
        logprob, score = (t.masked_fill(hide, -math.inf) for t in (self.logprob, self.score))
        return _Beam(self.words, logprob, score)

    def best_with(self, other: "_Beam", count: int) -> "_Beam":
        """The `count` best of these and of `other`, whose hypotheses are longer."""
        room = (0, other.words.shape[2] - self.words.shape[2])
        padded = pad(self.words, room, value=Vocabulary.PAD)
        score, order = torch.cat([self.score, other.score], 1).sort(descending=True, stable=True)
        order = order[:, :count]
        return _Beam(
            torch.cat([padded, other.words], 1).take_along_dim(order[:, :, None], 1),
            torch.cat([self.logprob, other.logprob], 1).gather(1, order),
            score[:, :count],
        )

    def hypotheses(self) -> list[list[Hypothesis]]:
        def hypothesis(row: list[int], logprob: float, score: float) -> Hypothesis:
            words = tuple(word for word in row if word not in (Vocabulary.PAD, Vocabulary.END))
            return Hypothesis(words, logprob, Vocabulary.END in row, score)

        return [
            [hypothesis(*place) for place in zip(*photo, strict=True) if place[1] > -math.inf]
            for photo in zip(*(field.tolist() for field in self), strict=True)
        ]


@torch.inference_mode()
def search(
    model: CaptionModel,
    features: Tensor,
    options: DecodingOptions,
    steering: Steering = _NO_STEERING,
) -> list[list[Hypothesis]]:
    """For each photo of `features`, its best hypotheses, best first.

    One that reached the end token ranks above any that a limit halted.
    """
    return in_batches(
        lambda batch: Search(model, batch, options, steering).run(), features, options, steering
    )


def in_batches(
    work: Callable[[Tensor], list[T]],
    features: Tensor,
    options: DecodingOptions,
    steering: Steering,
) -> list[T]:
    """`work` on as many photos at a time as one search has the memory for."""
    width = max(options.beam * (1 + len(steering.required)), options.votes)
    batches = features.split(max(1, _MOST_ROWS // width)) if len(features) else ()
    return [result for batch in batches for part in in_halves(work, batch) for result in part]


class Search:
    """The search for a batch of photos, which shrinks as they finish."""

    def __init__(
        self,
        model: CaptionModel,
        features: Tensor,
        options: DecodingOptions,
        steering: Steering = _NO_STEERING,
        image: ImageContext | None = None,
        guide: Guide | None = None,
    ) -> None:
        """`image` is `steering.encode_image` of the features, if the caller has that already."""
        image, device = image or steering.encode_image(model, features), features.device
        self.photos = list(range(len(features)))
        self._photo = torch.arange(len(features), device=device)  # the same, on the device
        self._options, self._steering = options, steering.in_columns(model.learnt)
        self._guide, self._drawn = guide, []
        if options.votes:
            drawing = options.changed(sample=True, n_best=options.votes)
            self._drawn = Search(
                model, features, drawing, replace(steering, required=()), image
            ).run()
        self._rarity = model.token_rarity() if options.consensus else np.ones(0, np.float32)
        width = options.kept if options.sample or options.diversity else 1
        self._stepper = Stepper(model, image, width)
        self._banned_slots = None
        if steering.banned and image.slot_tokens is not None:
            self._banned_slots = torch.isin(image.slot_tokens, indices(steering.banned, device))
        self._results: list[list[Hypothesis]] = [[] for _ in self.photos]
        self._total = torch.zeros((len(features), width), device=device)  # logprob plus bonus
        self._bonus = torch.zeros_like(self._total)
        self._words = self._total.new_empty((len(features), width, 0), dtype=torch.long)
        self._uniform_draws = strategies.draw_uniform(features, options) if options.sample else None
        no_scores = self._total.new_full((len(features), options.kept), -math.inf)
        self._ended = _Beam(self._words.expand(-1, options.kept, -1), no_scores, no_scores)
        self._halted = self._ended

    @torch.inference_mode()
    def run(self) -> list[list[Hypothesis]]:
        between_checks = 1 if self._stepper.on_host else _STEPS_BETWEEN_CHECKS
        while self.photos:
            steps_left = self._options.max_length + 1 - self._words.shape[2]
            for _ in range(between_checks if steps_left >= 2 * between_checks else steps_left):
                self.step()
            self.retire()
        return self._results

    @torch.inference_mode()
    def trace(self) -> list[list[Hypothesis]]:
        """What the first photo's beam held after each step."""
        steps = []
        while self.photos:
            steps.append(self._in_tokens(self.step()).hypotheses()[0])
            self.retire()
        return steps

    def step(self) -> _Beam:
        """Add a word to every hypothesis. Nothing here makes a GPU's host wait."""
        options, length = self._options, self._words.shape[2] + 1
        parent, last, total = self._grow()
        logprob = total - self._bonus
        self._stepper.take(parent, last)
        earlier = self._words.take_along_dim(parent[:, :, None], 1)
        self._words = torch.cat([earlier, last[:, :, None]], dim=2)

        ends, at_limit = last == Vocabulary.END, last == Vocabulary.PAD
        floor = -math.inf if options.min_logprob is None else options.min_logprob
        halts = at_limit | (~ends & (logprob < floor))
        scored_length = (length - at_limit.float()).clamp(min=1)
        beam = _Beam(self._words, logprob, total / scored_length**options.length_penalty)
        self._ended = self._ended.best_with(beam.only(ends), options.kept)
        if options.min_logprob is not None or length > options.max_length:
            self._halted = self._halted.best_with(beam.only(halts), options.kept)

        # Log probability only falls. Without a guide, this is the most that a hypothesis can score.
        most = total + (self._guide.headroom if self._guide else 0)
        shortest, longest = (n**options.length_penalty for n in (length, options.max_length + 1))
        cannot_win = torch.maximum(most / shortest, most / longest) <= self._ended.score[:, -1:]
        self._total = total.masked_fill(ends | halts | cannot_win, -math.inf)
        return beam

    def _grow(self) -> tuple[Tensor, Tensor, Tensor]:
        """The parent, word and total of each new hypothesis, [photos, width]."""
        photos, width = self._total.shape
        rows, logits = self._stepper.next_logits(self._total > -math.inf)
        so_far, photo = self._words.flatten(0, 1)[rows], self._photo[rows // width]
        logprobs = logits.log_softmax(dim=1)
        if self._banned_slots is not None:
            slots = logprobs[:, -self._banned_slots.shape[1] :]
            slots.masked_fill_(self._banned_slots[photo], -math.inf)
        apply_filters(logprobs, so_far, self._options, self._steering)
        bonus = self._guide.bonus(logprobs, so_far, photo) if self._guide else None
        parent, last, total = self._choose(rows, logprobs if bonus is None else logprobs + bonus)
        self._bonus = self._bonus.gather(1, parent)
        if bonus is not None:
            row = rows.new_zeros(photos * width)
            row[rows] = torch.arange(len(rows), device=rows.device)
            self._bonus += bonus[row.view(photos, width).gather(1, parent), last]
        return parent, last, total

    def retire(self) -> None:
        """Take the photos that have no hypothesis left out of the batch. The host waits once."""
        going = (self._total > -math.inf).any(dim=1)
        if self._stepper.on_host and going.all():
            return
        ended, halted = self._in_tokens(self._ended), self._in_tokens(self._halted)
        going, *fields = to_host(going, *ended, *halted)
        ended, halted = _Beam(*fields[:3]).select(~going), _Beam(*fields[3:]).select(~going)
        done = compress(self.photos, (~going).tolist())
        for photo, first, rest in zip(done, ended.hypotheses(), halted.hypotheses(), strict=True):
            self._results[photo] = self._ranked(photo, first, rest)
        self.photos = list(compress(self.photos, going.tolist()))
        if 0 < len(self.photos) < len(going):
            self._keep(to_device(going.nonzero()[:, 0], self._words.device))

    def _keep(self, left: Tensor) -> None:
        self._stepper.keep(left)
        self._photo, self._words = self._photo[left], self._words[left]
        self._total, self._bonus = self._total[left], self._bonus[left]
        if self._uniform_draws is not None:
            self._uniform_draws = self._uniform_draws[left]
        self._ended, self._halted = self._ended.select(left), self._halted.select(left)

    def _in_tokens(self, beam: _Beam) -> _Beam:
        """The search knows a word by its column in the photo's logits."""
        return beam._replace(words=self._stepper.tokens(beam.words))

    def _ranked(
        self, photo: int, ended: list[Hypothesis], halted: list[Hypothesis]
    ) -> list[Hypothesis]:
        if self._options.votes:
            ended = by_votes(ended, self._drawn[photo], self._rarity)
        elif self._options.consensus:
            ended = by_consensus(ended, self._rarity)
        ranked = ended + halted
        if self._options.diversity:  # too weak a penalty leaves twins
            ranked = list({hypothesis.words: hypothesis for hypothesis in ranked}.values())
        return ranked[: self._options.n_best]

    def _choose(self, rows: Tensor, next_logprobs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        options, (photos, width) = self._options, self._total.shape
        count = min(options.top_k if options.sample else options.beam, next_logprobs.shape[1])
        top_logprobs, top_words = self._steering.candidates(next_logprobs, count)
        choices = top_logprobs.shape[1]
        best = next_logprobs.new_full((photos, width, choices), -math.inf)
        words = rows.new_zeros(best.shape)
        best.view(-1, choices)[rows], words.view(-1, choices)[rows] = top_logprobs, top_words
        totals = self._total[:, :, None] + best
        if self._steering.required:
            missing = self._steering.missing(self._words)
            lacking = missing.sum(dim=2, keepdim=True) - pad(missing.long(), (count, 0))
            chosen = strategies.likeliest_of_each(
                totals, lacking, choices - count + 1, options.beam
            )
        elif self._uniform_draws is not None:
            uniform_draws = self._uniform_draws[:, self._words.shape[2]]
            chosen = strategies.sampled(best, uniform_draws, options.temperature)
        elif options.diversity:
            # A GPU runs the empty places too, and their words must cost the others nothing.
            taken = words.masked_fill(self._total[:, :, None] == -math.inf, Vocabulary.PAD)
            chosen = strategies.diverse(best, taken, options.diversity)
        else:
            chosen = strategies.likeliest(totals, options.beam)
        empty, chosen = chosen < 0, chosen.clamp(min=0)
        total = totals.flatten(1).gather(1, chosen).masked_fill(empty, -math.inf)
        return chosen // choices, words.flatten(1).gather(1, chosen), total
