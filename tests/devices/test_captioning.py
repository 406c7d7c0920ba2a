"""Decoding, search and taught names on the fake GPU give the CPU's result."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import capnet
from capnet.decoding import DecodingOptions, Steering, search
from capnet.decoding.beam import Search
from capnet.encoders import Encoder
from capnet.features.photos import CHUNK, Extractor
from capnet.naming import naming_for
from tests import support
from tests.decoding.test_beam import random_model
from tests.devices.fake_gpu import DEVICE, DeviceError
from tests.devices.support import NAME, waits_in
from tests.model.test_open_vocabulary import random_network

DECODERS = {
    "greedy": ({"beam": 1}, {}),
    "beam": ({"beam": 3, "n_best": 2, "no_repeat_ngram": 2, "min_length": 2}, {}),
    "floor": ({"min_logprob": -9.0}, {}),
    "consensus": ({"beam": 4, "consensus": True}, {}),
    "votes": ({"beam": 3, "votes": 4}, {}),
    "sampling": ({"sample": True, "n_best": 2}, {}),
    "diverse": ({"diversity": 1.0, "n_best": 3}, {}),
    "steered": ({}, {"prefix": (4,), "banned": (6, 19), "required": (5, 12)}),
}


def network_and_features(architecture):
    if architecture == "open vocabulary":
        return random_network()[0], torch.randn(6, 50, 64)
    return random_model(2, 20, architecture, end_bias=3), torch.randn(6, 5)


@torch.inference_mode()
def guided_search(network, features, options, steering):
    naming = naming_for(network)
    evidence = naming.evidence(features, steering)
    return Search(
        network, features, options, steering, evidence.image, naming.guide(evidence)
    ).run()


@pytest.mark.parametrize("architecture", ["merge", "inject", "open vocabulary"])
@pytest.mark.parametrize("decoder", DECODERS)
def test_a_decoder_finds_the_cpus_captions_and_waits_once_in_four_steps(
    activity, architecture, decoder
):
    network, features = network_and_features(architecture)
    options = DecodingOptions(max_length=8).changed(**DECODERS[decoder][0])
    steering = Steering(**DECODERS[decoder][1])
    expected = guided_search(network, features, options, steering)
    network, features = network.to(DEVICE), features.to(DEVICE)
    with waits_in(Search, "step") as steps, waits_in(Search, "run") as searches:
        found = guided_search(network, features, options, steering)
    for ours, wanted in zip(found, expected, strict=True):
        assert [(h.words, h.finished) for h in ours] == [(h.words, h.finished) for h in wanted]
        assert [h.logprob for h in ours] == pytest.approx([h.logprob for h in wanted], abs=1e-3)
    assert steps == [[]] * len(steps)
    assert 0 < sum(map(len, searches)) <= len(steps) / 4


@pytest.fixture
def pictures(tmp_path):
    return [tmp_path / name for name in support.draw_dataset(tmp_path, 3)]


def on_both(job):
    return job(NAME), job("cpu")


def assert_same_captions(ours, expected):
    for a, b in zip(ours, expected, strict=True):
        assert (a.text, a.keywords) == (b.text, b.keywords)
        assert (a.logprob, a.confidence) == pytest.approx((b.logprob, b.confidence), abs=1e-2)


def test_taught_names_and_keywords(activity, open_run, pictures, tmp_path):
    (listed := tmp_path / "names.txt").write_text("Boxy square\n")

    def caption(device):
        captioner = capnet.Captioner.load(
            open_run, device=device, names=[listed, {"Rex": pictures[0]}]
        )
        return [
            *captioner.caption(pictures, keywords=2),
            *captioner.caption(pictures[1], must="Rex"),
        ]

    ours, expected = on_both(caption)
    assert_same_captions(ours, expected)
    assert "Rex" in ours[0].words + ours[0].keywords
    assert "Rex" in ours[-1].words


def test_trace_attention_and_choices(activity, open_run, pictures):
    def look_inside(device):
        captioner, photo = capnet.Captioner.load(open_run, device=device), pictures[2]
        texts = [[caption.text for caption in step] for step in captioner.trace(photo, beam=1)]
        grids = [grid for _, grid in captioner.attention(photo)]
        return texts, grids, [list(table.values()) for _, table in captioner.choices(photo)]

    (texts, *ours), (expected_texts, *expected) = on_both(look_inside)
    assert texts == expected_texts
    for a, b in zip(ours, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-2)


@pytest.mark.parametrize("model", ["trained", "open_run"])  # without a text tower, and with one
def test_search(activity, request, model, tmp_path):
    trained = request.getfixturevalue(model)
    support.draw_dataset(tmp_path, 9)

    def hits(device):
        folder = getattr(trained, "folder", trained)
        library = capnet.Library.open(tmp_path, folder, device=device, no_cache=True)
        return {hit.image: hit.score for hit in library.search("a blue square", top=9)}

    ours, expected = on_both(hits)
    assert ours == pytest.approx(expected, abs=0.05)
    assert len(ours) == 9


def test_threads_that_share_a_device_take_turns(activity, open_run, pictures, tmp_path):
    captioner, photo = capnet.Captioner.load(open_run, device=NAME, no_cache=True), pictures[0]
    library = capnet.Library.open(tmp_path, open_run, device=NAME)
    short = {"beam": 1, "max_length": 2}
    jobs = [
        lambda: captioner.caption(photo, **short)[0].text,
        lambda: captioner.with_names({"Rex": photo}).caption(photo, must="Rex", beam=1)[0].text,
        lambda: captioner.attention(photo, **short)[0][0],
        lambda: captioner.choices(photo, **short)[0][0],
        lambda: captioner.trace(photo, **short)[0][0].text,
        lambda: library.search("a circle")[0].image,
        lambda: capnet.Captioner.load(open_run, device=NAME).vocabulary,
    ]
    activity.pause = 1e-5
    with ThreadPoolExecutor(len(jobs)) as pool:
        together = list(pool.map(lambda job: job(), jobs))
    activity.pause = 0
    assert together == [job() for job in jobs]


def test_photos_are_loaded_on_every_core_while_the_device_encodes(
    activity, tiny_encoder, tmp_path, monkeypatch
):
    photos = [tmp_path / name for name in support.draw_dataset(tmp_path, CHUNK + 3)]
    encoder = Encoder(tiny_encoder.spec, DEVICE)
    pixels, encode = encoder.pixels, encoder.encode
    device_is_busy, all_loading = threading.Event(), threading.Barrier(4, timeout=60)

    def load(photo, content):
        if photo in photos[CHUNK:]:
            assert device_is_busy.wait(60)
            all_loading.wait()
        return pixels(photo, content)

    def busy(batch):
        if not device_is_busy.is_set():
            device_is_busy.set()
            all_loading.wait()  # passes only if three photos are being loaded right now
        return encode(batch)

    monkeypatch.setattr("capnet.runtime.workers.allowed_cores", lambda: 3)
    encoder.pixels, encoder.encode = load, busy
    ours = [result.features for result in Extractor(encoder).each(photos)]
    expected = tiny_encoder.encode([tiny_encoder.pixels(photo) for photo in photos])
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_a_tensor_that_is_left_on_the_host_is_noticed(activity, monkeypatch):
    network, features = random_model(2, 20, end_bias=3).to(DEVICE), torch.randn(30, 5).to(DEVICE)
    monkeypatch.setattr("capnet.decoding.strategies.to_device", lambda tensor, device: tensor)
    with pytest.raises(DeviceError, match="same device"):
        search(network, features, DecodingOptions(sample=True))
