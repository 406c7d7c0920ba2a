"""From parsed flags to what jobs take. Each flag is the Python argument of the same name."""

from argparse import Namespace
from typing import Any

LOADING = ("model", "device", "speed", "no_cache", "names", "only_names")
_WORDING = ("prefix", "ban", "must", "sentence_case", "keywords", "neutral", "template")


def given(arguments: Namespace) -> dict[str, Any]:
    """All of them, but for those that only the command line has."""
    from capnet.storage.configs import parse_override, parse_values

    values = {k: v for k, v in vars(arguments).items() if k not in ("run", "usage", "json")}
    parsers = {"overrides": parse_override, "vary": parse_values}
    return values | {k: dict(map(parse, values[k])) for k, parse in parsers.items() if k in values}


def only(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name in names}


def decoding(arguments: Namespace) -> dict[str, Any]:
    from capnet.decoding import DecodingOptions

    return only(arguments, *DecodingOptions.model_fields, *_WORDING)
