"""Words that a hypothesis may not take next. Each filter edits log probabilities in place."""

import math

import torch
from torch import Tensor

from capnet.decoding.steering import Steering
from capnet.model.decoding_options import DecodingOptions
from capnet.runtime.devices import indices
from capnet.text.vocabulary import Vocabulary


def apply_filters(
    logprobs: Tensor, words: Tensor, options: DecodingOptions, steering: Steering
) -> None:
    """`logprobs` is [hypotheses, vocabulary] and `words` is [hypotheses, length so far]."""
    block_markers(logprobs)
    if steering.banned:
        logprobs.index_fill_(1, indices(steering.banned, logprobs.device), -math.inf)
    if words.shape[1] < max(1, options.min_length):
        logprobs[:, Vocabulary.END] = -math.inf
    if 0 < options.no_repeat_ngram <= words.shape[1]:
        _block_repeats(logprobs, words, options.no_repeat_ngram)
    steering.apply(logprobs, words, options.max_length)
    if words.shape[1] == options.max_length:
        _stop(logprobs)


def block_markers(logprobs: Tensor) -> None:
    for marker in (Vocabulary.PAD, Vocabulary.START, Vocabulary.UNKNOWN):
        logprobs[:, marker] = -math.inf


def _block_repeats(logprobs: Tensor, words: Tensor, n: int) -> None:
    ngrams = words.unfold(1, n, 1)  # [hypotheses, positions, n]
    tail = words[:, None, words.shape[1] - n + 1 :]
    same_start = (ngrams[:, :, :-1] == tail).all(dim=-1)
    logprobs.scatter_(1, torch.where(same_start, ngrams[:, :, -1], Vocabulary.PAD), -math.inf)


def _stop(logprobs: Tensor) -> None:
    """Leave one move: the end token if it is the model's choice, else padding at no cost."""
    ends = logprobs.argmax(dim=-1) == Vocabulary.END
    end = logprobs[:, Vocabulary.END].masked_fill(~ends, -math.inf)
    logprobs.fill_(-math.inf)
    logprobs[:, Vocabulary.END] = end
    logprobs[:, Vocabulary.PAD].masked_fill_(~ends, 0)
