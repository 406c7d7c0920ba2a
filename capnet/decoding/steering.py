"""Words that a caption must start with, must have or must not have."""

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from capnet.errors import CapnetError, nearest
from capnet.model import CaptionModel, ImageContext
from capnet.model.config import DecodingOptions
from capnet.runtime.devices import indices
from capnet.text.tokens import MAX_CAPTION_WORDS, check_length
from capnet.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)

MOST_REQUIRED = 8  # each adds a beam to the search

OneOrMoreWords = str | Iterable[str] | None


@dataclass(frozen=True)
class Steering:
    prefix: tuple[int, ...] = ()
    banned: tuple[int, ...] = ()
    required: tuple[int, ...] = ()  # those that the prefix does not have already

    @classmethod
    def of(
        cls,
        vocabulary: Vocabulary,
        options: DecodingOptions,
        prefix: str | None = None,
        ban: OneOrMoreWords = None,
        must: OneOrMoreWords = None,
    ) -> Self:
        start = _tokens(vocabulary, "prefix", prefix or "")
        banned, needed = _word_list(vocabulary, "ban", ban), _word_list(vocabulary, "must", must)
        for name, words in (("prefix", start), ("must", needed)):
            if unknown := [word for word in words if word not in vocabulary]:
                told = (f"{w!r} (its nearest is {nearest(w, vocabulary.words)!r})" for w in unknown)
                raise CapnetError(f"`{name}`: the model does not know {', '.join(told)}")
            if both := [word for word in words if word in banned]:
                raise CapnetError(f"{both[0]!r} is in both `{name}` and `ban`")
        if unknown := [word for word in banned if word not in vocabulary]:
            log.warning("`ban`: the model does not know %s", ", ".join(map(repr, unknown)))
        needed = [word for word in needed if word not in start]
        if len(needed) > MOST_REQUIRED:
            raise CapnetError(f"`must`: the limit is {MOST_REQUIRED} words")
        if len(start) + len(needed) > options.max_length:
            raise CapnetError(
                f"`prefix` and `must` do not fit in `max_length` ({options.max_length})"
            )
        if needed and (options.sample or options.diversity or options.min_logprob is not None):
            raise CapnetError("`must` cannot go with `sample`, `diversity` or `min_logprob`")
        if vocabulary.names and banned:  # banning "tennis" bans "tennis court"
            banned += [form for form in vocabulary.names.forms if set(form.split()) & set(banned)]
        start_ids, banned_ids, needed_ids = map(
            tuple, map(vocabulary.encode, (start, banned, needed))
        )
        return cls(start_ids, banned_ids, needed_ids)

    def open_names(self, learnt: int) -> list[int]:
        """The tokens to write that have no column of their own, as the first `learnt` have."""
        return [token for token in dict.fromkeys(self.prefix + self.required) if token >= learnt]

    def encode_image(self, model: CaptionModel, features: Tensor) -> ImageContext:
        """With a column for each of `open_names`, however far it is from the photo."""
        if not (needed := self.open_names(model.learnt)):
            return model.encode_image(features)
        tokens = indices(needed, features.device).expand(len(features), -1)
        return model.encode_image(features, tokens)

    def in_columns(self, learnt: int) -> "Steering":
        """With `open_names` in the first slots. Banned open names have no fixed column."""
        slots = {token: learnt + slot for slot, token in enumerate(self.open_names(learnt))}
        return Steering(
            prefix=tuple(slots.get(token, token) for token in self.prefix),
            banned=tuple(token for token in self.banned if token < learnt),
            required=tuple(slots.get(token, token) for token in self.required),
        )

    def apply(self, logprobs: Tensor, words: Tensor, max_length: int) -> None:
        """A filter, to follow the others. The prefix costs nothing."""
        length = words.shape[1]
        if length < len(self.prefix):
            logprobs.fill_(-math.inf)[:, self.prefix[length]] = 0
        elif self.required:
            missing = self.missing(words)
            logprobs[:, Vocabulary.END].masked_fill_(missing.any(dim=1), -math.inf)
            urgent = missing.sum(dim=1, keepdim=True) >= max(1, max_length - length)
            wanted = torch.zeros_like(logprobs, dtype=torch.bool)
            wanted[:, indices(self.required, wanted.device)] = missing
            logprobs.masked_fill_(urgent & ~wanted, -math.inf)

    def missing(self, words: Tensor) -> Tensor:
        """[..., required]: which of the required words each of `words` [..., length] lacks."""
        return (words[..., None] != indices(self.required, words.device)).all(dim=-2)

    def candidates(self, logprobs: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The `count` likeliest words of each row, and then the required ones."""
        if not self.required:
            return tuple(logprobs.topk(count))  # type: ignore[return-value]
        required = indices(self.required, logprobs.device)
        best, words = logprobs.index_fill(1, required, -math.inf).topk(count)
        return (
            torch.cat([best, logprobs[:, required]], dim=1),
            torch.cat([words, required.expand(len(words), -1)], dim=1),
        )


def _tokens(vocabulary: Vocabulary, argument: str, text: object) -> list[str]:
    if not isinstance(text, str):
        raise CapnetError(f"`{argument}` is {text!r}, but should be text")
    check_length(text, MAX_CAPTION_WORDS, f"`{argument}`")
    return vocabulary.tokenize(text)


def _word_list(vocabulary: Vocabulary, argument: str, given: OneOrMoreWords) -> list[str]:
    words = []
    for word in each_word(given):
        if len(tokens := _tokens(vocabulary, argument, word)) != 1:
            raise CapnetError(f"`{argument}`: {word!r} is not one word; give each by itself")
        words += tokens
    return list(dict.fromkeys(words))


def each_word(given: OneOrMoreWords) -> list[str]:
    """What is not text is kept, for the caller to refuse."""
    words = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    return [word for word in words if word is not None]
