"""One head that learns from the features of several speeds."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import capnet
from capnet import encoders
from capnet.encoders import Encoder, describe
from capnet.features.photos import Extractor
from capnet.storage.encoder_spec import Variant
from capnet.training.splits import MixedSpeeds


@pytest.fixture(autouse=True)
def _tiny_has_a_fast_speed(monkeypatch):
    row = replace(encoders.ENCODERS["tiny"], speeds={"fast": Variant(size=16)})
    monkeypatch.setitem(encoders.ENCODERS, "tiny", row)


def test_each_photo_is_read_at_the_speed_that_encoded_it(tiny_weights, shapes):
    spec = describe("tiny", str(tiny_weights))
    own, fast = (Encoder(spec, torch.device("cpu"), speed) for speed in ("best", "fast"))
    speeds, examples = (
        MixedSpeeds(Extractor(own), [(fast, 0.25)]),
        capnet.load_dataset(shapes).train,
    )
    digests = {e.photo: photo.digest for e, photo in speeds.readable(examples[:60], "encoding")}
    (_, at_own), (_, at_fast) = speeds.parts(examples[:60])
    assert (len(at_own) + len(at_fast), len(at_fast)) == (60, pytest.approx(15, abs=6))
    mixed = [(own, at_own[0].photo), (fast, at_fast[0].photo), (own, at_own[1].photo)]
    read = speeds.read(speeds.slots([digests[photo] for _, photo in mixed]))
    assert np.array_equal(read, [encoder.encode([encoder.pixels(p)])[0] for encoder, p in mixed])


def test_a_run_encodes_its_share_at_another_speed(cli, config, shapes, tmp_path):
    overrides = {"training.other_speeds": {"fast": 0.5}, "training.epochs": 1}
    capnet.train(config, data=shapes, out=tmp_path, overrides=overrides)
    counts = cli("features", shapes, "--model", tmp_path, "--speed", "fast").out.split()
    assert int(counts[2]) == pytest.approx(len(capnet.load_dataset(shapes).train) / 2, rel=0.2)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"training.other_speeds": {"fast": 0.7, "best": 0.7}}, "more than 1"),
        ({"training.other_speeds": {"balanced": 0.1}}, "has no speed 'balanced'"),
        ({"training.other_speeds": {"fast": 0.1}, "training.encoder_blocks": 1}, "cannot be set"),
    ],
)
def test_shares_that_cannot_work_are_refused(config, shapes, tmp_path, more, message):
    with pytest.raises(capnet.CapnetError, match=message):
        capnet.train(config, data=shapes, out=tmp_path, overrides=more)
