import importlib.util
import os
import random
import shutil
from types import SimpleNamespace

import pytest
import torch

import capnet
from capnet.cli import main
from capnet.encoders import Encoder, describe, weights
from capnet.model.folder import TrainedModel, load_model
from capnet.text import names as names_module
from tests import support
from tests.news.newsroom import SMALL, write_corpus


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Every test starts with an empty feature cache, and never touches the user's."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("CAPNET_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    return support.save_tiny_weights(tmp_path_factory.mktemp("weights") / "tiny.safetensors")


@pytest.fixture
def tiny_encoder(tiny_weights):
    return Encoder(describe("tiny", str(tiny_weights)), torch.device("cpu"))


@pytest.fixture(scope="session")
def config(tmp_path_factory, tiny_weights):
    return support.write_config(tmp_path_factory.mktemp("config") / "shapes.yaml", tiny_weights)


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    support.draw_dataset(folder, 360)
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory, config, shapes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAPNET_CACHE", str(tmp_path_factory.mktemp("cache")))
        return capnet.train(config, data=shapes, out=tmp_path_factory.mktemp("run"), device="cpu")


@pytest.fixture(scope="session")
def gated(tmp_path_factory, config, shapes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAPNET_CACHE", str(tmp_path_factory.mktemp("cache")))
        overrides = support.GATED | {"training.epochs": 6}
        return capnet.train(
            config, data=shapes, out=tmp_path_factory.mktemp("run"), overrides=overrides
        )


@pytest.fixture(scope="session")
def open_run(tmp_path_factory, config):
    """It learnt from circles and squares, and knows triangles only by their text vector."""
    folder, rng = tmp_path_factory.mktemp("open"), random.Random(0)
    rows = [(f"{i}.png", f"a blue {support.SHAPES[i % 2]} on white") for i in range(120)]
    for name, caption in rows:
        support.draw("blue", caption.split()[2], rng).save(folder / name)
    support.write_csv(folder / "captions.csv", [("image", "caption"), *rows])
    header = names_module.SHIPPED_NAMES.read_text().partition("\n")[0]
    (listed := tmp_path_factory.mktemp("names") / "names.tsv").write_text(
        "\n".join([header, *support.NAMES])
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAPNET_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(names_module, "SHIPPED_NAMES", listed)
        overrides = support.GATED | {"model.open_vocabulary": True, "training.epochs": 8}
        return capnet.train(config, data=folder, out=folder / "run", overrides=overrides).folder


@pytest.fixture(scope="session")
def siglip():
    """The shipped model's encoder weights: 813 MB, downloaded once."""
    try:
        return weights.locate(load_model().encoder.weights)
    except capnet.CapnetError as error:
        if "cannot download" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def shared_cache(siglip, tmp_path_factory):
    """One for all tests and all of xdist's workers, so that SigLIP's graphs are built once."""
    own = tmp_path_factory.getbasetemp()
    return (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "siglip-cache"


@pytest.fixture
def siglip_cache(shared_cache, monkeypatch):
    monkeypatch.setenv("CAPNET_CACHE", str(shared_cache))


@pytest.fixture
def siglip_graphs(shared_cache, cache):
    """The shared graphs, and no photo's features."""
    for name in ("graphs", "weights"):
        (shared_cache / name).mkdir(parents=True, exist_ok=True)
        (cache / name).symlink_to(shared_cache / name)


@pytest.fixture(scope="session")
def english():
    if not importlib.util.find_spec("en_core_web_sm"):
        pytest.skip("spaCy's model is missing: python -m spacy download en_core_web_sm")


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def news_run(english, corpus, tmp_path_factory):
    return capnet.train_news(
        "news", data=corpus, out=tmp_path_factory.mktemp("run"), overrides=SMALL
    ).folder


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos").mkdir()
    support.draw("blue", "square", random.Random(1)).save(tmp_path / "photos" / "b.png")
    return tmp_path / "photos"


@pytest.fixture
def caption(cli, trained):
    return lambda *arguments: cli("caption", *arguments, "--model", trained.folder)


@pytest.fixture
def hostile(monkeypatch):
    """Every caption is text that some format would take for its own syntax."""
    monkeypatch.setattr(TrainedModel, "text", lambda model, words: support.HOSTILE)


@pytest.fixture
def visit():
    """Open a file or an address in Chromium. The page's `requests` and `errors` fill as it runs."""
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    def open_page(path):
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.requests, page.errors = [], []
        page.on("request", lambda request: page.requests.append(request.url))
        page.on("pageerror", lambda error: page.errors.append(error))
        page.on("console", lambda message: page.errors.append(message.text))
        page.goto(path if isinstance(path, str) else path.as_uri())
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield open_page
        browser.close()
