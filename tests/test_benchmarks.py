import pytest

from benchmarks.faults import faults
from benchmarks.photos import uncached
from benchmarks.timing import report
from capnet import Captioner
from capnet.encoders import Encoder
from capnet.metrics import segments_of
from tests.support import draw_dataset


def test_invented_objects_gender_and_endings_are_counted():
    captions = ["a man with two cats on a sofa", "a dog with a"]
    references = [["A woman on a couch", "her kitten"], ["some buses", "a street with trees"]]
    found = faults(segments_of(captions, references), [0.9, 0.1])
    assert (found["objects_invented"], found["captions_with_an_invented_object"]) == (1 / 4, 1 / 2)
    assert found["caption_gender_by_reference_gender"]["female"]["male"] == 1
    assert found["dangling"] == 1 / 2


def test_the_timed_runs_encode_every_photo_every_time(trained, tmp_path, monkeypatch):
    photos = [tmp_path / name for name in draw_dataset(tmp_path, 3)]
    captioner, loaded, pixels = Captioner.load(trained.folder), [], Encoder.pixels
    monkeypatch.setattr(Encoder, "pixels", lambda *given: loaded.append(1) or pixels(*given))
    captioner.caption(photos)
    for _ in range(2):
        uncached(captioner, photos)
    assert len(loaded) == 9


@pytest.mark.parametrize(
    ("label", "figure", "verdict"),
    [
        ("Photos to captions, fast / eager fp32", 5.8, "[at least 6: MISSED]"),
        ("Photos to captions, fast / eager fp32", 6.1, "[at least 6: met]"),
        ("Time, 1,000 photos / 100", 11.3, "[at most 11: MISSED]"),
        ("Time, 1,000 photos / 100", 7.7, "[at most 11: met]"),
    ],
)
def test_a_figure_is_printed_with_its_target_and_whether_that_is_met(
    capsys, label, figure, verdict
):
    report(label, figure, "")
    assert verdict in capsys.readouterr().out
