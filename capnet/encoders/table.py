"""The encoders by name, and from a name and a speed to a spec."""

import os
from collections.abc import Mapping
from dataclasses import replace

from pydantic import field_validator

from capnet.encoders import convnets, hub_models, siglip, siglip_graph, siglip_text, weights
from capnet.encoders.spec import SPEEDS, Architecture, Speed
from capnet.encoders.tower_files import PUBLISHED
from capnet.errors import CapnetError, reason
from capnet.storage.downloads import is_hub_id
from capnet.storage.encoder_spec import EncoderSpec, Variant
from capnet.storage.settings import Settings

ENCODERS: dict[str, Architecture] = {
    "vgg19": convnets.VGG19,
    "resnet50": convnets.RESNET50,
    "resnet101": convnets.RESNET101,
    "resnet152": convnets.RESNET152,
    "inception_v3": convnets.INCEPTION_V3,
    "siglip": replace(siglip.SIGLIP, graph=siglip_graph.image_graph, text=siglip_text.TextEncoder),
}


class EncoderConfig(Settings):
    name: str = "siglip"
    weights: str | None = None  # a hub id or a file; by default the publisher's
    speed: Speed | None = None  # by default balanced, where the encoder has it

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if not _is_known(name):
            raise ValueError(_choices())
        return name


def _is_known(name: str) -> bool:
    return name in ENCODERS or is_hub_id(name) or os.path.isdir(name)


def _choices() -> str:
    return f"the encoders are {', '.join(ENCODERS)}, and a timm or transformers id or folder"


def architecture(spec: EncoderSpec) -> Architecture:
    if spec.hub_model:
        return hub_models.architecture(spec, spec.hub_model)
    if spec.name not in ENCODERS:
        raise CapnetError(f"unknown encoder {spec.name!r}; {_choices()}")
    return ENCODERS[spec.name]


def encoders_with(ability: str) -> str:
    """For messages: the names of the rows that have this field set."""
    return ", ".join(name for name, row in ENCODERS.items() if getattr(row, ability))


def describe(name: str, source: str | None = None, speed: str | None = None) -> EncoderSpec:
    """The spec of encoder `name` with weights from a hub id, a file or else its publisher."""
    if not _is_known(name):
        raise CapnetError(f"unknown encoder {name!r}; {_choices()}")
    if name in PUBLISHED:  # capnet's own network for these has speeds and text
        name, source = "siglip", source or name
    if speed:
        _check_speed(name, speed)  # before a download
    if name not in ENCODERS:
        return hub_models.describe(name, source or name)
    row = ENCODERS[name]
    pinned = weights.identify(source or row.default_weights())
    try:
        preprocessing = row.preprocessing(pinned.sha256, lambda: weights.published_config(pinned))
    except (LookupError, TypeError, ValueError) as error:
        problem = "cannot read the preprocessing in its config.json"
        raise CapnetError(f"{pinned.source}: {problem}: {reason(error)}") from error
    distilled = pinned.sha256 in row.distilled_speeds
    spec = EncoderSpec(
        name=name, weights=pinned, preprocessing=preprocessing, distilled_speeds=distilled
    )
    return at_speed(spec, speed or ("balanced" if "balanced" in row.speeds else None))


def at_speed(spec: EncoderSpec, speed: str | None) -> EncoderSpec:
    """`spec` at a named speed, or as it is if no speed is given."""
    if not speed:
        return spec
    _check_speed(spec.name, speed)
    return spec.model_copy(update={"variant": _cheap_towers(spec).get(speed, Variant())})


def undistilled(spec: EncoderSpec) -> EncoderSpec:
    """`spec` with the published tensors alone, at its own speed and at every other."""
    own_speed = next((s for s, v in _cheap_towers(spec).items() if v == spec.variant), None)
    return at_speed(spec.model_copy(update={"distilled_speeds": False}), own_speed)


def _cheap_towers(spec: EncoderSpec) -> Mapping[str, Variant]:
    row = architecture(spec)
    distilled = row.distilled_speeds.get(spec.weights.sha256)
    return distilled if distilled and spec.distilled_speeds else row.speeds


def _check_speed(name: str, speed: str) -> None:
    offered = [*(ENCODERS[name].speeds if name in ENCODERS else ()), "best"]
    if speed not in SPEEDS:
        raise CapnetError(f"unknown speed {speed!r}; the speeds are {', '.join(SPEEDS)}")
    if speed not in offered:
        raise CapnetError(f"{name} has no speed {speed!r}, only {', '.join(offered)}")
