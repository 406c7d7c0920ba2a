"""The encoders by name, and from a name and a speed to a spec."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import field_validator

from capnet.encoders import convnets, siglip, siglip_graph, siglip_text, weights
from capnet.encoders.spec import SPEEDS, Architecture, Speed
from capnet.errors import CapnetError, reason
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
        if name not in ENCODERS:
            raise ValueError(f"the encoders are {', '.join(ENCODERS)}")
        return name


def architecture(name: str) -> Architecture:
    if name not in ENCODERS:
        raise CapnetError(f"unknown encoder {name!r}; the encoders are {', '.join(ENCODERS)}")
    return ENCODERS[name]


def encoders_with(ability: str) -> str:
    """For messages: the names of the rows that have this field set."""
    return ", ".join(name for name, row in ENCODERS.items() if getattr(row, ability))


def describe(name: str, source: str | None = None, speed: str | None = None) -> EncoderSpec:
    """The spec of encoder `name` with weights from a hub id, a file or else its publisher."""
    row = architecture(name)
    if speed:
        _check_speed(name, speed)  # before a download
    source = source or row.default_weights()
    pinned, config = weights.identify(source, row.revisions.get(source))
    try:
        preprocessing = row.preprocessing(pinned.sha256, config)
    except (LookupError, TypeError, ValueError) as error:
        problem = "cannot read the preprocessing in its config.json"
        raise CapnetError(f"{pinned.source}: {problem}: {reason(error)}") from error
    distilled = pinned.sha256 in row.distilled_speeds
    spec = EncoderSpec(
        name=name, weights=pinned, preprocessing=preprocessing, distilled_speeds=distilled
    )
    return at_speed(spec, speed or ("balanced" if "balanced" in row.speeds else None))


def at_speed(spec: EncoderSpec, speed: str | None) -> EncoderSpec:
    """`spec` at a named speed, or as it is."""
    if not speed:
        return spec
    _check_speed(spec.name, speed)
    return spec.model_copy(update={"variant": _cheap_towers(spec).get(speed, Variant())})


def undistilled(spec: EncoderSpec) -> EncoderSpec:
    """`spec` with the published tensors alone, at its own speed and at every other."""
    own_speed = next((s for s, v in _cheap_towers(spec).items() if v == spec.variant), None)
    return at_speed(spec.model_copy(update={"distilled_speeds": False}), own_speed)


def _cheap_towers(spec: EncoderSpec) -> Mapping[str, Variant]:
    row = architecture(spec.name)
    distilled = row.distilled_speeds.get(spec.weights.sha256)
    return distilled if distilled and spec.distilled_speeds else row.speeds


def _check_speed(name: str, speed: str) -> None:
    offered = [*architecture(name).speeds, "best"]
    if speed not in SPEEDS:
        raise CapnetError(f"unknown speed {speed!r}; the speeds are {', '.join(SPEEDS)}")
    if speed not in offered:
        raise CapnetError(f"{name} has no speed {speed!r}, only {', '.join(offered)}")
