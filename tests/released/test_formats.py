"""`v1/` holds what commit a5ab8a7 wrote. Those files are never written again."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import capnet
from capnet.encoders import Encoder, graphs, siglip
from capnet.encoders.preprocessing import to_square
from capnet.model.folder import load_model
from capnet.news.article import scorer
from capnet.search.index import index_path
from capnet.storage.encoder_spec import EncoderSpec
from capnet.training.checkpoint import Checkpoint
from tests import support

PHOTOS = [f"photos/0-000{number}.png" for number in range(3)]
OUTPUTS = ["text.txt", "jsonl.jsonl", "csv.csv", "coco.json", "html.html"]


def assert_captions(model, recorded):
    captions = capnet.Captioner.load(f"models/{model}", device="cpu").caption(PHOTOS)
    for caption, expected in zip(captions, recorded["models"][model], strict=True):
        assert caption.text == expected["text"]
        assert caption.logprob == pytest.approx(expected["logprob"], abs=2e-3)
        assert caption.confidence == pytest.approx(expected["confidence"], abs=1e-4)


@pytest.fixture
def no_encoding(monkeypatch):
    def refuse(*arguments):
        raise AssertionError("the released cache was not used")

    monkeypatch.setattr(Encoder, "pixels", refuse)
    monkeypatch.setattr(support, "draw", refuse)  # which the tiny text tower calls


@pytest.mark.parametrize("model", ["merge", "gated", "inject", "tuned"])
def test_a_released_model_gives_the_captions_that_it_gave(recorded, model):
    shutil.rmtree("cache/features")
    assert_captions(model, recorded)


@pytest.mark.parametrize("model", ["merge", "gated"])
def test_a_released_cache_still_spares_the_encoder(recorded, no_encoding, model):
    assert_captions(model, recorded)


def test_the_released_siglip_spec_keeps_its_cache_folder(recorded):
    shipped = recorded["shipped_encoder"]
    assert EncoderSpec.checked(shipped["spec"]).cache_name() == shipped["cache_name"]


def test_a_released_checkpoint_resumes_to_the_unbroken_run(recorded):
    run = recorded["run"]
    result = capnet.train(
        "config.yaml",
        data="shapes",
        out="run",
        overrides=run["overrides"],
        resume=True,
        device="cpu",
    )
    assert result.history[:2] == run["history"][:2]
    assert result.history[2:] == [pytest.approx(run["history"][2], rel=0.02)]


def test_fine_tuning_of_the_released_shipped_model_resumes_under_a_new_one(recorded, monkeypatch):
    def train(config):
        overrides = {"training.patience": 1}
        return capnet.train(config, data="shapes", out="tuning", overrides=overrides, resume=True)

    Path("released.yaml").write_text(
        "{init: shipped, text: {min_count: 1}, decoding: {max_length: 30},"
        " training: {epochs: 12, patience: 5, learning_rate: 0.001}}"
    )
    monkeypatch.setattr("capnet.model.folder.SHIPPED", Path("models/gated"))
    whole, path = train("released.yaml"), Path("tuning/checkpoint.safetensors")
    checkpoint = Checkpoint.load(path)
    for key in list(checkpoint.config):  # as the release left it
        if key.startswith(("model.open_vocabulary", "finetune.")):
            del checkpoint.config[key]
    del checkpoint.history[1:]
    with monkeypatch.context() as patch:
        patch.setattr("capnet.training.checkpoint.FORMAT_VERSION", 1)
        checkpoint.save(path)
    monkeypatch.setattr("capnet.model.folder.SHIPPED", Path("models/merge"))
    resumed = train("finetune")
    assert resumed.history[0] == whole.history[0]
    assert len(resumed.history) > 1
    assert load_model("tuning").config.architecture == "gated"


def test_a_released_graph_gives_the_features_that_it_gave(recorded):
    stored = Path("cache/graphs/tiny-0123456789abcdef.v1.onnx").read_bytes()
    session = graphs.open_graph("tiny-0123456789abcdef", lambda: stored)  # it gains its checksum
    pixels = to_square(capnet.load_photo(PHOTOS[0]), siglip._PREPROCESSING, 32)
    pooled = session.run(None, {"pixels": pixels})[0][0]
    assert pooled[:16].tolist() == pytest.approx(recorded["graph"], abs=0.02)


def test_a_released_index_gives_the_hits_that_it_gave(recorded, no_encoding):
    model = load_model("models/gated")
    # An index is filed under its folder's absolute path, and this one was made for /photos.
    index_path(Path("/photos"), model.encoder).rename(index_path(Path("photos"), model.encoder))
    library = capnet.Library(Path("photos"), model, torch.device("cpu"))
    hits = [[Path(hit.image), hit.score] for hit in library.search(recorded["search"]["query"])]
    expected = recorded["search"]["hits"]
    assert hits == [[Path(image), pytest.approx(score, abs=0.01)] for image, score in expected]


def test_a_released_index_gains_the_words_that_people_wrote(recorded, no_encoding):
    model = load_model("models/gated")
    index_path(Path("/photos"), model.encoder).rename(index_path(Path("photos"), model.encoder))
    library = capnet.Library.open("photos", "models/gated")
    assert library._index.words[0] == " a circle on red white "  # 0.1 did not mark its captions


def test_a_released_news_model_gives_the_captions_that_it_gave(recorded, english):
    captioner, news = capnet.NewsCaptioner.load("news/model"), recorded["news"]
    assert set(captioner.methods) >= set(news["captions"])
    for method in ("lead", "overlap", "cosine", "kl", "js", "words", "phrases"):
        caption = captioner.caption("news/photo.png", news["story"], method=method)
        assert caption.text == news["captions"][method]


def test_released_article_weights_open_whole(recorded, monkeypatch):
    monkeypatch.setattr(scorer, "_SHIPPED", Path("news/article.json"))
    stored, weights = json.loads(Path("news/article.json").read_text()), scorer.shipped_weights()
    assert weights.words.weights == stored["words"]["weights"]
    assert weights.captions.weights == stored["captions"]["weights"]


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_released_output_is_continued(recorded, cli, name):
    output = Path("outputs", name)
    before = output.read_text().split("</main>")[0].removesuffix("\n]\n")
    flags = "--format", output.stem, "--output", output, "--skip-existing"
    result = cli("caption", "photos", "--model", "models/merge", *flags)
    after = output.read_text()
    assert result.status == 0
    assert after.startswith(before)
    assert "a blue circle on white" in after.removeprefix(before)
    assert [after.count(photo) for photo in PHOTOS] == [before.count(PHOTOS[0])] * 3


@pytest.mark.parametrize(("kind", "suffix"), [("txt", ".txt"), ("xmp", ".png.xmp")])
def test_released_sidecars_are_kept_and_the_rest_added(recorded, cli, kind, suffix):
    before = Path(f"photos/0-0000{suffix}").read_bytes()
    result = cli(
        "caption", "photos", "--model", "models/gated", "--format", kind, "--skip-existing"
    )
    assert result.status == 0
    assert Path(f"photos/0-0000{suffix}").read_bytes() == before
    assert "a blue circle on white" in Path(f"photos/0-0002{suffix}").read_text()
