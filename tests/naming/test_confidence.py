import json
import random

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFont

import capnet
from capnet.model import ModelConfig, build_model
from capnet.naming.confidence import with_intercept
from capnet.training.calibration import fit_rank, score_ranks
from tests.support import DATA, draw, needs_data

PROSE = (
    "It was late when the committee met, and nobody had read the minutes. Quarterly revenue rose "
    "4.2 percent; costs were flat. Please restart your computer to finish installing updates. "
)


def not_photos():
    """Drawn otherwise than those that training draws."""
    from matplotlib import font_manager

    rng = np.random.default_rng(5)
    pictures = [Image.new("RGB", (640, 480), c) for c in ("black", "white", "grey", "navy", "tan")]
    for shape in ((480, 640, 3), (224, 224), (60, 80, 3)):
        pictures.append(Image.fromarray(rng.integers(0, 256, shape, np.uint8)))
    pictures.append(Image.effect_noise((500, 400), 25))
    styles = [("serif", 18, "ivory", "black"), ("monospace", 14, "black", "lime")]
    for family, size, paper, ink in [*styles, ("sans", 40, "white", "blue")]:
        page = Image.new("RGB", (850, 1100) if family == "serif" else (1280, 720), paper)
        font = ImageFont.truetype(font_manager.findfont(f"DejaVu {_DEJAVU[family]}"), size)
        lines = "\n".join((PROSE * 2)[17 * i % 150 :][:75] for i in range(45))
        ImageDraw.Draw(page).multiline_text((40, 40), lines, ink, font, spacing=8)
        pictures.append(page)
    return pictures


_DEJAVU = {"serif": "Serif", "monospace": "Sans Mono", "sans": "Sans"}


@needs_data
@pytest.mark.parametrize(
    "speed",
    [
        None,
        pytest.param("fast", marks=pytest.mark.slow),
        pytest.param("best", marks=pytest.mark.slow),
    ],
)
def test_photos_are_called_photos_and_blanks_noise_and_text_are_not(siglip_cache, speed):
    captioner = capnet.Captioner.load(speed=speed)
    photos = [example.photo for example in capnet.load_dataset(DATA / "flickr8k").test[::20]]
    assert {caption.kind for caption in captioner.caption(photos)} == {"photo"}
    assert "photo" not in {caption.kind for caption in captioner.caption(not_photos())}


def test_blanks_noise_and_text_get_no_caption_of_a_scene(siglip_cache):
    captions = capnet.Captioner.load().caption(not_photos())
    assert [caption.kind for caption in captions[:9]] == ["blank"] * 9
    assert {caption.kind for caption in captions[9:]} <= {"document", "screenshot"}
    assert all(caption.kind in caption.text for caption in captions)


def test_the_fit_finds_what_predicts_the_score_within_each_split():
    torch.manual_seed(0)
    network, evidence = build_model(ModelConfig(), 9, 3), torch.randn(2, 400, 6)
    ciders = [
        (scale * own[:, 2].exp()).tolist() for scale, own in zip((1, 50), evidence, strict=True)
    ]
    fit_rank(
        network, torch.zeros(7), list(evidence), [r for split in ciders for r in score_ranks(split)]
    )
    predicted = (with_intercept(evidence) @ network.confidence.rank).sigmoid()
    torch.testing.assert_close(predicted, torch.special.ndtr(evidence[:, :, 2]), atol=0.07, rtol=0)


def test_doubtful_captions_are_withheld_or_marked(cli, trained, tmp_path):
    draw("red", "square", random.Random(1)).save(tmp_path / "a.png")
    not_photos()[5].save(tmp_path / "b.png")
    command = ["caption", tmp_path, "--model", trained.folder]
    sure, unsure = map(json.loads, cli(*command, "--format", "jsonl").out.splitlines())
    assert 0 <= unsure["confidence"] < 0.1 < sure["confidence"] <= 1

    def columns(*more):
        result = cli(*command, "--min-confidence", 0.1, *more)
        assert result.status == 0
        return [line.split("\t")[1:] for line in result.out.splitlines()]

    assert columns() == [[sure["caption"]], ["", "doubtful"]]
    assert columns("--doubtful", "mark")[1] == [unsure["caption"], "doubtful"]
    lines = cli(*command, "--min-confidence", 0.1, "--format", "jsonl").out.splitlines()
    assert list(map(json.loads, lines)) == [
        sure | {"doubtful": False},
        unsure | {"caption": "", "doubtful": True},
    ]
    assert "should be 0 to 1" in cli(*command, "--min-confidence", 50).err
