"""Teaching the presence head which words a photo's captions have, or imply."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import torch
from nltk.stem import PorterStemmer
from torch import Tensor
from torch.nn import functional

from capnet.model import ImageContext
from capnet.model.open_vocabulary import NO_NAME, OpenVocabularyModel
from capnet.runtime.devices import to_device
from capnet.text.english import is_plural
from capnet.text.gender import NEUTRAL
from capnet.text.vocabulary import Vocabulary
from capnet.training.splits import Split

_CAPTIONS = 5  # the head gives the odds for a photo with this many


def implied_words(vocabulary: Vocabulary) -> list[list[int]]:
    """For each token, the learnt tokens that it makes true.

    "sits" implies "sitting", and "beagles" implies "dog" and "dogs". "man" implies "person", but
    "person" does not imply "man", nor "dog" "dogs".
    """
    names, stem = vocabulary.names, PorterStemmer().stem
    assert names
    by_stem: dict[str, list[int]] = defaultdict(list)
    by_name: dict[tuple[int, bool], list[int]] = defaultdict(list)
    for token, word in enumerate(vocabulary.learnt_tokens):
        if (name := names.meaning(word)) is None:
            by_stem[stem(word)].append(token)
        elif word not in NEUTRAL:
            by_name[name, is_plural(word, names)].append(token)
    table = []
    for token, word in enumerate(vocabulary.tokens):
        if (name := names.meaning(word)) is None:
            table.append(by_stem[stem(word)])
            continue
        neutral = NEUTRAL.get(word, word)  # "men" is as plural as "people"
        numbers = {False, is_plural(neutral if neutral in names.forms else word, names)}
        words = [w for above in names.lineage(name) for n in numbers for w in by_name[above, n]]
        table.append([*words, token] if token < len(vocabulary.learnt_tokens) else words)
    return table


@torch.no_grad()
def start_presence(network: OpenVocabularyModel, train: Sequence[Split]) -> None:
    """Each word starts at its share of the photos, which a short run could not learn."""
    implied, counts = implied_words(network.vocabulary), [1] * network.learnt
    for captions in (captions for split in train for captions in split.captions):
        for word in {word for caption in captions for token in caption for word in implied[token]}:
            counts[word] += 1
    shares = torch.tensor(counts) / (sum(map(len, train)) + 2)
    network.presence.output.bias.copy_(shares.logit())


class PresenceLoss:
    def __init__(self, network: OpenVocabularyModel) -> None:
        self._network = network

    def __call__(self, image: ImageContext, tokens: Tensor, photo: Tensor) -> Tensor:
        """`tokens` [rows] are all the words of the captions, and `photo` [rows] is each one's."""
        assert image.presence is not None
        mentioned = torch.zeros_like(image.presence)
        # A name before another is only a modifier: "orange cat" implies no fruit.
        is_name = self._network.name_of[tokens] != NO_NAME
        itself = tokens.where(tokens < self._network.learnt, Vocabulary.PAD)
        implied = itself[:, None].where(
            (is_name & is_name.roll(-1))[:, None], self._implied[tokens]
        )
        mentioned[photo[:, None], implied] = mentioned.new_ones(())
        ends = (tokens == Vocabulary.END).float()
        captions = ends.new_zeros(len(mentioned)).index_add_(0, photo, ends).clamp(min=1)
        # The odds that some caption has a word grow about in step with the number of captions.
        log_odds = image.presence + (captions.log() - math.log(_CAPTIONS))[:, None]
        return functional.binary_cross_entropy_with_logits(log_odds, mentioned, reduction="sum")

    @cached_property
    def _implied(self) -> Tensor:
        """[tokens, n], padded. It is made in the first step, when the network is on its device."""
        rows = implied_words(self._network.vocabulary)
        width = max(map(len, rows))
        table = torch.tensor([row + [Vocabulary.PAD] * (width - len(row)) for row in rows])
        return to_device(table, self._network.name_of.device)
