import json
import random
import shutil

import huggingface_hub
import pytest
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
        (lambda c: c.update(version=2), "format version 2, newer"),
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
