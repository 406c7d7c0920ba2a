import random

import numpy as np
import pytest
import torch
from PIL import Image

from capnet.encoders import Encoder, describe
from capnet.features.photos import Extractor
from tests import support


def long_frame(subject, upright):
    frame = Image.new("RGB", (64, 384) if upright else (384, 64), "white")
    frame.paste(subject.resize((64, 128) if upright else (128, 64)))
    return frame


@pytest.mark.parametrize("upright", [False, True])
def test_a_long_photo_gets_its_subjects_vector_and_patches_of_the_whole(tiny_weights, upright):
    spec = describe("tiny_plus", str(tiny_weights)).model_copy(update={"output": "patches"})
    encoder = Encoder(spec, torch.device("cpu"))
    subject, blank = (
        support.draw("red", "circle", random.Random(0)),
        Image.new("RGB", (9, 9), "white"),
    )
    photos = [subject, long_frame(subject, upright), blank]
    alone, framed, empty = encoder.encode([encoder.pixels(photo) for photo in photos]).astype(float)
    assert np.linalg.norm(framed[0] - alone[0]) < 0.2 * np.linalg.norm(empty[0] - alone[0])
    has_subject = (np.abs(framed[1:] - empty[1:]).max(axis=1) > 0.05).reshape(7, 7)
    along = has_subject.any(axis=1 if upright else 0)
    assert along.tolist() == [True] * 3 + [False] * 4


def test_features_that_were_cached_from_the_squashed_photo_are_made_again(tiny_encoder, tmp_path):
    long_frame(support.draw("red", "circle", random.Random(0)), False).save(tmp_path / "wide.png")
    extractor = Extractor(tiny_encoder)
    (first,) = extractor.each([tmp_path / "wide.png"])
    extractor.cache.put({first.digest: np.ones_like(first.features)})
    (again,) = extractor.each([tmp_path / "wide.png"])
    assert np.array_equal(again.features, first.features)
