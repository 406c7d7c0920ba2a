import itertools

import pytest
import torch

from capnet import CapnetError
from capnet.decoding import DecodingOptions, Search, search
from capnet.model import ModelConfig, build_model

PAD, START, END, UNKNOWN = range(4)


def random_model(seed, words=3, architecture="merge", end_bias=0.0, **more):
    torch.manual_seed(seed)
    config = ModelConfig(
        architecture=architecture, embedding=8, hidden=8, image=8, feed_forward=(), **more
    )
    model = build_model(config, 4 + words, 5).eval().requires_grad_(False)
    model.feed_forward.output.weight *= 3
    model.feed_forward.output.bias[END] += end_bias
    return model


def following(model, vector, words):
    """Next-word log probabilities after each prefix, computed with no cached state."""
    logits = model(vector[None], torch.tensor([[START, *words]]))
    return logits[0].log_softmax(-1).tolist()


def repeats(words, n):
    grams = [words[i : i + n] for i in range(len(words) - n + 1)]
    return n > 0 and len(set(grams)) < len(grams)


def brute_force(model, vector, options):
    floor = -1e9 if options.min_logprob is None else options.min_logprob
    found = []
    for length in range(1, options.max_length + 1):
        for words in itertools.product((4, 5, 6), repeat=length):
            table = following(model, vector, words)
            sums = list(itertools.accumulate(row[w] for row, w in zip(table, words, strict=False)))
            if repeats(words, options.no_repeat_ngram) or any(s < floor for s in sums[:-1]):
                continue
            allowed = [w for w in (4, 5, 6) if not repeats((*words, w), options.no_repeat_ngram)]
            goes_on = any(table[-1][w] > table[-1][END] for w in allowed)
            ended = not (sums[-1] < floor or (length == options.max_length and goes_on))
            logprob = sums[-1] + (table[-1][END] if ended else 0)
            found.append(
                (ended, logprob / (length + ended) ** options.length_penalty, words, logprob)
            )
    return sorted(found, reverse=True)


@pytest.mark.parametrize("architecture", ["merge", "inject"])
@pytest.mark.parametrize("n_best", [1, 5, 200])
@pytest.mark.parametrize(
    "more",
    [{"length_penalty": 0}, {"length_penalty": 1.5}, {"no_repeat_ngram": 2}, {"min_logprob": -5}],
)
def test_a_beam_wider_than_the_search_space_equals_brute_force(architecture, n_best, more):
    model = random_model(n_best, architecture=architecture)
    options = DecodingOptions(beam=200, n_best=n_best, max_length=4, **more)
    vectors = torch.randn(3, 5)
    for vector, ours in zip(vectors, search(model, vectors, options), strict=True):
        expected = brute_force(model, vector, options)[:n_best]
        assert [(h.finished, h.words) for h in ours] == [(e[0], e[2]) for e in expected]
        assert [h.logprob for h in ours] == pytest.approx([e[3] for e in expected], abs=1e-4)


@pytest.mark.parametrize("architecture", ["merge", "inject"])
@pytest.mark.parametrize("language", ["lstm", "gru", "transformer"])
def test_so_it_does_with_each_language_encoder(architecture, language):
    model = random_model(0, architecture=architecture, language=language, layers=2)
    options, vectors = DecodingOptions(beam=200, n_best=20, max_length=4), torch.randn(2, 5)
    for vector, ours in zip(vectors, search(model, vectors, options), strict=True):
        expected = brute_force(model, vector, options)[:20]
        assert [h.words for h in ours] == [e[2] for e in expected]
        assert [h.logprob for h in ours] == pytest.approx([e[3] for e in expected], abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_width_one_equals_greedy(seed):
    model, vectors = random_model(seed, words=12, end_bias=1), torch.randn(8, 5)
    results = search(model, vectors, DecodingOptions(beam=1, max_length=7))
    for vector, (ours,) in zip(vectors, results, strict=True):
        words = []
        while len(words) < 7:
            allowed = [*range(4, 16), *[END] * bool(words)]
            word = max(allowed, key=following(model, vector, words)[-1].__getitem__)
            if word == END:
                break
            words.append(word)
        assert ours.words == tuple(words)


@pytest.mark.parametrize("beam", [3, 300])
def test_a_batch_gives_what_its_photos_give_alone(beam):
    model, vectors = random_model(0, words=20, end_bias=1), torch.randn(10, 5)
    options = DecodingOptions(beam=beam, n_best=3, max_length=8, no_repeat_ngram=2)
    together = search(model, vectors, options)
    assert len({ranked[0].words for ranked in together}) > 3
    for vector, ranked in zip(vectors, together, strict=True):
        (alone,) = search(model, vector[None], options)
        assert [h.words for h in alone] == [h.words for h in ranked]
        assert [h.logprob for h in alone] == pytest.approx([h.logprob for h in ranked], abs=1e-4)


def test_when_no_hypothesis_ends_the_best_unfinished_one_is_given():
    model, vector = random_model(0, end_bias=-torch.inf), torch.randn(5)
    options = DecodingOptions(beam=27, max_length=3)
    ((ours,),) = search(model, vector[None], options)
    best = max((e for e in brute_force(model, vector, options) if not e[0]), key=lambda e: e[3])
    assert (ours.words, ours.finished) == (best[2], False)


def test_markers_never_appear_and_a_caption_is_never_empty():
    model = random_model(0)
    model.feed_forward.output.bias[:4] += 30
    for ranked in search(model, torch.randn(4, 5), DecodingOptions(beam=5, n_best=5)):
        assert len(ranked) == 5
        assert all(min(h.words) > UNKNOWN for h in ranked)


def test_the_trace_is_a_tree_that_holds_the_result():
    model, vector, options = random_model(1, words=9, end_bias=2), torch.randn(5), DecodingOptions()
    steps = Search(model, vector[None], options).trace()
    assert any(search(model, vector[None], options)[0][0] in step for step in steps)
    for before, after in itertools.pairwise(steps[: options.max_length]):
        parents = {h.words for h in before if not h.finished}
        assert all((h.words if h.finished else h.words[:-1]) in parents for h in after)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"beam": 1001}, "limit on beam width is 1,000"),
        ({"beam": 0}, "beam is 0"),
        ({"beam": 2, "n_best": 3}, "cannot be more than `beam`"),
        ({"length_penalty": float("nan")}, "length_penalty"),
        ({"beams": 2}, "nearest valid one is 'beam'"),
    ],
)
def test_bad_options_are_refused(values, message):
    with pytest.raises(CapnetError, match=message):
        DecodingOptions().changed(**values)
