"""What training does so that captions are true: degraded copies, stand-ins and calibration."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.functional import normalize

import capnet
from capnet.datasets import Example
from capnet.decoding import Steering
from capnet.naming import naming_for
from capnet.text.vocabulary import Vocabulary
from capnet.training.batches import CaptionedData
from capnet.training.calibration import fit_chances
from capnet.training.config import TextConfig
from capnet.training.degraded import degraded_copies
from capnet.training.presence import PresenceLoss
from capnet.training.stand_ins import _read_by_text_tower
from capnet.training.start import log_share_in_right_sense
from tests.naming.test_details import random_network


def test_degraded_copies_have_captions_that_fit_them_and_are_the_same_every_time(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "a.png")
    captions = ("A red bus.", "a bus on a road")
    examples = [Example(tmp_path / "a.png", captions)] * 40 + [Example(tmp_path / "none", captions)]
    kinds = set()
    for folder in ("one", "two"):
        (tmp_path / folder).mkdir()
        copies = degraded_copies(examples, 100, tmp_path / folder)
    for copy in copies:
        image = Image.open(copy.photo)
        pixels = np.array(image.convert("L"))
        assert copy.photo.read_bytes() == (tmp_path / "one" / copy.photo.name).read_bytes()
        assert (copy.captions == captions[1:]) == (image.mode == "L")
        assert ("a very dark photo" in copy.captions) == (pixels.mean() < 15)
        assert ("a very blurry photo" in copy.captions) == (pixels.std() < 8 < pixels.mean() - 90)
        kinds.add(copy.captions[0])
    assert (len(copies), len(kinds)) == (40, 4)


def test_a_model_with_degraded_copies_calls_a_dark_photo_dark(config, shapes, tmp_path):
    datasets = [{"path": shapes.name, "degraded_copies": 200}]
    overrides = {"datasets": datasets, "training.epochs": 4}
    run = capnet.train(config, data=shapes.parent, out=tmp_path / "run", overrides=overrides)
    dark = Image.open(next(shapes.glob("*.png"))).point(lambda level: level // 25)
    assert capnet.Captioner.load(run.folder).caption(dark)[0].text == "a very dark photo"


def test_a_stand_in_keeps_only_the_captions_that_its_vector_holds():
    captions = [" ".join([word] * 20) for word in ("dog", "cat", "cow", "hen")]
    assert _read_by_text_tower(captions) == captions[:2]
    assert _read_by_text_tower([" ".join(captions)]) == [" ".join(captions)]


def test_a_word_that_one_caption_lacks_costs_less_than_one_that_five_lack():
    network = random_network()
    image, tokens = network.encode_image(torch.randn(1, 64)), network.vocabulary.encode(["</S>"])
    image.presence.fill_(-30)[0, network.vocabulary.encode(["red"])] = 0
    image.presence[0, : len(Vocabulary.MARKERS)] = torch.tensor([30, -30, 30, -30])
    one, five = (
        PresenceLoss(network)(image, torch.tensor(tokens * n), torch.zeros(n, dtype=torch.long))
        for n in (1, 5)
    )
    assert (float(one), float(five)) == pytest.approx((np.log(1 + 1 / 5), np.log(2)), abs=1e-3)


def test_calibration_brings_a_words_chance_to_its_share_of_the_dev_photos():
    network, features = random_network(), torch.randn(400, 64)
    (red,) = network.vocabulary.encode(["red"])
    network.presence.output.bias[red] = 3

    class Dev(CaptionedData):
        def features(self, photos):
            return features[photos]

    def chance():
        return float(naming_for(network).evidence(features, Steering()).chance[:, red].mean())

    dev = Dev([["a red couch"], *[["a couch"]] * 3] * 100, network.vocabulary, TextConfig())
    assert chance() > 0.9
    fit_chances(network, {"chance_weights": network.chance_weights.clone()}, [dev], [])
    assert chance() == pytest.approx(0.25, abs=0.03)


def test_a_name_that_is_near_photos_of_another_family_loses_its_prior():
    network = random_network()
    otter, couch, child = (network.names.forms[name] for name in ("otter", "couch", "child"))

    class Train(CaptionedData):
        features = None

        def unit_vectors(self, photos):
            yield normalize(network.scorer.centred(torch.tensor([couch, child] * 10)[photos]))

    train = Train([["a dog"], ["a man"]] * 10, network.vocabulary, TextConfig())
    shares = log_share_in_right_sense(network, [train]).exp()
    assert shares[[couch, child, otter]].tolist() == pytest.approx([0.5 / 10.5, 1, 1], abs=1e-3)
