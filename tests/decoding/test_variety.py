"""Sampling, diverse lists, and choosing by agreement."""

import math
from collections import Counter

import numpy as np
import pytest
import torch

from capnet import CapnetError
from capnet.decoding import DecodingOptions, Hypothesis, Steering, search
from capnet.decoding.consensus import by_consensus, by_votes
from tests.decoding.test_beam import following, random_model

OPTIONS = DecodingOptions(max_length=6)


@pytest.mark.parametrize(("temperature", "top_k"), [(1, 20), (2, 20), (1, 2)])
def test_words_are_drawn_as_often_as_the_model_says(temperature, top_k):
    model, vector = random_model(3, words=4), torch.randn(5)
    options = OPTIONS.changed(sample=True, n_best=1000, temperature=temperature, top_k=top_k)
    counts = Counter(h.words[0] for h in search(model, vector[None], options)[0])
    logprobs = torch.tensor(following(model, vector, [])[0][4:])
    logprobs[logprobs.argsort(descending=True)[top_k:]] = -math.inf
    expected = (logprobs / temperature).softmax(0).tolist()
    assert [counts[word] / 1000 for word in range(4, 8)] == pytest.approx(expected, abs=0.05)


def test_draws_follow_the_seed_and_the_photo_and_not_the_batch():
    model, vectors = random_model(0, words=20, end_bias=3), torch.randn(8, 5)

    def drawn(photos, seed):
        options = OPTIONS.changed(sample=True, n_best=3, seed=seed)
        return [[h.words for h in own] for own in search(model, photos, options)]

    assert drawn(vectors, 1)[5:] == drawn(vectors[5:], 1)
    assert drawn(vectors, 1) != drawn(vectors, 2)


@pytest.mark.parametrize(
    "more", [{"sample": True}, {"diversity": 3}, {"consensus": True}, {"votes": 9}]
)
def test_the_log_probability_is_always_the_models_own(more):
    model, vector = random_model(0, words=20, end_bias=3), torch.randn(5)
    found = search(model, vector[None], OPTIONS.changed(n_best=4, **more))[0]
    assert len(found) == 4
    for each in found:
        steps = zip(
            following(model, vector, each.words), each.words + (2,) * each.finished, strict=False
        )
        assert each.logprob == pytest.approx(sum(row[word] for row, word in steps), abs=1e-4)


def test_a_diverse_list_holds_the_greedy_caption_and_more_words_than_a_beams():
    model, vectors = random_model(0, words=20), torch.randn(10, 5)
    greedy = search(model, vectors, OPTIONS.changed(beam=1))
    plain, diverse = (
        search(model, vectors, OPTIONS.changed(n_best=4, diversity=d)) for d in (0, 9)
    )
    assert all(
        best.words in [h.words for h in own] for (best,), own in zip(greedy, diverse, strict=True)
    )
    assert all(len({h.words[0] for h in own}) == 4 for own in diverse)
    pairs = [
        sum(len({p for h in own for p in enumerate(h.words)}) for own in x)
        for x in (plain, diverse)
    ]
    assert pairs[1] > 1.3 * pairs[0]


def test_agreement_outvotes_a_lone_favourite_and_rare_words_count_most():
    lone = Hypothesis((4, 5, 6), -3.0, True, score=-1.14)
    crowd = [Hypothesis((7, 8, 9, last), -3.2, True, score=-1.04) for last in (10, 11, 12)]
    rarity = np.ones(13, np.float32)
    assert by_consensus([lone, *crowd], rarity)[-1] == lone
    rarity[7:10] = 0.001  # the crowd agrees only on words such as "a"
    short = [Hypothesis((7, last), -3.2, True, score=-1.48) for last in (10, 11, 12)]
    assert by_consensus([Hypothesis((4, 5), -3.0, True, -1.39), *short], rarity)[0].words == (4, 5)


def test_votes_go_to_the_caption_that_the_draws_resemble_however_unlikely():
    likely, unlikely = Hypothesis((4, 5, 6), -1.0, True), Hypothesis((7, 8, 9), -9.0, True)
    drawn = [Hypothesis(words, -5.0, True) for words in [(7, 8, 10), (11, 8, 9), (4, 12, 12)]]
    assert by_votes([likely, unlikely], drawn, np.ones(13, np.float32)) == [unlikely, likely]


def test_each_photos_beam_is_ranked_by_its_own_draws():
    model, vectors = random_model(0, words=20, end_bias=3), torch.randn(8, 5)
    model.rarity.fill_(1)
    found = search(model, vectors, OPTIONS.changed(n_best=6))
    beams = [[h for h in own if h.finished] or own[:1] for own in found]
    draws = search(model, vectors, OPTIONS.changed(sample=True, n_best=40))
    voted = search(model, vectors, OPTIONS.changed(votes=40, beam=6, n_best=6))
    expected = [by_votes(*pair, model.rarity.numpy()) for pair in zip(beams, draws, strict=True)]
    assert [own[0].words for own in voted] == [own[0].words for own in expected]
    assert [own[0].words for own in voted] != [own[0].words for own in beams]
    steered = search(model, vectors, OPTIONS.changed(votes=9), Steering((5,), (6,), (7,)))
    assert all(h.words[0] == 5 and 6 not in h.words and 7 in h.words for (h,) in steered)


def test_votes_widen_the_beam_and_go_with_consensus():
    voting = OPTIONS.changed(votes=200)
    assert (voting.beam, voting.consensus, OPTIONS.changed(votes=200, beam=4).beam) == (32, True, 4)
    assert voting.changed(consensus=False).votes == voting.changed(sample=True).votes == 0
    with pytest.raises(CapnetError, match="cannot go with `sample`"):
        OPTIONS.changed(votes=200, sample=True)


def test_asking_for_variety_turns_a_models_consensus_off():
    stored = DecodingOptions(beam=8, consensus=True)
    assert (stored.kept, stored.changed(sample=True).kept) == (8, 1)
    assert stored.changed(sample=True, consensus=True).kept == 8
