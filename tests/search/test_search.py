import json
import os
import random
import shutil

import pytest
import torch

import capnet
from capnet.encoders import Encoder
from capnet.model.folder import load_model
from capnet.model.merge import MergeModel
from capnet.search import index, library
from capnet.search.likelihood import Query
from capnet.text.vocabulary import Vocabulary
from tests.support import draw, draw_dataset


@pytest.fixture
def photos(tmp_path):
    truth = draw_dataset(tmp_path / "photos", 45, seed=5)
    return tmp_path / "photos", truth


def found(photos, hits):
    return [photos[1][os.path.basename(hit.image)] for hit in hits]


@pytest.mark.parametrize("run", ["trained", "gated"])
def test_the_likelihood_is_the_models_own(request, run):
    network = load_model(request.getfixturevalue(run).folder).network
    features = torch.rand(5, 96) if run == "trained" else torch.rand(5, 50, 96)
    words = [4, Vocabulary.UNKNOWN, 6, 5]
    logprobs = network(features, torch.tensor([[Vocabulary.START, *words[:-1]]] * 5)).log_softmax(2)
    expected = logprobs[:, 0, 4] + logprobs[:, 2, 6] + logprobs[:, 3, 5]
    assert torch.allclose(Query(network, words).logprobs(features), expected, atol=1e-4)


@pytest.mark.parametrize("run", ["trained", "gated"])
def test_a_shortlist_finds_the_photos_with_one_lstm_pass(request, photos, monkeypatch, run):
    opened = capnet.Library.open(photos[0], request.getfixturevalue(run).folder)
    passes, language = [], MergeModel.read_words
    monkeypatch.setattr(MergeModel, "read_words", lambda *a: passes.append(1) or language(*a))
    monkeypatch.setattr(library, "_SHORTLIST", 15)
    monkeypatch.setattr(library, "_ROUGH_SHORTLIST", 15)
    best, *others = found(photos, opened.search("A green triangle!", 5))
    assert (best, {text.split()[1] for text in others}) == ("a green triangle on white", {"green"})
    assert len(passes) == 1


def test_a_word_outside_the_vocabulary_counts(gated, photos):
    draw("yellow", "circle", random.Random(0)).save(photos[0] / "sun.png")
    assert "yellow" not in load_model(gated.folder).vocabulary
    (hit,) = capnet.Library.open(photos[0], gated.folder).search("yellow", 1)
    assert hit.image == str(photos[0] / "sun.png")


def test_without_a_text_tower_such_a_word_is_named(cli, trained, photos):
    result = cli("search", photos[0], "a red zebra", "--model", trained.folder)
    assert (result.status, "'zebra'" in result.err) == (0, True)
    assert cli("search", photos[0], "zebra", "--model", trained.folder).status == 2


def test_the_index_follows_the_folder(gated, photos, monkeypatch):
    folder, rng = photos[0], random.Random(0)
    capnet.Library.open(folder, gated.folder)
    encoded, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda e, p: encoded.extend(p) or encode(e, p))
    for name in ("added.png", "0-changed.png"):
        draw("yellow", "square", rng).save(folder / name)
    os.replace(folder / "0-changed.png", folder / "5-0000.png")
    (folder / "inner").mkdir()
    os.rename(folder / "5-0001.png", folder / "inner/moved.png")
    (folder / "5-0002.png").unlink()
    opened = capnet.Library.open(folder, gated.folder)
    assert len(encoded) == 2
    hits = [hit.image for hit in opened.search("yellow square", 100)]
    assert set(hits[:2]) == {str(folder / "added.png"), str(folder / "5-0000.png")}
    assert sorted(hits) == sorted(map(str, folder.rglob("*.png")))

    monkeypatch.setattr("capnet.features.photos.read_photo_bytes", None)  # no file is read again
    assert capnet.Library.open(folder, gated.folder).search("red") == opened.search("red")


def test_results_are_the_same_after_the_cache_is_damaged_or_cleared(gated, photos, cache):
    def search():
        return capnet.Library.open(photos[0], gated.folder).search("a blue circle")

    before = search()
    shutil.rmtree(cache / "features")
    assert search() == before
    (file,) = (cache / "indexes").iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert search() == before


def test_a_newer_index_is_refused_and_can_be_cleared(cli, gated, photos, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(index, "FORMAT_VERSION", 3)
        capnet.Library.open(photos[0], gated.folder)
    command = ["search", photos[0], "red", "--model", gated.folder]
    assert "version 3, newer" in cli(*command).err
    cli("cache", "--clear")
    assert cli(*command).status == 0


def test_the_command_names_a_bad_photo_and_goes_on(cli, gated, photos, monkeypatch):
    (photos[0] / "bad.jpg").write_text("no")
    monkeypatch.chdir(photos[0])
    result = cli("search", ".", "red", "--model", gated.folder, "--top", 2, "--format", "jsonl")
    first, second = map(json.loads, result.out.splitlines())
    assert (result.status, first["score"] >= second["score"]) == (1, True)
    assert ("bad.jpg" in result.err, "red" in photos[1][first["image"]]) == (True, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone", "red"], "no such folder"),
        ([".", "red"], "no photos in ."),
        ([".", " ?! "], "no words"),
        ([".", "red " * 1001], "over the limit"),
        ([".", "red", "--top", 0], "at least 1"),
    ],
)
def test_a_search_that_cannot_run_is_refused(cli, gated, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = cli("search", *arguments, "--model", gated.folder)
    assert (result.status, message in result.err) == (2, True)
