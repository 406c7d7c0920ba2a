"""`v2/` holds what commit 8d5bcae wrote. Those files are never written again."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import torch

import capnet
from capnet.encoders.distilled import FOLDER as TOWERS
from capnet.model.folder import load_model
from capnet.model.kinds import SHIPPED_KINDS
from capnet.photos.descriptions import read_description
from capnet.search.index import index_path
from capnet.storage.files import file_digest
from capnet.text.names import shipped_names

PHOTOS = [Path(f"v2/photos/0-000{number}.png") for number in range(3)]


@pytest.fixture
def second(recorded):
    """Its results. It ran on the first release's encoder weights and drawings."""
    shutil.copytree(Path(__file__).parent / "v2", "v2")
    return json.loads(Path("v2/recorded.json").read_text())


@pytest.mark.parametrize("name", ["open", "tuned"])
def test_an_open_vocabulary_gives_the_probabilities_that_it_gave(second, name):
    captioner = capnet.Captioner.load(f"v2/{name}", device="cpu")
    network, words = captioner.model.network, captioner.model.vocabulary.encode(["<S>", "a", "red"])
    logprobs = network(captioner._features(PHOTOS[0]), torch.tensor([words])).log_softmax(2)
    learnt = logprobs[0, :, : network.learnt].flatten().tolist()
    assert learnt == pytest.approx(second["logprobs"][name], abs=5e-3)
    assert captioner.caption(PHOTOS[0], keywords=1)[0].keywords


def test_its_checkpoint_resumes(second, monkeypatch):
    monkeypatch.setattr("capnet.text.names.SHIPPED_NAMES", Path("v2/names.tsv"))
    run = second["run"]
    result = capnet.train(
        "config.yaml", data="shapes", out="v2/run", overrides=run["overrides"], resume=True
    )
    assert result.history[:2] == run["history"][:2]
    assert result.history[2]["dev/loss"] == pytest.approx(run["history"][2]["dev/loss"], rel=0.1)


def test_the_list_of_names_is_the_one_that_its_checkpoints_need():
    """A checkpoint holds only a digest of its vocabulary, which is built again from the list."""
    digest = hashlib.sha256("\n".join(shipped_names()[0].lines()).encode()).hexdigest()
    assert digest == "362350cb7231c1d138f8451d2b90d3419281d62ec4567ba3da8a805697ebfb50"


def test_its_sidecars_still_say_who_wrote_what(second):
    read = map(read_description, PHOTOS)
    assert [[d.text, d.is_capnets, list(d.capnets_keywords)] for d in read] == second[
        "descriptions"
    ]


def test_its_index_gives_the_hits_that_it_gave(second):
    model = load_model("v2/open")
    (path := index_path(Path("v2/photos"), model.encoder)).parent.mkdir(exist_ok=True)
    shutil.copy("v2/index.safetensors", path)
    hits = capnet.Library(Path("v2/photos"), model, torch.device("cpu")).search("Quill circle")
    expected = [[name, pytest.approx(score, abs=0.05)] for name, score in second["search"]]
    assert [[Path(hit.image).name, hit.score] for hit in hits] == expected


def test_its_taught_names_are_used(second):
    (caption,) = capnet.Captioner.load("v2/open").stream(PHOTOS[0], folder_names=True, must="Rex")
    assert "Rex" in caption.text


def test_its_news_model_gives_the_captions_that_it_gave(second, recorded, english):
    captioner, story = capnet.NewsCaptioner.load("v2/news"), recorded["news"]["story"]
    for method, text in second["news"].items():
        assert captioner.caption("news/photo.png", story, method=method).text == text


def test_its_kinds_and_towers_are_the_shipped_files_still():
    files = [SHIPPED_KINDS, *(TOWERS / f"siglip-{size}-1.safetensors" for size in (128, 176))]
    assert [file_digest(file)[:12] for file in files] == [
        "622bfe063bb9",
        "ae4713cc93c8",
        "8f99a6dc7519",
    ]
