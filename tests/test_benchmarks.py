import runpy

import pytest

from benchmarks.faults import faults
from benchmarks.photos import uncached
from benchmarks.timing import report
from benchmarks.truth import Nouns, Truth
from capnet import Captioner, load_dataset
from capnet.encoders import Encoder
from capnet.metrics import segments_of
from tests.support import DATA, draw_dataset, needs_data
from tools.names.build import DEFAULT_WORDNET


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
        ("Photos to captions, fast / eager fp32", 5.4, "[at least 5.5: MISSED]"),
        ("Photos to captions, fast / eager fp32", 5.6, "[at least 5.5: met]"),
        ("Time, 1,000 photos / 100", 11.3, "[at most 11: MISSED]"),
        ("Time, 1,000 photos / 100", 7.7, "[at most 11: met]"),
    ],
)
def test_a_figure_is_printed_with_its_target_and_whether_that_is_met(
    capsys, label, figure, verdict
):
    report(label, figure, "")
    assert verdict in capsys.readouterr().out


needs_wordnet = pytest.mark.skipif(not DEFAULT_WORDNET.is_dir(), reason="WordNet is not installed")
SYNONYMS = ["person, man", "dog, puppy", "hot dog", "couch, sofa", "chair, seat", "toilet", "train"]


@needs_wordnet
def test_truth_counts_objects_and_attested_words():
    references = [["A puppy sleeps."], ["a toilet by train tracks"]]
    truth = Truth(references, [{"couch", "chair"}, {"toilet"}], SYNONYMS, Nouns())
    found = truth(["dogs sleeping on a red sofa", "men eat hot dogs on the seat of a toilet"])
    assert (found["chair_s"], found["objects_named"]) == (50, 66.67)
    assert (found["attested"], found["unattested"]) == ((2 + 1) / 2, (2 + 5) / 2)
    assert truth(["a baby dog", "a train"])["chair_s"] == 50


@needs_wordnet
@needs_data
def test_attested_words_are_the_reference_scripts():
    measure = runpy.run_path(str(DATA.parent / "attested.py"))["measure"]
    photos = [example.captions for example in load_dataset(DATA / "flickr8k").dev]
    captions, references = [texts[0] for texts in photos], [texts[1:] for texts in photos]
    found = Truth(references, [set()] * len(photos), SYNONYMS, Nouns())(captions)
    expected = measure(dict(enumerate(captions)), dict(enumerate(references)))
    assert [found["attested"], found["unattested"]] == pytest.approx(expected[:2], abs=0.006)
