"""torchvision's ImageNet classifiers, cut off at their last hidden layer."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from capnet.encoders.spec import Architecture, GetConfig, fill
from capnet.storage.encoder_spec import Preprocessing


def _models() -> Any:
    from torchvision import models

    return models


def timm_preprocessing(published: Mapping[str, Any]) -> Preprocessing:
    size = published["input_size"][-1]
    is_squashed = published.get("crop_mode") == "squash" and published["crop_pct"] == 1
    return Preprocessing(
        size=size,
        resize=None if is_squashed else int(size / published["crop_pct"]),
        interpolation=published["interpolation"],
        mean=published["mean"],
        std=published["std"],
    )


def _preprocessing(name: str, sha256: str, config: GetConfig) -> Preprocessing:
    if timm := config().get("pretrained_cfg"):
        return timm_preprocessing(timm)
    # torchvision names each file after the start of its SHA-256, and releases differ in resizing.
    releases = _models().get_model_weights(name)
    release = next((r for r in releases if f"-{sha256[:8]}" in r.url), releases.DEFAULT)
    published = release.transforms()
    return Preprocessing(
        size=published.crop_size[0],
        resize=published.resize_size[0],
        interpolation=published.interpolation.value,
        mean=published.mean,
        std=published.std,
    )


def _vgg19(tensors: Mapping[str, Tensor], *_: object) -> nn.Module:
    with torch.device("meta"):
        network = _models().vgg19(init_weights=False)
    network.classifier = network.classifier[:5]
    tensors = dict(tensors)
    for timm, ours in (("pre_logits.fc1", "classifier.0"), ("pre_logits.fc2", "classifier.3")):
        if f"{timm}.weight" in tensors:  # timm stores the two hidden layers as convolutions
            tensors[f"{ours}.weight"] = tensors[f"{timm}.weight"].flatten(1)
            tensors[f"{ours}.bias"] = tensors[f"{timm}.bias"]
    return fill(network, tensors)


def _resnet(name: str, tensors: Mapping[str, Tensor], *_: object) -> nn.Module:
    with torch.device("meta"):
        network = _models().get_model(name)
    network.fc = nn.Identity()
    return fill(network, tensors)


def _inception(tensors: Mapping[str, Tensor], steps: Preprocessing, _: object) -> nn.Module:
    # The weights expect pixels in [-1, 1]. torchvision publishes ImageNet's scaling and undoes
    # it inside the network; timm publishes the direct scaling.
    rescale = steps.mean != (0.5, 0.5, 0.5)
    with torch.device("meta"):
        network = _models().inception_v3(
            aux_logits=False, init_weights=False, transform_input=rescale
        )
    network.fc = nn.Identity()
    return fill(network, tensors)


def _row(name: str, dim: int, build: Any) -> Architecture:
    def default_weights() -> str:
        return _models().get_model_weights(name).DEFAULT.url

    return Architecture(dim, default_weights, partial(_preprocessing, name), build)


VGG19 = _row("vgg19", 4096, _vgg19)
RESNET50 = _row("resnet50", 2048, partial(_resnet, "resnet50"))
RESNET101 = _row("resnet101", 2048, partial(_resnet, "resnet101"))
RESNET152 = _row("resnet152", 2048, partial(_resnet, "resnet152"))
INCEPTION_V3 = _row("inception_v3", 2048, _inception)
