import json
import multiprocessing
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import pytest
import torch
from PIL import Image

import capnet
from tests.support import draw


@pytest.fixture
def captioner(trained):
    return capnet.Captioner.load(trained.folder)


@pytest.fixture
def photo(tmp_path):
    draw("red", "square", random.Random(5)).save(tmp_path / "a.png")
    return tmp_path / "a.png"


def test_paths_and_images_get_the_same_caption(captioner, photo):
    with Image.open(photo) as image:
        captions = captioner.caption([photo, str(photo), image], beam=3)
    assert [caption.text for caption in captions] == ["a red square on white"] * 3
    assert [caption.image for caption in captions] == [str(photo), str(photo), None]
    assert -3 < captions[0].logprob < 0
    assert captioner.caption([]) == []
    assert len(captioner.caption(str(photo))) == 1


def test_an_unreadable_photo_raises_or_holds_none(captioner, photo):
    with pytest.raises(capnet.PhotoError, match=r"gone\.jpg"):
        captioner.caption([photo, "gone.jpg"])
    captions = captioner.caption(["gone.jpg", photo, photo.parent], errors="skip")
    assert [caption and caption.words[1] for caption in captions] == [None, "red", None]


def test_n_best_lists_distinct_runners_up(captioner, photo):
    (best,) = captioner.caption(photo, n_best=5, length_penalty=0)
    ranked = [best, *best.alternatives]
    assert len({caption.text for caption in ranked}) == 5
    assert sorted(ranked, key=lambda caption: -caption.logprob) == ranked


def test_the_trace_grows_word_by_word(captioner, photo):
    assert [step[0].text for step in captioner.trace(photo)[:3]] == ["a", "a red", "a red square"]


def test_what_is_no_photo_is_refused(captioner):
    with pytest.raises(capnet.CapnetError, match="a path or a PIL image, not int"):
        captioner.caption([3])


def test_a_hub_id_loads(trained, photo, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda r, f, **k: trained.folder / f)
    assert capnet.Captioner.load("owner/shapes").caption(photo)[0].words[1] == "red"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c.update(version=99), "format version 99, newer"),
        (lambda c: c["vocabulary"].reverse(), "not trained with the vocabulary"),
        (lambda c: c["model"].update(hidden=5), "not the network"),
        (lambda c: c.pop("encoder"), "encoder is missing"),
    ],
)
def test_a_model_folder_that_does_not_fit_together_is_refused(trained, tmp_path, change, message):
    shutil.copy(trained.folder / "model.safetensors", tmp_path)
    config = json.loads((trained.folder / "config.json").read_text())
    change(config)
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(capnet.CapnetError, match=message):
        capnet.Captioner.load(tmp_path)


def test_a_cut_weights_file_is_refused(trained, tmp_path):
    shutil.copy(trained.folder / "config.json", tmp_path)
    content = (trained.folder / "model.safetensors").read_bytes()
    (tmp_path / "model.safetensors").write_bytes(content[:-9])
    with pytest.raises(capnet.CapnetError, match=r"model\.safetensors: missing or damaged"):
        capnet.Captioner.load(tmp_path)


def test_every_public_name_is_documented():
    from tests.support import ROOT

    manual = (ROOT / "docs/python.md").read_text("utf-8")
    for name in capnet.__all__:
        assert getattr(capnet, name).__name__ == name
        assert f"`{name}" in manual


def test_eight_threads_get_the_results_of_one_and_keep_their_settings(
    gated, shapes, monkeypatch, tmp_path
):
    photos, before = sorted(shapes.glob("*.png"))[:200], torch.get_num_threads()
    alone = capnet.Captioner.load(gated.folder).caption(photos)
    monkeypatch.setenv("CAPNET_CACHE", str(tmp_path))
    torch.set_num_threads(3)
    try:
        shared = capnet.Captioner.load(gated.folder)

        def caption(start):
            return shared.caption(photos[start : start + 75]), torch.get_num_threads()

        with ThreadPoolExecutor(8) as pool:
            results = list(pool.map(caption, range(0, 200, 25)))
        with ThreadPoolExecutor(1) as new_thread:
            assert new_thread.submit(torch.get_num_threads).result() == 3
    finally:
        torch.set_num_threads(before)
    for start, (captions, threads) in zip(range(0, 200, 25), results, strict=True):
        expected = alone[start : start + 75]
        assert [(c.image, c.text) for c in captions] == [(c.image, c.text) for c in expected]
        confidences = [c.confidence for c in captions]
        assert confidences == pytest.approx([c.confidence for c in expected], abs=1e-4)
        assert threads == 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_process_can_use_its_parents_captioner(captioner, photo):
    def caption():
        assert captioner.caption(photo)[0].text == "a red square on white"

    captioner.caption(photo)
    child = multiprocessing.get_context("fork").Process(target=caption, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
