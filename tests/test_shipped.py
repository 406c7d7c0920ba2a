"""The shipped model with its real encoder, as a newcomer meets it."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

import capnet
from capnet.model.folder import SHIPPED, load_model
from capnet.storage.configs import load_config
from capnet.text.gender import NEUTRAL
from capnet.text.names import shipped_names
from capnet.training.config import Config
from capnet.training.degraded import HUES
from tests.naming.test_confidence import not_photos
from tests.support import DATA, ROOT, needs_data


def test_the_shipped_model_is_a_small_merge_head_from_its_config():
    model, config = load_model(), load_config(Config, "shipped")
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) <= 50e6
    assert (model.config.architecture, model.encoder.name) == ("gated", "siglip")
    assert len(model.vocabulary.names) >= 8000
    assert model.vocabulary.names.lines() == shipped_names()[0].lines()
    assert model.config.model_dump() == config.model.model_dump()
    assert model.decoding.model_dump() == config.decoding.model_dump()


def test_the_sample_photos_get_captions_about_their_subjects(siglip_graphs, cli):
    result = cli("caption", "--samples")
    captions = dict(line.split("\t") for line in result.out.splitlines())
    subjects = {
        "astronaut.png": {"astronaut"},
        "camera.png": {"picture", "photo", "camera"},
        "motorcycle_left.png": {"motorcycle"},
    }
    assert (result.status, result.err) == (0, "")
    for path in capnet.sample_photos():
        assert subjects[path.name] & set(captions[str(path)].split())


def test_subjects_outside_the_training_captions_are_named(siglip_cache):
    folder, captioner = capnet.sample_photos()[0].parent, capnet.Captioner.load()
    subjects = {"chelsea.png": "cat", "coins.png": "coin", "rocket.jpg": "launch|rocket"}
    captions = captioner.caption([folder / name for name in subjects], keywords=3)
    for caption, subject in zip(captions, subjects.values(), strict=True):
        assert re.search(subject, caption.text)
        assert re.search(subject, ", ".join(caption.keywords))
        assert caption.kind == "photo"


def test_degraded_and_long_photos_get_captions_that_fit_them(siglip_cache):
    motorcycle, captioner = capnet.load_photo(capnet.sample_photos()[2]), capnet.Captioner.load()
    width, height = motorcycle.size
    blurred, dark, grey, long = captioner.caption(
        [
            motorcycle.filter(ImageFilter.GaussianBlur(width / 16)),
            ImageEnhance.Brightness(motorcycle).enhance(0.04),
            motorcycle.convert("L"),
            ImageOps.pad(motorcycle, (6 * height, height), color="grey", centering=(0, 0)),
        ]
    )
    assert blurred.text in ("a very blurry photo", "a blank frame")  # neither claims a subject
    assert dark.text == "a very dark photo" or dark.text.endswith("black frame")
    assert HUES.isdisjoint(grey.words)
    assert "motorcycle" in grey.words
    assert "motorcycle" in long.words


@needs_data
def test_the_reported_faults_are_gone(siglip_cache):
    captioner, names = capnet.Captioner.load(), shipped_names()[0]

    def captions(case):
        return list(captioner.stream(DATA.parent / "cases" / case / "photos", keywords=3))

    for caption in captions("goat-keyword"):
        assert "animal" not in {names.named(keyword).family for keyword in caption.keywords}
    assert [bool(re.search("blurry|dark", c.text)) for c in captions("blurred-dark")] == [True] * 4
    assert [HUES.isdisjoint(caption.words) for caption in captions("grey-colour")] == [True] * 2
    assert ["dog" in caption.text for caption in captions("panorama")] == [True] * 2


def test_a_chart_a_page_and_a_blank_are_called_that(siglip_cache, tmp_path):
    from matplotlib.figure import Figure

    figure = Figure()
    figure.add_subplot(title="Rainfall").bar(["May", "June", "July"], [4, 9, 6])
    figure.savefig(tmp_path / "chart.png")
    pictures = [tmp_path / "chart.png", not_photos()[9], Image.new("RGB", (640, 480), "black")]
    captions = capnet.Captioner.load().caption(pictures)
    assert [caption.kind for caption in captions] == ["chart", "document", "blank"]
    assert all(caption.kind in caption.text for caption in captions)
    assert captions[0].text == "a bar chart"


def test_steering_and_neutral_work_with_open_names(siglip_cache):
    captioner, camera = capnet.Captioner.load(), capnet.sample_photos()[1]
    assert "sea otter" in captioner.caption(camera, must="sea otter")[0].text
    assert "camera" not in captioner.caption(camera, ban="camera")[0].text
    words = captioner.caption(camera, neutral=True)[0].words
    assert NEUTRAL.keys().isdisjoint(words)
    assert {"person", "photographer"} & set(words)


@needs_data
def test_every_good_format_is_captioned_and_the_bad_files_are_named(siglip_graphs, cli, tmp_path):
    folder = shutil.copytree(DATA / "formats", tmp_path / "formats")
    good = {str(p) for p in folder.glob("*/*") if not p.name.startswith("LICENSE")}
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "cut.jpg").write_bytes(
        (folder / "orientation/Landscape_1.jpg").read_bytes()[:99_999]
    )
    result = cli("caption", tmp_path, "--format", "jsonl")
    captions = {r["image"]: r["caption"] for r in map(json.loads, result.out.splitlines())}
    assert (result.status, len(good)) == (1, 54)
    assert captions.keys() == good
    assert all(captions.values())
    cut, empty = result.err.splitlines()
    assert "cut.jpg: image file is truncated" in cut
    assert "empty.jpg: the file is empty" in empty


def test_the_eight_orientations_of_a_photo_get_one_caption(siglip_graphs, tmp_path):
    upright = np.array(capnet.load_photo(capnet.sample_photos()[2]))
    stored = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    turned = upright.swapaxes(0, 1)
    stored += [turned, turned[::-1], turned[::-1, ::-1], turned[:, ::-1]]
    for orientation, pixels in enumerate(stored, 1):
        exif = Image.Exif()
        exif[274] = orientation
        Image.fromarray(pixels.copy()).save(tmp_path / f"{orientation}.png", exif=exif)
    captions = list(capnet.Captioner.load().stream(tmp_path))
    assert [caption.text for caption in captions] == [captions[0].text] * 8
    assert [c.logprob for c in captions] == pytest.approx([captions[0].logprob] * 8, abs=1e-3)


_COLD_START = """
import sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and print("network:", event))
from capnet.cli import main
main(["caption", sys.argv[1]])
heavy = "huggingface_hub matplotlib nltk onnx pandas scipy sklearn torchvision transformers"
print("imported:", *(name for name in heavy.split() if name in sys.modules))
"""


def test_a_cold_start_imports_little_and_opens_no_socket(siglip_graphs, cli):
    first, second = capnet.sample_photos()[:2]
    assert cli("caption", first).status == 0
    command = [sys.executable, "-c", _COLD_START, second]
    caption, imported = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    assert caption.startswith(f"{second}\t")
    assert imported == "imported:"


def test_offline_without_the_encoder_nothing_is_captioned(cli, monkeypatch, cache):
    def refuse(*arguments, **keywords):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *a, **k: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    monkeypatch.setattr("huggingface_hub.HfFileSystem", refuse)
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(cache / "assets"))
    result = cli("caption", "--samples")
    assert (result.status, result.out) == (2, "")
    assert f"put it at {cache / 'weights'}" in result.err
