"""From parsed flags to what jobs take."""

from argparse import Namespace
from typing import Any


def overrides(arguments: Namespace) -> dict[str, Any]:
    from capnet.storage.configs import parse_override

    return dict(map(parse_override, arguments.set))


def columns(arguments: Namespace) -> dict[str, Any]:
    return {"image_column": arguments.image_column, "caption_column": arguments.caption_column}


def extra_metrics(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("metrics", "objects", "synonyms")}


def decoding(arguments: Namespace) -> dict[str, Any]:
    from capnet.decoding import DecodingOptions

    names = (
        *DecodingOptions.model_fields,
        "prefix",
        "ban",
        "must",
        "sentence_case",
        "keywords",
        "neutral",
        "template",
    )
    return {name: getattr(arguments, name, None) for name in names}
