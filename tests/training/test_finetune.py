"""Fine-tuning a model that knows blue circles and squares, and triangles by their text vector."""

import random
import re

import pytest
import torch
import yaml

import capnet
from capnet.model.folder import load_model
from capnet.training.board import Board
from capnet.training.checkpoint import Checkpoint
from capnet.training.finetune.rehearsal import Rehearsal, made_up_vectors
from tests import support
from tests.support import describe, draw_dataset, same_weights, write_csv

FAST = {"training.learning_rate": 0.01, "training.epochs": 6, "finetune.rehearsal": 0.3}
AS_BEFORE = re.compile(r"A blue (circle|square|equal triangle) on white\.")
PARAGRAPH = (
    "A blue {} on white, far from Paris. It is flat. "
    "Nothing else is in the picture, as far as anyone can see."
)


def draw(folder, caption, colour, shapes, count):
    folder.mkdir(exist_ok=True)
    rng, photos = random.Random(folder.name), [folder / f"{i}.png" for i in range(count)]
    for i, photo in enumerate(photos):
        support.draw(colour, shapes[i % len(shapes)], rng).save(photo)
        photo.with_suffix(".txt").write_text(caption.format(shapes[i % len(shapes)]))
    return photos


def texts(run, photos):
    return [caption.text for caption in capnet.Captioner.load(run).caption(photos)]


@pytest.fixture
def finetune(open_run, tmp_path, monkeypatch):
    monkeypatch.setattr(Board, "add", lambda *_: None)  # its sheet of photos is slow to draw

    def run(data, out="run", limit=None, **overrides):
        overrides = FAST | {"init": str(open_run)} | overrides
        return capnet.train(
            "finetune", data=data, out=tmp_path / out, overrides=overrides, limit=limit, resume=True
        )

    return run


@pytest.fixture
def zorblats(tmp_path):
    return draw(tmp_path / "mine", "A Zorblat seen up close.", "yellow", ["triangle"], 12)[0].parent


def test_it_learns_from_every_photo_and_keeps_what_it_knew(finetune, open_run, zorblats, tmp_path):
    new = draw(tmp_path / "new", "", "yellow", ["triangle"], 6)
    old = draw(tmp_path / "old", "", "blue", ["circle", "square"], 10)
    result = finetune(zorblats)
    assert result.best_epoch == len(result.history) == 6
    gained = load_model(result.folder).trained_on - load_model(open_run).trained_on
    assert len(gained) >= 12
    assert set(texts(result.folder, new)) == {"A Zorblat seen up close."}
    assert capnet.Captioner.load(result.folder).caption(new[0])[0].confidence > 0.5
    assert all(map(AS_BEFORE.fullmatch, texts(result.folder, old)))
    assert "it writes such a word in 12 of 12 photos" in result.report
    assert "will do less well on new ones" in result.report
    assert "forgotten about other photos was not measured" in result.report

    careless = finetune(zorblats, "careless", **{"finetune.rehearsal": 0})
    assert not all(map(AS_BEFORE.fullmatch, texts(careless.folder, old)))


def test_a_model_that_has_not_moved_has_nothing_to_rehearse(finetune, tmp_path, monkeypatch):
    """Though a new word has moved the id of every open name."""
    losses, original = [], Rehearsal.__call__

    def watched(self, network, photos):
        with torch.no_grad():
            network.bias[-1] = -100  # the new word
        loss, shown = original(self, network, photos)
        losses.append(float(shown) / self.size(photos))
        return loss, shown

    monkeypatch.setattr(Rehearsal, "__call__", watched)
    photos = draw(tmp_path / "mine", "a blue {} on paper", "blue", ["circle", "square"], 4)
    finetune(photos[0].parent, **{"training.learning_rate": 1e-9, "training.epochs": 1})
    assert len(losses) > 2
    assert max(map(abs, losses)) < 0.02


def test_a_dev_split_of_the_users_is_not_trained_on_and_picks_no_epoch(finetune, tmp_path):
    rows = draw_dataset(tmp_path / "mine", 9, colours=["blue"]).items()
    rows = [
        (name, "nonesuch", "dev") if i < 3 else (name, caption, "train")
        for i, (name, caption) in enumerate(rows)
    ]
    write_csv(tmp_path / "mine" / "captions.csv", [("image", "caption", "split"), *rows])
    result = finetune(tmp_path / "mine", **{"training.patience": 1, "training.epochs": 3})
    assert result.best_epoch == 3
    assert "nonesuch" not in load_model(result.folder).vocabulary
    assert "On 3 dev photos" in result.report


