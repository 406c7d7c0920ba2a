"""timm's and transformers' models give the vectors that those libraries give."""

import json
import random
import sys

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

import capnet
from capnet import CapnetError
from capnet.encoders import Encoder, describe
from capnet.encoders.tower_files import SIGLIP_2
from capnet.model.folder import load_model
from capnet.text import names
from tests.support import NAMES, draw, draw_dataset

CPU = torch.device("cpu")
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 16}


@pytest.fixture(scope="module")
def picture():
    """Its crop has an odd margin, which the two libraries round differently."""
    return Image.open(capnet.sample_photos()[0]).crop((0, 0, 502, 384))


def save_timm(folder, name):
    """Also gives the model itself, without its classifier."""
    model = timm.create_model(name)
    timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    model.reset_classifier(0)
    return str(folder), model


def save_vit(folder):
    """A classifier, whose file has no pooler."""
    config = transformers.ViTConfig(**SMALL, intermediate_size=64, image_size=64)
    transformers.ViTForImageClassification(config).save_pretrained(folder)
    steps = {"image_processor_type": "ViTImageProcessor", "size": 64}
    (folder / "preprocessor_config.json").write_text(json.dumps(steps))
    return str(folder)


def save_dinov2(folder):
    transformers.Dinov2Model(transformers.Dinov2Config(**SMALL)).save_pretrained(folder)
    steps = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 128}}
    (folder / "preprocessor_config.json").write_text(json.dumps(steps | {"crop_size": 112}))
    return str(folder)


def timm_vector(model, picture):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return model.eval()(transform(picture)[None])[0]


def published_timm_vector(name, picture):
    return timm_vector(timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0), picture)


def transformers_vector(name, picture, pooled=True):
    processor = transformers.AutoImageProcessor.from_pretrained(name, use_fast=False)
    output = transformers.AutoModel.from_pretrained(name)(**processor(picture, return_tensors="pt"))
    return output.pooler_output[0] if pooled else output.last_hidden_state[0, 0]


def features(name, picture, **changes):
    encoder = Encoder(describe(name).model_copy(update=changes), CPU)
    return encoder.encode([encoder.pixels(picture)])[0]


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_efficientnet"])
def test_a_timm_model_gives_timms_vector(tmp_path, picture, name):
    folder, model = save_timm(tmp_path, name)
    expected = timm_vector(model, picture).detach()
    np.testing.assert_allclose(features(folder, picture), expected, atol=1e-4)


@pytest.mark.parametrize("save", [save_vit, save_dinov2])
def test_a_transformers_model_gives_its_librarys_vector(tmp_path, picture, save):
    folder = save(tmp_path)
    expected = transformers_vector(folder, picture, pooled=save is save_dinov2).detach()
    np.testing.assert_allclose(features(folder, picture), expected, atol=1e-4)


def test_the_patches_leave_out_the_class_token(tmp_path, picture):
    folder = save_dinov2(tmp_path)  # 7 by 7 patches, so none is pooled with another
    processor = transformers.AutoImageProcessor.from_pretrained(folder, use_fast=False)
    model = transformers.AutoModel.from_pretrained(folder)
    expected = model(**processor(picture, return_tensors="pt")).last_hidden_state[0].detach()
    np.testing.assert_allclose(features(folder, picture, output="patches"), expected, atol=5e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "vector"),
    [
        ("timm/resnet18.a1_in1k", published_timm_vector),
        ("facebook/dinov2-small", transformers_vector),
        ("google/vit-base-patch16-224", lambda *given: transformers_vector(*given, pooled=False)),
    ],
)
def test_published_weights_give_their_librarys_vector(picture, name, vector):
    np.testing.assert_allclose(features(name, picture), vector(name, picture).detach(), atol=1e-4)


