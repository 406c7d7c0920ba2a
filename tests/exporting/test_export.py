"""The exported file, against the captioner that it was made from."""

import base64
import functools
import shutil
import subprocess
import threading
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from torch import nn

import capnet
from capnet.encoders import Encoder, graphs
from capnet.encoders.siglip import Tower
from capnet.exporting.image import ImageEncoder
from capnet.exporting.wording import Wording
from capnet.model.folder import load_model, save_model
from capnet.storage.encoder_spec import Variant
from capnet.text.tokens import Tokenizer
from capnet.text.vocabulary import Vocabulary
from tests.support import ROOT, deploying_example

pytestmark = pytest.mark.skipif(torch.__version__ < "2.14", reason="exporting needs torch 2.14")


def captions_by(file, photos):
    session = graphs.session(str(file))
    pictures = (np.array(capnet.load_photo(photo)) for photo in photos)
    return [session.run(None, {"image": picture})[0][0] for picture in pictures]


def check_same_captions(run, photos, folder):
    file = capnet.export(run, output=folder / "model.onnx")
    expected = [caption.text for caption in capnet.Captioner.load(run).caption(photos)]
    assert captions_by(file, photos) == expected
    return expected


@pytest.fixture
def photos(shapes, tmp_path):
    """Of several sizes."""
    paths = sorted(shapes.glob("*.png"))[:18]
    for path, size in zip(paths, [(300, 200), (41, 57), (640, 640)], strict=False):
        Image.open(path).resize(size).save(tmp_path / path.name)
    return [*paths, *tmp_path.glob("*.png")]


def test_a_merge_model_from_the_command_line(cli, trained, photos, tmp_path):
    file = tmp_path / "model.onnx"
    result = cli("export", "--model", trained.folder, "--output", file)
    assert (result.status, result.err) == (0, "")
    expected = [caption.text for caption in capnet.Captioner.load(trained.folder).caption(photos)]
    assert captions_by(file, photos) == expected
    assert len(set(expected)) == 9

    onnx.checker.check_model(model := onnx.load(file), full_check=True)
    assert [opset.domain for opset in model.opset_import] == [""]
    assert str(ROOT).encode() not in file.read_bytes()
    again = cli("export", "--model", trained.folder, "--output", file)
    assert (again.status, "the file exists. Add --overwrite" in again.err) == (2, True)


def test_an_open_vocabulary_with_its_guide(open_run, photos, tmp_path):
    assert len(set(check_same_captions(open_run, photos, tmp_path))) > 1


def test_a_gated_model_at_its_length_limit(gated, photos, tmp_path):
    model = load_model(gated.folder)
    save_model(replace(model, decoding=model.decoding.changed(max_length=3)), tmp_path)
    assert max(len(text.split()) for text in check_same_captions(tmp_path, photos, tmp_path)) == 3


@pytest.mark.parametrize(
    "overrides",
    [
        {"model.architecture": "inject", "model.language": "gru", "model.layers": 2},
        {"model.language": "transformer", "decoding.beam": 1, "decoding.min_length": 6},
    ],
)
def test_other_architectures_and_searches(config, shapes, photos, tmp_path, overrides):
    overrides = overrides | {"training.epochs": 5}
    run = capnet.train(config, data=shapes, out=tmp_path / "run", overrides=overrides).folder
    assert len(set(check_same_captions(run, photos, tmp_path))) > 2


@pytest.mark.parametrize(
    ("tokenizer", "tokens"),
    [
        (Tokenizer(), "a dog 's ball is n't 50 % off"),
        (Tokenizer(always_cut_unspaced=True), "a \u5c0f \u72d7 runs"),
        (Tokenizer(capitals=True, full_stop=True, spellings=("Rex",)), "a dog named rex"),
        (Tokenizer(punctuation=True, capitals=True, full_stop=True), "a dog , ( wet ) . it runs ."),
    ],
)
def test_the_pieces_join_to_the_models_own_text(trained, tokenizer, tokens):
    vocabulary = Vocabulary(dict.fromkeys(words := tokens.split()), tokenizer)
    wording = Wording(replace(load_model(trained.folder), vocabulary=vocabulary))
    ids = torch.tensor([Vocabulary.PAD, *vocabulary.encode(words), Vocabulary.END])
    assert "".join(wording.pieces[piece] for piece in wording(ids, None)) == tokenizer.join(words)


