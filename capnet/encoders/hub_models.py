"""Any vision model of timm or transformers. The library builds it: no remote code runs."""

import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from capnet.encoders import weights
from capnet.encoders.convnets import timm_preprocessing
from capnet.encoders.preprocessing import grid_shares
from capnet.encoders.spec import Architecture, fill, weighted_layers
from capnet.errors import CapnetError, optional, reason
from capnet.runtime.devices import to_device
from capnet.storage.encoder_spec import EncoderSpec, HubModel, Preprocessing

Outputs = tuple[Tensor, Tensor]  # the pooled vector, and the last layer's map or tokens


class HubNetwork(nn.Module):
    def __init__(self, model: nn.Module, run: Callable[[Any, Tensor], Outputs]) -> None:
        super().__init__()
        self.model, self._run = model, run

    def forward(self, pixels: Tensor) -> Tensor:
        """The pooled vector, and under it the patches, unless they are wider than it is."""
        pooled, last = self._run(self.model, pixels)
        pooled = pooled.flatten(1)
        tokens = last.flatten(2).mT if last.ndim == 4 else last  # [batch, tokens, n]
        if tokens.shape[2] > pooled.shape[1]:
            return pooled
        side = math.isqrt(tokens.shape[1])  # class and register tokens come before the patches
        shares = to_device(grid_shares(side), tokens.device).to(tokens.dtype)
        patches = shares @ tokens[:, -(side**2) :]
        patches = functional.pad(patches, (0, pooled.shape[1] - patches.shape[2]))
        return torch.cat([pooled[:, None], patches], dim=1)


def describe(name: str, source: str) -> EncoderSpec:
    """The spec holds the network's config, so a trained model needs only the weights again."""
    pinned = weights.identify(source)
    config = weights.published_config(pinned)
    tensors = weights.read_state_dict(weights.locate(pinned))
    try:
        if "pretrained_cfg" in config:
            steps = timm_preprocessing(config["pretrained_cfg"])
            steps = steps.model_copy(update={"exactly_as": "timm"})
        else:
            steps = _transformers_preprocessing(weights.beside(pinned, "preprocessor_config.json"))
        network = _build(json.dumps(config), tensors)
        with torch.inference_mode():
            output = network.eval()(torch.zeros(1, 3, steps.size, steps.size))
    except CapnetError:
        raise
    except Exception as error:  # the libraries raise any type for a model of another kind
        problem = "not an image encoder that timm or transformers can build by itself"
        raise CapnetError(f"{source}: {problem}: {reason(error)}") from error
    # Layers after the last numbered one, such as `blocks.11`, only normalise and pool.
    is_numbered = [layer.rpartition(".")[2].isdecimal() for layer in weighted_layers(network)]
    model = HubModel(
        config=json.dumps(config),
        dim=output.shape[-1],
        has_patches=output.ndim == 3,
        pooling_layers=is_numbered[::-1].index(True) if any(is_numbered) else 0,
    )
    return EncoderSpec(name=name, weights=pinned, preprocessing=steps, hub_model=model)


def architecture(spec: EncoderSpec, model: HubModel) -> Architecture:
    return Architecture(
        dim=model.dim,
        default_weights=lambda: spec.name,
        preprocessing=lambda *_: spec.preprocessing,
        build=lambda tensors, *_: _build(model.config, tensors),
        has_patches=model.has_patches,
        pooling_layers=model.pooling_layers,
    )


def _build(config_json: str, tensors: Mapping[str, Tensor]) -> nn.Module:
    config = json.loads(config_json)
    with torch.random.fork_rng(devices=[]):  # building draws numbers; the caller's must stay
        if "pretrained_cfg" in config:
            return HubNetwork(_timm_model(config, tensors), _run_timm)
        return HubNetwork(_transformers_model(config, tensors), _run_transformers)


def _timm_model(config: dict[str, Any], tensors: Mapping[str, Tensor]) -> nn.Module:
    timm = optional("timm", "encoders")
    if not timm.is_model(name := config["architecture"]):
        raise ValueError(f"timm {timm.__version__} has no architecture {name!r}")
    classes = config.get("num_classes", config["pretrained_cfg"].get("num_classes"))
    model = timm.create_model(
        name,
        pretrained_cfg=config["pretrained_cfg"],
        **{"num_classes": classes, **config.get("model_args", {})},
    )
    fill(model, tensors)
    model.reset_classifier(0)
    return model


def _run_timm(model: Any, pixels: Tensor) -> Outputs:
    last = model.forward_features(pixels)
    channels_last = getattr(model, "output_fmt", "") == "NHWC"
    return model.forward_head(last), last.flatten(1, 2) if channels_last else last


def _transformers_model(config: dict[str, Any], tensors: Mapping[str, Tensor]) -> nn.Module:
    transformers = optional("transformers", "encoders")
    if (kind := config.get("model_type")) not in transformers.CONFIG_MAPPING:
        raise ValueError(f"transformers {transformers.__version__} has no model type {kind!r}")
    settings = transformers.CONFIG_MAPPING[kind].from_dict(config)
    model, loading = transformers.MODEL_MAPPING[type(settings)].from_pretrained(
        None, config=settings, state_dict=dict(tensors), output_loading_info=True
    )
    for name in sorted(loading["missing_keys"]):
        if not name.startswith("pooler."):
            raise ValueError(f"it has no tensor {name}")
        model.pooler = None  # a classifier's file has none, and reads the class token
    return getattr(model, "vision_model", model).float()


def _run_transformers(model: Any, pixels: Tensor) -> Outputs:
    output = model(pixel_values=pixels)
    pooled, last = getattr(output, "pooler_output", None), output.last_hidden_state
    return last[:, 0] if pooled is None else pooled, last


def _transformers_preprocessing(config_file: Path) -> Preprocessing:
    processor = optional("transformers", "encoders").AutoImageProcessor.from_pretrained(
        config_file.parent, trust_remote_code=False
    )
    short_side = processor.size.get("shortest_edge")
    size, resize = short_side or processor.size["height"], short_side
    if getattr(processor, "do_center_crop", False):
        size, resize = processor.crop_size["height"], size
    elif short_side and (share := getattr(processor, "crop_pct", None)):  # ConvNeXt and ResNet
        resize = int(size / share) if size < 384 else None
    is_normalised = getattr(processor, "do_normalize", False)
    return Preprocessing(
        size=size,
        resize=resize,
        interpolation=Image.Resampling(processor.resample).name.lower(),  # type: ignore[arg-type]
        mean=processor.image_mean if is_normalised else (0, 0, 0),
        std=processor.image_std if is_normalised else (1, 1, 1),
        exactly_as="transformers",
    )
