"""Small facts about this machine's files. They lie in the cache, so no shared file holds them."""

from contextlib import suppress
from pathlib import Path

from capnet.errors import CapnetError
from capnet.storage.files import cache_root, content_hash, read_bytes, stamp, unstamp
from capnet.storage.writing import write_bytes

_FORMAT, _VERSION = "note", 1


def remember(topic: str, key: object, value: str) -> None:
    with suppress(CapnetError):  # the cache may be read-only
        write_bytes(_path(topic, key), stamp(_FORMAT, _VERSION, {"value": value}))


def recall(topic: str, key: object) -> str | None:
    with suppress(CapnetError):
        path = _path(topic, key)
        return unstamp(_FORMAT, _VERSION, read_bytes(path), path).get("value")
    return None


def _path(topic: str, key: object) -> Path:
    return cache_root() / "notes" / f"{topic}-{content_hash(key)[:32]}.json"
