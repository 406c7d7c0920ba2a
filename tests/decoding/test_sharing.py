"""The search does less work than a plain one, and finds the same."""

import pytest
import torch

from benchmarks.plain_search import plain_search
from capnet import CapnetError
from capnet.decoding import DecodingOptions, search, stepper
from capnet.decoding.beam import Search
from tests.decoding.test_beam import random_model
from tests.support import needs_cuda

OPTIONS = DecodingOptions(beam=3, max_length=9, no_repeat_ngram=2)


@pytest.mark.parametrize("architecture", ["merge", "inject"])
@pytest.mark.parametrize("on_host", [True, False])
def test_the_captions_are_those_of_a_plain_search(architecture, on_host, monkeypatch):
    model, features = random_model(2, 20, architecture, end_bias=3), torch.randn(30, 5)
    start = stepper.Stepper.__init__
    monkeypatch.setattr(
        stepper.Stepper, "__init__", lambda s, *a: start(s, *a) or setattr(s, "on_host", on_host)
    )
    ours = [ranked[0].words for ranked in search(model, features, OPTIONS)]
    assert ours == [plain_search(model, photo, OPTIONS) for photo in features]
    assert len(set(map(len, ours))) > 1


def test_the_lstm_reads_each_prefix_once_and_finished_photos_cost_nothing(monkeypatch):
    model, features = random_model(2, 20, end_bias=3), torch.randn(30, 5)
    alone = [Search(model, photo[None], OPTIONS).trace() for photo in features]
    read, merged, seen, language, merge = [], [], [], model.read_words, model.merge
    monkeypatch.setattr(model, "read_words", lambda w, s: read.append(len(w)) or language(w, s))
    monkeypatch.setattr(
        model, "merge", lambda i, s, r: merged.append(len(i.vector)) or merge(i, s, r)
    )
    model.image.register_forward_hook(lambda *_: seen.append(1))
    search(model, features, OPTIONS)

    assert (seen, read[0]) == ([1], 1)
    assert merged == [sum(len(steps) > n for steps in alone) for n in range(len(merged))]
    assert merged[-1] < 30
    for n, count in enumerate(read[1:]):
        going = [h.words for steps in alone if len(steps) > n + 1 for h in steps[n]]
        assert count <= len(set(going))
    assert read[1] < 30


def test_a_step_never_reads_a_value_back_from_the_device():
    """Meta tensors have shapes and no values, so any such read raises."""
    model, features = random_model(0, 20).to("meta"), torch.empty(4, 5, device="meta")
    state = Search(model, features, OPTIONS.changed(min_logprob=-9))
    assert [state.step() for _ in range(10)][-1].words.shape == (4, 3, 10)
    with pytest.raises(NotImplementedError):
        state.retire()


@pytest.mark.parametrize("room", [7, 0])
def test_a_batch_that_does_not_fit_is_halved(room, monkeypatch):
    model, features = random_model(2, 20, end_bias=3), torch.randn(30, 5)
    expected, see = search(model, features, OPTIONS), model.encode_image

    def cramped(photos):
        if len(photos) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return see(photos)

    monkeypatch.setattr(model, "encode_image", cramped)
    if room:
        found = search(model, features, OPTIONS)
        assert [ranked[0].words for ranked in found] == [ranked[0].words for ranked in expected]
    else:
        with pytest.raises(CapnetError, match="too little free memory"):
            search(model, features, OPTIONS)


@needs_cuda
def test_cuda_finds_the_same_captions():
    model, features = random_model(2, 20, end_bias=3), torch.randn(30, 5)
    expected = [plain_search(model, photo, OPTIONS) for photo in features]
    assert [r[0].words for r in search(model.cuda(), features.cuda(), OPTIONS)] == expected
