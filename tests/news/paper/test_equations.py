"""Each equation against a case small enough to work out on paper."""

import math

import numpy as np
import pytest

from capnet.metrics import score_captions
from capnet.news.paper import extractive
from capnet.news.paper.abstractive import length_logprob, phrase_selection
from capnet.news.paper.corpus import Lexicon, content_selection, count_corpus
from capnet.news.paper.topics import MixDocument, TopicModel
from capnet.news.paper.trigram import END, START, UNKNOWN, adapted, scaling, train_trigram
from tests.news.newsroom import sentence

A, B = 3, 4


def topic_model(rows, words=("boat", "goat")):
    return TopicModel(words, np.array(rows, np.float32), np.ones(2, np.float32))


def test_1_keywords_rank_words_by_their_probability_over_topics():
    model = topic_model([[0.4, 0.1], [0.1, 0.3], [0.5, 0.6]])  # the last row is a visual term
    # boat: .4 * .25 + .1 * .75 = .175; goat: .1 * .25 + .3 * .75 = .25
    annotation = model.annotation(np.array([0.25, 0.75]))
    assert annotation == pytest.approx([0.175 / 0.425, 0.25 / 0.425])
    assert model.keywords(annotation, 5) == ("goat", "boat")


def test_1_topics_count_words_visual_terms_and_neighbours():
    # Each term belongs to one topic, so the shares are (count + 1) / (total + 2).
    model = topic_model([[1, 0], [0, 0.5], [0, 0.5]])
    sentences = [sentence("boat boat"), sentence("goat"), sentence("unheard")]
    document = MixDocument(sentences, np.array([0, 0, 0]), model, 15, neighbour_weight=0.5)
    assert document.topics == pytest.approx([3 / 8, 5 / 8])
    assert document.sentence_topics[:, 0] == pytest.approx([3 / 4.5, 2 / 4, 1 / 2.5])


def test_2_word_overlap():
    assert extractive.word_overlap("abc", "bcdde") == 2 / 5


def test_3_cosine_of_tf_idf_vectors():
    rare = math.log(3 / 2) + 1  # idf = ln((1 + 2) / (1 + df)) + 1, so 1 for "a"
    expected = [
        (1 + 2 * rare**2) / math.hypot(1, 2 * rare) / math.hypot(1, rare),
        1 / (1 + rare**2),
    ]
    assert extractive.cosine_similarity(list("ab"), [list("abb"), list("ac")]) == pytest.approx(
        expected
    )


def test_4_and_5_divergences():
    p, q = np.array([0.5, 0.5]), np.array([0.125, 0.875])
    assert extractive.kl_divergence(p, q) == pytest.approx(0.5 * 2 + 0.5 * math.log2(4 / 7))
    to_middle = 0.5 * math.log2(8 / 5) + 0.5 * math.log2(8 / 11)  # the middle is (5, 11) / 16
    from_q = 0.125 * math.log2(2 / 5) + 0.875 * math.log2(14 / 11)
    assert extractive.js_divergence(p, q) == pytest.approx((to_middle + from_q) / 2)


def probabilities(model, alpha, u, v):
    table = adapted(model, alpha, np.arange(len(alpha)))
    return np.exp(table.logprob[table.row[u, v]])


@pytest.fixture
def trigram():
    return train_trigram([[A, B], [A, B], [A]], 5)


# The trigrams are SSA x3, SAB x2, ABE x2 and SAE. Counting predecessors, plus one, the unigram
# is (END 3, UNKNOWN 1, A 2, B 2) / 8. After A come B and END in one context each, so
# P(. | A) = (.125 for B and END) + .75 * unigram, and
# P(. | S A) = (B 1.25, END .25) / 3 + .5 * that.
AFTER_A = {END: 0.40625, UNKNOWN: 0.09375, A: 0.1875, B: 0.3125}
AFTER_START_A = {END: 0.25 / 3 + 0.203125, UNKNOWN: 0.046875, A: 0.09375, B: 1.25 / 3 + 0.15625}


def test_the_trigram_is_interpolated_kneser_ney(trigram):
    assert probabilities(trigram, np.ones(5), START, A) == pytest.approx(
        [0, *AFTER_START_A.values()]
    )
    assert probabilities(trigram, np.ones(5), B, A) == pytest.approx([0, *AFTER_A.values()])


def test_10_scaling(trigram):
    # Counts plus one are A 4 and B 3, so the annotation (1/7, 6/7) is a quarter and twice that.
    alpha = scaling(trigram, np.array([A, B]), np.array([0.1, 0.6]), beta=0.5)
    assert alpha == pytest.approx([1, 1, 1, 0.5, math.sqrt(2)])


def test_9_and_11_adaptation_is_normalised_over_the_whole_vocabulary(trigram):
    alpha = np.array([1, 1, 1, 0.5, 2])
    z = 0.40625 + 0.09375 + 0.5 * 0.1875 + 2 * 0.3125
    table = adapted(trigram, alpha, np.array([A, B]))
    assert math.exp(table.logprob[table.row[1, 0], 1]) == pytest.approx(2 * 0.3125 / z)


def test_the_adapted_model_sums_to_one_after_every_history():
    rng = np.random.default_rng(0)
    model = train_trigram([rng.integers(2, 12, rng.integers(1, 9)) for _ in range(60)], 14)
    alpha = scaling(model, np.arange(5, 14), rng.random(9), beta=0.7)
    table = adapted(model, alpha, np.arange(14))
    assert np.exp(table.logprob)[table.row].sum(-1) == pytest.approx(np.ones((14, 14)))


def test_8_content_selection_counts_an_article_once():
    articles = [
        ([sentence("boat goat boat")], [[sentence("boat")], [sentence("coat")]]),
        ([sentence("boat")], [[sentence("boat goat")]]),
    ]
    # boat is in 2 articles and 1.5 captions, goat in 1 and 0; overall (1.5 + 1) / (3 + 2) = .5
    selection = content_selection(articles, Lexicon(("boat", "goat"), 0))
    assert selection[3:] == pytest.approx([(1.5 + 2.5) / 7, 2.5 / 6])


def test_8_length_is_gaussian():
    assert math.exp(length_logprob(12, mean=10, sigma=2)) == pytest.approx(0.120985, abs=1e-6)


def test_13_and_14_phrase_selection_and_attachment():
    corpus = count_corpus([([sentence("a b | c"), sentence("a | c | b")], [[sentence("a")]])], [])
    # Overall (1 + 1) / (3 + 2) = .4, so a is (1 + 2) / 6 and b is 2 / 6.
    assert phrase_selection(["a", "b"], corpus) == pytest.approx(math.log(1 / 2 * 1 / 3))
    # f(a,c) = 2, f(b,c) = 1, f(c,b) = 1; each count gains .01, and each margin 6 * .01.
    a_c, b_c = (2.01 / 2.06 + 2.01 / 3.06) / 2, (1.01 / 1.06 + 1.01 / 3.06) / 2
    c_a, c_b = (0.01 / 1.06 + 0.01 / 0.06) / 2, (1.01 / 1.06 + 1.01 / 1.06) / 2
    attachment = corpus.attachment([["a", "b"], ["c"]])
    assert (attachment[0, 1], attachment[1, 0]) == pytest.approx((a_c + b_c, c_a + c_b))


def test_16_ter_counts_a_shift_as_one_edit():
    assert score_captions(["c d a b x"], [["a b c d"]]).ter == 2 / 4