@pytest.mark.slow
def test_siglip_2s_text_tower_gives_transformers_vectors():
    texts = ["A dog on a beach", "two red buses"]
    ours = Encoder(describe(SIGLIP_2.repo), CPU).text()[1](texts)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SIGLIP_2.repo)
    ids = tokenizer([text.lower() for text in texts], padding="max_length", max_length=64)
    model = transformers.SiglipTextModel.from_pretrained(SIGLIP_2.repo)
    theirs = model(torch.tensor(ids.input_ids)).pooler_output
    assert torch.cosine_similarity(torch.from_numpy(ours), theirs).min() > 0.98  # in 8 bits


def test_it_is_tuned_and_stored_like_the_others(tmp_path, config):
    draw_dataset(tmp_path / "data", 12)
    overrides = {
        "encoder": {"name": save_dinov2(tmp_path / "dino")},
        "model.architecture": "gated",
        "model.embedding": 32,
        "model.attention_heads": 2,
        "training": {"epochs": 1, "encoder_blocks": 1},
    }
    run = capnet.train(config, data=tmp_path / "data", out=tmp_path / "run", overrides=overrides)
    tuned = {".".join(name.split(".")[:4]) for name in load_model(run.folder).tuned}
    assert tuned == {"model.encoder.layer.1", "model.layernorm.weight", "model.layernorm.bias"}
    (tmp_path / "dino/config.json").unlink()
    assert capnet.Captioner.load(run.folder).caption(draw("red", "circle", random.Random()))[0].text


def test_a_repositorys_own_code_is_never_run(tmp_path):
    folder = save_dinov2(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(CapnetError, match="has no model type 'own'"):
        describe(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("save", [save_dinov2, lambda folder: save_timm(folder, "test_vit")[0]])
def test_no_layer_is_left_random(tmp_path, save):
    folder, tensors = save(tmp_path), load_file(tmp_path / "model.safetensors")
    kept = {name: t.clone() for name, t in tensors.items() if "cls_token" not in name}
    save_file(kept, tmp_path / "model.safetensors")
    with pytest.raises(CapnetError, match=r"it has no tensor .*cls_token"):
        describe(folder)


def test_without_the_library_the_message_names_the_extra(tmp_path, monkeypatch):
    folder, _ = save_timm(tmp_path, "test_vit")
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(CapnetError, match=r"capnet\[encoders\]"):
        describe(folder)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["flickr8k-siglip", "flickr8k-gated", "flickr8k-kl", "shipped"])
def test_every_siglip_config_trains_on_siglip_2(name, tmp_path, monkeypatch, siglip_cache):
    """With three names in place of the 9,257, and drawings in place of each dataset."""
    draw_dataset(data := tmp_path / "data", 20)
    overrides = {"encoder.weights": SIGLIP_2.repo, "encoder.speed": "fast"}
    if name == "flickr8k-kl":
        overrides |= {"visual.clusters": 8, "visual.encoder_terms": 2, "topics.count": 3}
        run = capnet.train_news(name, data=data, out=tmp_path / "run", overrides=overrides).folder
        assert "on white" in capnet.NewsCaptioner.load(run).caption(min(data.glob("*.png"))).text
        return
    overrides["training.epochs"] = 3
    if name == "shipped":
        header = names.SHIPPED_NAMES.read_text("utf-8").partition("\n")[0]
        (tmp_path / "names.tsv").write_text("\n".join([header, *NAMES]))
        monkeypatch.setattr(names, "SHIPPED_NAMES", tmp_path / "names.tsv")
        texts = {"path": "captions.csv", "photos": False, "stand_ins": 5}
        overrides["datasets"] = [{"path": ".", "degraded_copies": 2}, texts]
        overrides |= {"training.other_speeds": {"balanced": 0.15}, "text.min_count": 1}
    run = capnet.train(name, data=data, out=tmp_path / "run", overrides=overrides).folder
    if name != "flickr8k-siglip":  # the configs that go on from a model
        more = "finetune" if name == "shipped" else "flickr8k-reward"
        run = capnet.train(
            more, data=data, out=tmp_path / "more", overrides={"init": str(run)}
        ).folder
    assert load_model(run).encoder.weights.sha256 == SIGLIP_2.sha256
    assert "on white" in capnet.Captioner.load(run).caption(min(data.glob("*.png")))[0].text
