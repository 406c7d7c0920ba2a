"""Which words may come next, and which of them the search takes.

Each strategy takes their `next_logprobs` [photos, width, choices], likeliest first, or their
`totals` with the words so far. It gives the new hypotheses as places in the last two dimensions,
[photos, new width].
"""

import math
import zlib

import numpy as np
import torch
from torch import Tensor

from capnet.decoding.steering import Steering
from capnet.model.config import DecodingOptions
from capnet.runtime.devices import indices, to_device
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
        block_repeats(logprobs, words, options.no_repeat_ngram)
    steering.apply(logprobs, words, options.max_length)
    if words.shape[1] == options.max_length:
        stop(logprobs)


def block_markers(logprobs: Tensor) -> None:
    for marker in (Vocabulary.PAD, Vocabulary.START, Vocabulary.UNKNOWN):
        logprobs[:, marker] = -math.inf


def block_repeats(logprobs: Tensor, words: Tensor, n: int) -> None:
    ngrams = words.unfold(1, n, 1)  # [hypotheses, positions, n]
    tail = words[:, None, words.shape[1] - n + 1 :]
    same_start = (ngrams[:, :, :-1] == tail).all(dim=-1)
    logprobs.scatter_(1, torch.where(same_start, ngrams[:, :, -1], Vocabulary.PAD), -math.inf)


def stop(logprobs: Tensor) -> None:
    """Leave one move: the end token if it is the model's choice, else padding at no cost."""
    ends = logprobs.argmax(dim=-1) == Vocabulary.END
    end = logprobs[:, Vocabulary.END].masked_fill(~ends, -math.inf)
    logprobs.fill_(-math.inf)
    logprobs[:, Vocabulary.END] = end
    logprobs[:, Vocabulary.PAD].masked_fill_(~ends, 0)


def likeliest(totals: Tensor, beam: int) -> Tensor:
    return totals.flatten(1).topk(min(beam, totals[0].numel())).indices


def likeliest_of_each(totals: Tensor, lacking: Tensor, levels: int, beam: int) -> Tensor:
    """Grid beam search (Hokamp and Liu 2017): a beam for each number of required words `lacking`.

    A hypothesis that has paid for an unlikely word would lose to those that have yet to. A level
    with too few choices gives -1.
    """
    level = torch.arange(levels, device=totals.device)[:, None]
    by_level = totals.flatten(1)[:, None].where(lacking.flatten(1)[:, None] == level, -math.inf)
    best, chosen = by_level.topk(min(beam, by_level.shape[2]))
    return chosen.masked_fill(best == -math.inf, -1).flatten(1)


def sampled(next_logprobs: Tensor, uniform_draws: Tensor, temperature: float) -> Tensor:
    """Each hypothesis draws its own word. `uniform_draws` [photos, width] is uniform in [0, 1)."""
    below = (next_logprobs / temperature).softmax(dim=2).cumsum(dim=2)
    return _as_places(
        (below < uniform_draws[:, :, None] * below[:, :, -1:]).sum(dim=2), next_logprobs
    )


def diverse(next_logprobs: Tensor, words: Tensor, penalty: float) -> Tensor:
    """Diverse beam search (Vijayakumar et al. 2018) with one hypothesis a group.

    Each takes its likeliest word, less `penalty` for each earlier one that has just taken it.
    """
    choices, taken = [], words[:, 0, :0]
    for logprobs, candidates in zip(next_logprobs.unbind(1), words.unbind(1), strict=True):
        repeats = (candidates[:, :, None] == taken[:, None]).sum(dim=2)
        choices.append((logprobs - penalty * repeats).argmax(dim=1, keepdim=True))
        taken = torch.cat([taken, candidates.gather(1, choices[-1])], dim=1)
    return _as_places(torch.cat(choices, dim=1), next_logprobs)


def draw_uniform(features: Tensor, options: DecodingOptions) -> Tensor:
    """[photos, steps, width], from the seed and each photo alone, so whatever its batch."""
    seeds = ([options.seed, zlib.crc32(photo.tobytes())] for photo in features.cpu().numpy())
    shape = options.max_length + 1, options.kept
    uniform_draws = np.array(
        [np.random.default_rng(seed).random(shape, np.float32) for seed in seeds]
    )
    return to_device(torch.from_numpy(uniform_draws), features.device)


def _as_places(choice: Tensor, next_logprobs: Tensor) -> Tensor:
    _, width, choices = next_logprobs.shape
    return choice + choices * torch.arange(width, device=choice.device)
