"""Names that a user teaches the shipped model, from a list or from example photos."""

import json
import logging
import shutil

import pytest
from PIL import Image, ImageOps

import capnet
from capnet.encoders.siglip_text import TextEncoder
from tests.support import DATA, needs_data

SAMPLES = capnet.sample_photos()[0].parent
CAT, COFFEE = SAMPLES / "chelsea.png", SAMPLES / "coffee.png"
MOTORCYCLE, ASTRONAUT = SAMPLES / "motorcycle_left.png", SAMPLES / "astronaut.png"


def save_views(photo, folder):
    """Two views, neither of which is the photo itself."""
    folder.mkdir(parents=True)
    image = Image.open(photo).convert("RGB")
    ImageOps.mirror(image).save(folder / "mirrored.jpg")
    ImageOps.crop(image, 40).rotate(10).save(folder / "near.jpg")


@pytest.fixture(scope="module")
def shipped(shared_cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAPNET_CACHE", str(shared_cache))
        yield capnet.Captioner.load()


@pytest.fixture(autouse=True)
def _one_cache(siglip_cache):
    pass


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    save_views(CAT, folder / "Daisy")
    save_views(COFFEE, folder / "Blue Harbour cup")
    return folder


@pytest.fixture
def taught(shipped, examples):
    return shipped.with_names(examples)


def test_examples_name_their_thing_and_leave_other_photos_alone(shipped, taught):
    photos = [CAT, COFFEE, MOTORCYCLE, ASTRONAUT]
    before, after = (captioner.caption(photos, keywords=3) for captioner in (shipped, taught))
    assert "cat" in before[0].words
    assert "Daisy" in after[0].words
    assert "cat" not in after[0].words + after[0].keywords
    assert "a Daisy" not in after[0].text  # though "daisy" is a name that the model has
    assert "a Blue Harbour cup" in after[1].text
    assert [caption.keywords[0] for caption in after[:2]] == ["Daisy", "Blue Harbour cup"]
    assert after[2:] == before[2:]
    assert set(taught.vocabulary) - set(shipped.vocabulary) == {"Daisy", "Blue Harbour cup"}
    assert [word for word, _ in taught.attention(CAT)] == list(before[0].words)


def test_taught_names_can_be_steered(taught):
    def words(photo, **options):
        return taught.caption(photo, **options)[0].text.split()

    assert words(MOTORCYCLE, must="daisy")[-2:] == ["with", "Daisy"]
    assert words(CAT, must="Daisy").count("Daisy") == 1
    assert len(words(MOTORCYCLE, must="Blue Harbour cup", max_length=8)) <= 8
    assert words(CAT, prefix="Daisy is")[:2] == ["Daisy", "is"]
    assert "Daisy" not in words(CAT, ban="Daisy")
    assert "cat" in words(CAT, must="cat")
    with pytest.raises(capnet.CapnetError, match="'Daisy' is both asked for and in `ban`"):
        words(CAT, must="Daisy", ban="daisy")


def test_a_list_wins_over_the_models_names_in_the_users_spelling(
    shipped, tmp_path, cli, monkeypatch
):
    (listed := tmp_path / "names.txt").write_text("Felis catus\ta tabby cat\nMotorBike\nOkapi\n")
    result = cli("caption", CAT, MOTORCYCLE, "--names", listed, "--keywords=3", "--format=jsonl")
    cat, motorcycle = map(json.loads, result.out.splitlines())
    assert "a Felis catus" in cat["caption"]
    assert "MotorBike" in motorcycle["caption"]
    assert (cat["keywords"][0], motorcycle["keywords"][0]) == ("Felis catus", "MotorBike")
    assert len(motorcycle["keywords"]) > 1

    monkeypatch.setattr(TextEncoder, "__call__", None)  # a later run reads the cache
    captions = shipped.with_names(listed, only_names=True).caption(
        [MOTORCYCLE, ASTRONAUT], keywords=3
    )
    assert [caption.keywords for caption in captions] == [("MotorBike",), ()]


def test_examples_that_mainly_show_a_person_get_a_warning(shipped, examples, caplog):
    with caplog.at_level(logging.WARNING):
        shipped.with_names([examples, {"Eileen": [Image.open(ASTRONAUT)]}])
    (warning,) = caplog.messages
    assert warning.startswith("the examples of 'Eileen' mainly show a person")


def test_a_bad_example_is_named_and_the_rest_are_taught(shipped, examples, tmp_path, caplog):
    folder = shutil.copytree(examples, tmp_path / "names")
    (folder / "Daisy" / "broken.jpg").write_bytes(b"no photo")
    (folder / "Nothing").mkdir()
    (folder / "Nothing" / "empty.jpg").touch()
    shutil.copy(CAT, folder)
    taught = shipped.with_names(folder)
    assert "Daisy" in taught.caption(CAT)[0].words
    assert "Nothing" not in taught.vocabulary
    for told in ("broken.jpg", "'Nothing' is not taught", "1 photo(s) are in no sub-folder"):
        assert told in caplog.text


def test_names_that_cannot_be_used_are_refused(shipped, trained, examples, tmp_path):
    for names, message in [
        (tmp_path / "absent.txt", "absent.txt: cannot read"),
        (examples / "Daisy", "no sub-folder has photos"),
        ({"Rex": []}, "'Rex' has no example photo"),
        ([], "`names` is empty"),
        (7, "`names` is 7, but should be a file"),
    ]:
        with pytest.raises(capnet.CapnetError, match=message):
            shipped.with_names(names)
    with pytest.raises(capnet.CapnetError, match="`only_names` needs `names`"):
        capnet.Captioner.load(only_names=True)
    with pytest.raises(capnet.CapnetError, match="needs a model that was trained with model"):
        capnet.Captioner.load(trained.folder, names=examples)


@needs_data
def test_a_listed_thing_does_not_take_the_place_of_another_that_is_there(shipped, tmp_path):
    (listed := tmp_path / "names.txt").write_text("Rugby ball\nZebra\nWolf\nSki\n")
    dev = capnet.load_dataset(DATA / "flickr8k").dev
    photos = [e.photo for e in dev if all("dog" in caption for caption in e.captions)][:6]
    assert shipped.with_names(listed).caption(photos) == shipped.caption(photos)
