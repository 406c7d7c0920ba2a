import itertools
import math

import numpy as np
import pytest

from capnet.news.config import AbstractiveConfig
from capnet.news.paper.abstractive import (
    best_caption,
    captions_by_length,
    length_logprob,
    word_model,
)
from capnet.news.paper.corpus import count_corpus
from capnet.news.paper.topics import MixDocument, TopicModel
from capnet.news.paper.trigram import END, START, UNKNOWN, adapted, scaling
from capnet.text.tokens import detokenize
from tests.news.newsroom import sentence

TEXTS = [
    "the goat | ate | a boat",
    "a goat | sank | in the lake",
    "the boat | sank",
    "odd | one ate",
]
CORPUS = count_corpus(
    [([sentence(t)], [[sentence(c)]]) for t, c in itertools.pairwise(TEXTS * 2)],
    [sentence("once only")],
)
WORDS = ("boat", "goat", "lake", "sank")
TOPICS = TopicModel(
    WORDS, np.random.default_rng(0).dirichlet(np.ones(5), 2).T.astype("f"), np.ones(2, "f")
)


def caption_logprob(words, document, beta):
    """The language model's part, word by word from a table over the whole vocabulary."""
    alpha = scaling(CORPUS.trigram, np.array(CORPUS.lexicon.ids(WORDS)), document.annotation, beta)
    table = adapted(CORPUS.trigram, alpha, np.arange(len(CORPUS.lexicon)))
    ids = [START, START, *CORPUS.lexicon.ids(words), END]
    total = sum(
        table.logprob[table.row[u, v], w] for u, v, w in zip(ids, ids[1:], ids[2:], strict=False)
    )
    return total - ids.count(UNKNOWN) * math.log(2)


def selection(words):
    return sum(math.log(CORPUS.selection[i]) for i in CORPUS.lexicon.ids(words))


def assert_same(by_length, scored):
    for length in {len(words) for words in scored}:
        best = max((words for words in scored if len(words) == length), key=scored.get)
        assert by_length[length][0] == pytest.approx(scored[best])
    best = max(scored, key=lambda words: scored[words] + length_logprob(len(words), 3, 0.5))
    assert best_caption(by_length, 3, 0.5).lower() == detokenize(best)
    assert by_length.keys() == {len(words) for words in scored}


@pytest.mark.parametrize("equation", [7, 8])
def test_the_word_search_equals_brute_force(equation):
    document = MixDocument([sentence("the goat sank | in Zog")], np.array([0]), TOPICS, 15, 1)
    annotation = dict(zip(WORDS, document.annotation, strict=True))
    scored = {}
    for length in range(1, 5):
        for words in itertools.permutations(document.sentences[0].words, length):
            if equation == 8:
                scored[words] = selection(words) + caption_logprob(words, document, 0.7)
            else:
                chosen = sum(math.log(annotation.get(w, min(document.annotation))) for w in words)
                scored[words] = chosen + caption_logprob(words, document, 0)
    config = AbstractiveConfig(word_equation=equation, length=2)
    assert_same(captions_by_length(document, "words", CORPUS, config, 0.7), scored)


def test_the_phrase_search_equals_brute_force():
    texts = ["the goat | sank | in the odd lake", "a boat | ate | a goat | in Zog"]
    document = MixDocument([sentence(text) for text in texts], np.array([0]), TOPICS, 15, 1)
    phrases = [tuple(phrase.lower().split()) for text in texts for phrase in text.split("|")]
    scored = {}
    for count in range(1, 5):
        for chosen in itertools.permutations(phrases, count):
            words = sum(chosen, ())
            if len(words) <= 8 and words.count("goat") < 2:
                attached = [CORPUS.attachment(pair)[0, 1] for pair in itertools.pairwise(chosen)]
                scored[words] = (
                    selection(words) + sum(np.log(attached)) + caption_logprob(words, document, 0.5)
                )
    config = AbstractiveConfig(length=6, max_phrases=4, beam=1000)
    assert_same(captions_by_length(document, "phrases", CORPUS, config, 0.5), scored)


def test_a_word_takes_the_capitals_that_it_has_beside_its_neighbour():
    texts = ["the lake sank", "a lake", "the lake", "in Goat Lake"]
    document = MixDocument([sentence(text) for text in texts], np.array([0]), TOPICS, 15, 1)
    spell = word_model(document, CORPUS, AbstractiveConfig(), 0.5).spell  # a goat in lake sank the
    assert [spell([1, 3]), spell([5, 3]), spell([4, 3, 2])[1]] == [
        ["Goat", "Lake"],
        ["the", "lake"],
        "lake",
    ]
