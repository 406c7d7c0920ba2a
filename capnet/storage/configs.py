"""Settings from a YAML file with `key=value` overrides, checked before any work."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml

from capnet.errors import CapnetError, nearest
from capnet.storage.files import read_text, user_path
from capnet.storage.settings import Key, Settings

S = TypeVar("S", bound=Settings)

_PACKAGE = Path(__file__).parents[1]


def load_config(
    kind: type[S], source: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None
) -> S:
    """`source` is a YAML file, or the name of a config that comes with capnet."""
    path = _find(source)
    text = read_text(path)
    try:
        values = yaml.safe_load(text)
        places = _places(yaml.compose(text, yaml.SafeLoader), (), path)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or error
        raise CapnetError(f"{path}{line}: not valid YAML: {cause}") from error
    if not isinstance(values, dict):
        raise CapnetError(f"{path}: a config holds keys and values, such as `seed: 0`")
    values = {key: value for key, value in values.items() if value is not None}
    for name, value in (overrides or {}).items():
        key = tuple(name.split("."))
        values = _with_value(values, key, value)
        places |= {key[:n]: "`overrides`" for n in range(1, len(key)) if key[:n] not in places}
        places[key] = "`overrides`"

    def where(key: Key) -> str:
        known = (places[key[:n]] for n in range(len(key), 0, -1) if key[:n] in places)
        return f"{next(known, path)}: "

    return kind.checked(values, where)


def parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise CapnetError(f"`overrides` {text}: write key=value, as in training.epochs=4")
    try:
        return key.strip(), yaml.safe_load(value)
    except (yaml.YAMLError, ValueError):
        return key.strip(), value


def parse_values(text: str) -> tuple[str, list[Any]]:
    """`key=a,b`, where the values are a YAML list without its brackets."""
    key, equals, values = text.partition("=")
    _, parsed = parse_override(f"{key}=[{values}]")
    if not (equals and isinstance(parsed, list)):
        raise CapnetError(f"`vary` {text}: write key=values, as in model.language=lstm,gru")
    return key.strip(), parsed


def _find(source: str | os.PathLike[str]) -> Path:
    path = user_path(source)
    if path.is_file():
        return path
    # A wheel holds the configs inside the package, and a checkout beside it.
    folder = _PACKAGE / "configs"
    if not folder.is_dir():
        folder = _PACKAGE.parent / "configs"
    included = {file.stem: file for file in sorted(folder.glob("*.yaml"))}
    if path.stem in included and path.parent == Path():
        return included[path.stem]
    hint = f"; the nearest included one is {nearest(path.stem, included)}" if included else ""
    raise CapnetError(f"{path}: no such config{hint}")


def _places(node: yaml.Node | None, key: Key, path: Path) -> dict[Key, str]:
    """The file and line of every key. YAML itself would let a repeated key win in silence."""
    places: dict[Key, str] = {}
    if isinstance(node, yaml.SequenceNode) and len(key) == 1:
        for i, item in enumerate(node.value):
            places |= _places(item, (*key, str(i)), path)
    elif isinstance(node, yaml.MappingNode) and len(key) < 3:  # no setting lies deeper
        for name, value in node.value:
            inner = (*key, str(name.value))
            place = f"{path}, line {name.start_mark.line + 1}"
            if inner in places:
                raise CapnetError(f"{place}: {'.'.join(inner)} is set twice")
            places |= {inner: place, **_places(value, inner, path)}
    return places


def _with_value(values: Any, key: Key, value: Any) -> Any:
    if not key:
        return value
    if isinstance(values, list) and key[0] in map(str, range(len(values))):
        return [
            _with_value(v, key[1:], value) if str(i) == key[0] else v for i, v in enumerate(values)
        ]
    values = values if isinstance(values, dict) else {}
    return {**values, key[0]: _with_value(values.get(key[0]), key[1:], value)}
