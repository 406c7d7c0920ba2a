"""Beam search as a textbook has it: one photo, every prefix read afresh, no early stop."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from capnet.decoding import DecodingOptions, Steering
from capnet.decoding.strategies import apply_filters
from capnet.model import CaptionModel
from capnet.text.vocabulary import Vocabulary


@torch.inference_mode()
def plain_search(
    model: CaptionModel, features: Tensor, options: DecodingOptions
) -> tuple[int, ...]:
    """The words of the best caption."""
    beam: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    done = []
    while beam:
        words = torch.tensor([(Vocabulary.START, *w) for _, w in beam], device=features.device)
        following = model(features.expand(len(beam), *features.shape), words)[:, -1].log_softmax(1)
        apply_filters(following, words[:, 1:], options, Steering())
        values, indices = following.topk(min(options.beam, following.shape[1]))
        grown = [
            (logprob + value, (*prefix, word))
            for (logprob, prefix), *row in zip(beam, values.tolist(), indices.tolist(), strict=True)
            for value, word in zip(*row, strict=True)
            if value > -math.inf
        ]
        beam = []
        for logprob, prefix in sorted(grown, reverse=True)[: options.beam]:
            if prefix[-1] not in (Vocabulary.END, Vocabulary.PAD):
                beam.append((logprob, prefix))
                continue
            ended = prefix[-1] == Vocabulary.END
            score = logprob / (len(prefix) - 1 + ended) ** options.length_penalty
            done.append((ended, score, prefix[:-1]))
    return max(done)[2]