def test_an_encoder_that_crops_sees_the_middle(tiny_encoder):
    steps = tiny_encoder.spec.preprocessing.model_copy(update={"resize": 40})
    tiny_encoder.spec = tiny_encoder.spec.model_copy(update={"preprocessing": steps})
    sides = {0: torch.export.Dim("height"), 1: torch.export.Dim("width")}
    example = (torch.zeros(48, 64, 3, dtype=torch.uint8),)
    program = torch.onnx.export(
        ImageEncoder(tiny_encoder).eval(), example, dynamic_shapes=(sides,), opset_version=20
    )
    session = graphs.session(program.model_proto.SerializeToString())
    for size in ((300, 200), (200, 300)):
        picture = capnet.load_photo(capnet.sample_photos()[0]).resize(size)
        (features,) = session.run(None, {"image": np.array(picture)})
        expected = tiny_encoder.encode([tiny_encoder.pixels(picture)])
        assert np.abs(features - expected).max() < 0.05 * expected.max()


def test_a_tower_that_merges_tokens_in_8_bits(trained, photos, tmp_path, monkeypatch):
    torch.manual_seed(0)
    variant = Variant(precision="int8", size=64, tokens=(12, 9))
    tower = nn.Sequential(Tower(variant, width=128, depth=2), nn.Linear(128, 96))
    monkeypatch.setattr(Encoder, "network", lambda encoder: tower.eval())
    model = load_model(trained.folder)
    save_model(
        replace(model, encoder=model.encoder.model_copy(update={"variant": variant})), tmp_path
    )
    file = capnet.export(tmp_path, output=tmp_path / "model.onnx")
    assert {"MatMulInteger", "TopK"} <= {node.op_type for node in onnx.load(file).graph.node}
    assert all(caption.endswith("on white") for caption in captions_by(file, photos[:3]))


@pytest.fixture(scope="module")
def shipped_file(siglip, tmp_path_factory):
    return capnet.export(output=tmp_path_factory.mktemp("site") / "model.onnx")


def test_the_shipped_model_in_140_mb(shipped_file, siglip_cache):
    photos = [*capnet.sample_photos(), capnet.sample_photos()[0].with_name("page.png")]
    expected = [caption.text for caption in capnet.Captioner.load().caption(photos)]
    assert captions_by(shipped_file, photos) == expected
    assert expected[-1] == "a page of a document"
    assert "an astronaut" in expected[0]
    assert shipped_file.stat().st_size <= 140e6


def test_the_manuals_program_prints_a_caption_and_no_warning(shipped_file, monkeypatch, capfd):
    monkeypatch.chdir(shipped_file.parent)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    capnet.load_photo(capnet.sample_photos()[2]).save("photo.jpg")
    exec(deploying_example("onnxruntime"), {})
    printed, warnings = capfd.readouterr()
    assert (printed.startswith("a red motorcycle"), warnings) == (True, "")


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not on PATH")
def test_the_page_captions_dropped_photos_and_sends_nothing(shipped_file, visit):
    site = shipped_file.parent
    shutil.copy(ROOT / "docs/caption.html", site)
    install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", site]
    subprocess.run([*install, "onnxruntime-web@1.31"], check=True)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        try:
            page = visit(f"{address}caption.html")
            page.get_by_text("Ready.").wait_for(timeout=120_000)
        finally:
            server.shutdown()
    assert all(request.startswith(address) for request in page.requests)
    page.context.set_offline(True)
    page.requests.clear()

    drop = """([name, content]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(atob(content), c => c.charCodeAt())], name));
        dispatchEvent(new DragEvent("drop", {dataTransfer}));
    }"""  # noqa: E501
    subjects = "astronaut", "tripod", "motorcycle"
    for photo, subject in zip(capnet.sample_photos(), subjects, strict=True):
        page.evaluate(drop, [photo.name, base64.b64encode(photo.read_bytes()).decode()])
        page.get_by_role("status").filter(has_text=subject).wait_for(timeout=60_000)
        assert page.get_by_role("status").inner_text().startswith("a ")
    page.set_input_files("input", ROOT / "LICENSE")
    page.get_by_role("status").filter(has_text="LICENSE: ").wait_for()
    assert (page.requests, page.errors) == ([], [])
