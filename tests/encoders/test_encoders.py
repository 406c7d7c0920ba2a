import json
import shutil

import huggingface_hub
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from torchvision import models, transforms

from capnet import CapnetError, sample_photos
from capnet.encoders import Encoder, describe, weights
from capnet.encoders.preprocessing import normalise, to_square
from capnet.encoders.tower_files import IMAGE

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def photo():
    return Image.open(sample_photos()[0]).convert("RGB").crop((0, 0, 500, 331))


def seeded(name, **arguments):
    torch.manual_seed(0)
    return models.get_model(name, **arguments).eval()


def vector(name, source, photo):
    encoder = Encoder(describe(name, source and str(source)), CPU, "best")
    return torch.from_numpy(encoder.encode([encoder.pixels(photo)])[0])


def distance(ours, theirs):
    return float((ours - theirs).norm() / theirs.norm())


@pytest.mark.parametrize(
    ("name", "last_layer", "dim", "arguments"),
    [
        ("vgg19", "classifier.6", 4096, {}),
        ("resnet50", "fc", 2048, {}),
        ("resnet101", "fc", 2048, {}),
        ("resnet152", "fc", 2048, {}),
        ("inception_v3", "fc", 2048, {"transform_input": True, "init_weights": True}),
    ],
)
def test_features_are_what_torchvision_feeds_its_last_layer(
    tmp_path, photo, name, last_layer, dim, arguments
):
    network = seeded(name, **arguments)
    torch.save(network.state_dict(), path := tmp_path / f"{name}.pth")
    seen = []
    network.get_submodule(last_layer).register_forward_pre_hook(lambda _, x: seen.append(x[0][0]))
    with torch.no_grad():
        network(models.get_model_weights(name).DEFAULT.transforms()(photo)[None])
    ours = vector(name, path, photo)
    path.unlink()
    assert ours.shape == (dim,)
    assert distance(ours, seen[0]) < 1e-3


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    path = tmp_path_factory.mktemp("resnet") / "model.safetensors"
    save_file(seeded("resnet50").state_dict(), path)
    return path


def test_a_timm_folder_brings_its_own_preprocessing(tmp_path, resnet, photo):
    shutil.copy(resnet, tmp_path)
    published = {"input_size": [3, 224, 224], "crop_pct": 0.95, "interpolation": "bicubic"}
    published |= {"mean": [0.4] * 3, "std": [0.25] * 3}
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": published}))
    crop = transforms.CenterCrop(224)(transforms.Resize(235, Image.Resampling.BICUBIC)(photo))
    expected = (transforms.ToTensor()(crop) - 0.4) / 0.25
    ours = describe("resnet50", str(tmp_path)).preprocessing
    assert (
        distance(normalise(torch.from_numpy(to_square(photo, ours))[None], ours)[0], expected)
        < 1e-3
    )


@pytest.mark.parametrize("size", [(1, 1), (30000, 40), (1, 60000)])
def test_a_panorama_or_one_pixel_is_encoded(resnet, size):
    expected = vector("resnet50", resnet, Image.new("RGB", (224, 224), "red"))
    assert distance(vector("resnet50", resnet, Image.new("RGB", size, "red")), expected) < 1e-5


def test_a_photos_features_do_not_depend_on_its_batch(resnet):
    encoder = Encoder(describe("resnet50", str(resnet)), CPU)
    pixels = [encoder.pixels(path) for path in sample_photos()]
    assert np.array_equal(encoder.encode(pixels)[2], encoder.encode(pixels[2:3])[0])


def test_siglip_matches_its_publishers_pipeline(siglip, photo):
    from transformers import AutoImageProcessor, SiglipVisionModel

    repo = "google/siglip-base-patch16-224"
    pixels = AutoImageProcessor.from_pretrained(repo)(images=photo, return_tensors="pt")
    with torch.no_grad():
        expected = SiglipVisionModel.from_pretrained(repo)(**pixels).pooler_output[0]
    assert distance(vector("siglip", None, photo), expected) < 0.01


def test_weights_of_another_network_are_refused(tmp_path, resnet, photo):
    with pytest.raises(CapnetError, match="not resnet101 weights: it has no tensor layer3"):
        vector("resnet101", resnet, photo)
    save_file(seeded("resnet101").state_dict(), deeper := tmp_path / "deeper.safetensors")
    with pytest.raises(CapnetError, match="not resnet50 weights: it has a tensor too many"):
        vector("resnet50", deeper, photo)


def test_a_file_that_would_run_code_is_refused(tmp_path, photo):
    torch.save(torch.nn.Linear(1, 1), tmp_path / "whole-module.pth")
    with pytest.raises(CapnetError, match="not a file of plain weights"):
        vector("resnet50", tmp_path / "whole-module.pth", photo)


@pytest.fixture
def offline(monkeypatch, tmp_path, cache):
    def refuse(*arguments, **keywords):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    monkeypatch.setattr("huggingface_hub.HfFileSystem", refuse)
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(cache / "assets"))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *a, **k: None)
    monkeypatch.setattr(torch.hub, "download_url_to_file", refuse)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))


@pytest.mark.parametrize(
    ("name", "address", "place"),
    [
        (
            "siglip",
            "huggingface.co/google/siglip-base-patch16-224/resolve/7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed/model.safetensors",
            "google/siglip-base-patch16-224/model.safetensors",
        ),
        ("vgg19", "download.pytorch.org/models/vgg19-dcbb9e9d.pth", "vgg19-dcbb9e9d.pth"),
    ],
)
def test_offline_the_error_says_what_to_fetch_and_where_it_goes(
    offline, cache, name, address, place
):
    with pytest.raises(CapnetError) as error:
        weights.locate(describe(name).weights, IMAGE)
    assert address in str(error.value)
    assert str(error.value).endswith(str(cache / "weights" / place))
    (cache / "weights" / place).parent.mkdir(parents=True)
    (cache / "weights" / place).write_bytes(b"fetched elsewhere")
    (cache / "weights" / place).with_name("config.json").write_text("{}")
    assert weights.locate(describe(name).weights) == cache / "weights" / place


def test_changed_weights_are_noticed(tmp_path, tiny_weights):
    spec = describe("tiny", str(path := shutil.copy(tiny_weights, tmp_path)))
    with open(path, "ab") as file:
        file.write(b" ")
    with pytest.raises(CapnetError, match="not the encoder weights that this model was trained"):
        weights.locate(spec.weights)


def test_siglips_text_tower_matches_its_publishers(siglip_graphs):
    from transformers import AutoTokenizer, SiglipTextModel

    repo, texts = "google/siglip-base-patch16-224", ["A dog's red ball.", "a train " * 50]
    ids = AutoTokenizer.from_pretrained(repo)(
        texts, padding="max_length", truncation=True, max_length=64, return_tensors="pt"
    ).input_ids
    with torch.no_grad():
        expected = SiglipTextModel.from_pretrained(repo)(ids).pooler_output
    _, embed = Encoder(describe("siglip"), CPU).text()
    ours = torch.from_numpy(embed(texts))
    assert torch.cosine_similarity(ours, expected).min() > 0.97