def test_paragraphs_keep_their_length_punctuation_and_capitals(finetune, tmp_path):
    shapes = ["circle", "square"]
    photos = draw(tmp_path / "mine", PARAGRAPH, "blue", shapes, 24)
    result = finetune(photos[0].parent)
    new = draw(tmp_path / "new", "", "blue", shapes, 2)
    assert texts(result.folder, new) == [PARAGRAPH.format(shape) for shape in shapes]
    (cut,) = capnet.Captioner.load(result.folder).caption(new[0], min_length=18, max_length=18)
    assert (cut.finished, cut.words[-1]) == (False, ".")
    assert PARAGRAPH.format("circle").startswith(cut.text)
    captioner = capnet.Captioner.load(result.folder)
    for start, may_repeat in (("A circle, a blue", False), ("A circle. A blue", True)):
        (caption,) = captioner.caption(new[0], prefix=start, min_length=0)
        assert (caption.words[5] == "circle") == may_repeat  # only in another sentence


def test_it_resumes_exactly(finetune, zorblats, monkeypatch):
    whole = finetune(zorblats, "whole", **{"training.epochs": 2})
    original = Checkpoint.save

    def save_and_stop(checkpoint, path):
        original(checkpoint, path)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            finetune(zorblats, **{"training.epochs": 2})
    resumed = finetune(zorblats, **{"training.epochs": 2})
    assert same_weights(*(run.folder / "model.safetensors" for run in (whole, resumed)))


def test_a_second_fine_tuning_rehearses_the_photos_of_the_first(finetune, zorblats, tmp_path):
    first = load_model(finetune(zorblats, "first", **{"training.epochs": 1}).folder)
    made_up = made_up_vectors(first.network, 100, seed=0)
    assert first.network.encode_image(made_up).is_own[75:].float().mean() > 0.8
    more = draw(tmp_path / "more", "A Quimby in the corner.", "red", ["circle"], 6)
    result = finetune(more[0].parent, init=str(tmp_path / "first"), **{"training.epochs": 1})
    second = load_model(result.folder)
    assert second.vocabulary.tokenizer.spellings == ("Zorblat", "Quimby")
    assert len(second.network.own_photos) > len(first.network.own_photos)


def test_what_people_wrote_in_a_photo_library_is_a_dataset(tmp_path):
    photos = draw(tmp_path / "library", "", "blue", ["circle"], 4)
    for photo in photos:
        photo.with_suffix(".txt").unlink()
    describe(photos[0], text="Rex on\nthe sofa")
    for photo in photos[1:3]:
        describe(photo, text="a blue circle", is_capnets=True)
    sidecar = photos[2].with_name("2.png.xmp")
    sidecar.write_text(sidecar.read_text().replace("a blue circle", "a blue moon"))

    def captions():
        dataset = capnet.load_dataset(photos[0].parent)
        return {e.photo.name: e.captions for e in dataset.train + dataset.dev + dataset.test}

    assert captions() == {"0.png": ("Rex on the sofa",), "2.png": ("a blue moon",)}
    photos[0].with_suffix(".txt").write_text("Rex asleep")
    assert captions() == {"0.png": ("Rex asleep",), "2.png": ("a blue moon",)}


def test_a_run_gets_a_model_card_that_tells_nothing_of_the_machine(finetune, zorblats, tmp_path):
    result = finetune(zorblats, limit=5, **{"training.epochs": 1})
    card = result.folder / "README.md"
    _, header, body = card.read_text().split("---\n", 2)
    assert yaml.safe_load(header)["pipeline_tag"] == "image-to-text"
    assert "| mine | 5 | 0 |" in body
    assert result.report.splitlines()[2] in body
    assert tmp_path.name not in body
    card.write_text("my own words")
    finetune(zorblats, limit=5, **{"training.epochs": 1})
    assert card.read_text() == "my own words"


def test_limit_takes_the_same_photos_each_time(trained, shapes, cli):
    def scores(limit):
        return capnet.evaluate(shapes, model=trained.folder, limit=limit)

    assert (scores(7).images, scores(7).signature[-8:]) == (7, "|limit:7")
    assert scores(7) == scores(7)
    assert scores(1000).images == 36
    refused = cli("evaluate", "--data", shapes, "--limit", 0)
    assert (refused.status, refused.err) == (
        2,
        "error: --limit is 0, but should be a number of photos, 1 or more\n",
    )


def test_absent_photos_are_one_warning(tmp_path, caplog):
    names = list(draw_dataset(tmp_path, 40))
    for name in names[10:]:
        (tmp_path / name).unlink()
    assert capnet.load_dataset(tmp_path).skipped == 30
    (warning,) = [message for message in caplog.messages if "image file" in message]
    assert "line 12: 0-0010.png has no image file; nor have 29 more" in warning
