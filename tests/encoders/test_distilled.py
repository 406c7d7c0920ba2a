"""Who gets the distilled towers, and who keeps the first release's."""

import json

import pytest

from capnet import CapnetError
from capnet.encoders import at_speed, describe, distilled, undistilled
from capnet.encoders.siglip import SIGLIP
from capnet.model.folder import load_model
from capnet.storage.encoder_spec import EncoderSpec

# The shipped model's encoder as the first release stored it, and that release's cache folders.
MERGED = (196, 196, 196, 164, 132, 108, 88, 72, 60, 49)
RELEASED_CACHES = {
    "fast": "siglip-44ff8a20ae795775",
    "balanced": "siglip-f9b4c61a6cbb027d",
    "best": "siglip-4d308a1c936fd3b2",
}


@pytest.fixture
def released():
    fields = json.loads(load_model().encoder.model_dump_json(exclude={"distilled_speeds"}))
    return EncoderSpec(**fields | {"variant": {"precision": "int8", "tokens": MERGED}})


def test_a_released_model_keeps_its_towers_and_caches_at_every_speed(released):
    assert {s: at_speed(released, s).cache_name() for s in RELEASED_CACHES} == RELEASED_CACHES
    assert at_speed(released, "fast").min_side == 448


def test_a_new_model_gets_distilled_towers_with_caches_of_their_own(siglip_graphs):
    for spec in (describe("siglip").model_copy(update={"output": "patches"}), load_model().encoder):
        for speed in ("fast", "balanced"):
            new = at_speed(spec, speed)
            assert new.variant.distilled
            assert new.cache_name() not in RELEASED_CACHES.values()
            assert undistilled(new).cache_name() == RELEASED_CACHES[speed]
        assert at_speed(spec, "best").cache_name() == RELEASED_CACHES["best"]


def test_other_weights_get_no_updates_that_were_not_made_for_them(tiny_weights):
    assert describe("siglip", str(tiny_weights), "fast").variant.distilled is None


def test_the_package_has_every_tower_within_15_megabytes():
    named = {v.distilled for row in SIGLIP.distilled_speeds.values() for v in row.values()}
    files = list(distilled.FOLDER.iterdir())
    assert {file.stem for file in files} == named
    assert sum(file.stat().st_size for file in files) <= 15e6


def test_a_tower_of_a_later_release_is_refused():
    with pytest.raises(CapnetError, match="Install a later capnet"):
        distilled.shipped_updates("siglip-96-7")
