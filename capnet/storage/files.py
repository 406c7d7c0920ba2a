"""Reading files: versioned JSON, text decoding and the cache's place."""

import gzip
import hashlib
import json
import logging
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from capnet.errors import CapnetError, NewerFormatError, reason

log = logging.getLogger(__name__)

MAX_DOCUMENT_BYTES = 20_000_000  # of a page or a sidecar
_FEW_ACCENTS = re.compile(rb"(?:[\x80-\xff]{0,2}+[\t-\r -~]){0,1000}+[\x80-\xff]{0,2}")
_WESTERN = "ascii", "utf-8", "cp1252"


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. As in a shell, a `~name` that is no user's is an ordinary name."""
    return Path(os.path.expanduser(path))


def cache_root() -> Path:
    """`CAPNET_CACHE`, or the platform's cache folder."""
    chosen = os.environ.get("CAPNET_CACHE")
    return user_path(chosen) if chosen else platformdirs.user_cache_path("capnet")


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    try:
        if limit and path.stat().st_size > limit:
            raise CapnetError(f"{path}: the file is over the limit of {limit // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise CapnetError(f"{path}: cannot read: {reason(error)}") from error


def read_text(path: Path, limit: int | None = None) -> str:
    """A user's text file, gzipped or not, in whatever encoding it has, with `\\n` line ends."""
    content = read_bytes(path, limit)
    try:
        content = gzip.decompress(content) if path.suffix == ".gz" else content
    except (OSError, EOFError, zlib.error) as error:
        raise CapnetError(f"{path}: cannot unpack: {reason(error)}") from error
    text, encoding = decode_text(content, path)
    if not (text.isascii() or encoding.startswith("utf")):
        log.info("%s: read as %s. If letters look wrong, save it as UTF-8", path, encoding)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode_text(content: bytes, path: Path) -> tuple[str, str]:
    """The text without a byte order mark, and the name of the codec that it was in."""
    import chardet

    encoding = chardet.detect(
        content,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        # A few letters with accents are too little to tell one code page from another.
        include_encodings=_WESTERN if _FEW_ACCENTS.fullmatch(content) else None,
        exclude_encodings=["cp1250"],  # it would win over cp1252 on English with a few accents
        max_bytes=len(content) + 1,
        prefer_superset=True,
        compat_names=False,
        no_match_encoding=None,
    )["encoding"]
    with suppress(UnicodeError):
        if encoding:
            return content.decode(encoding), encoding
    raise CapnetError(f"{path}: not text in an encoding that capnet reads; save it as UTF-8")


def parse_json(text: str | bytes, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise CapnetError(f"{path}, line {line}: not valid JSON: {error.msg}") from error
    except (ValueError, RecursionError) as error:
        raise CapnetError(f"{path}: not valid JSON: {reason(error)}") from error


def stamp(kind: str, version: int, content: dict[str, Any]) -> bytes:
    """`content` as JSON that says which stored format it is."""
    stamped = {"format": f"capnet-{kind}", "version": version, **content}
    return (json.dumps(stamped, indent=1) + "\n").encode()


def unstamp(kind: str, version: int, text: str | bytes, path: Path) -> dict[str, Any]:
    """What `stamp` wrote, refused if it is another format or newer than `version`."""
    return unstamp_versioned(kind, version, text, path)[1]


def unstamp_versioned(
    kind: str, version: int, text: str | bytes, path: Path
) -> tuple[int, dict[str, Any]]:
    """The version that the text was stored in, and what `unstamp` gives."""
    content = parse_json(text, path)
    if (
        not isinstance(content, dict)
        or content.pop("format", None) != f"capnet-{kind}"
        or not isinstance(stored_version := content.pop("version", None), int)
    ):
        raise CapnetError(f"{path}: not a capnet {kind}")
    if stored_version > version:
        raise NewerFormatError(
            f"{path}: this {kind} has format version {stored_version}, newer than the version "
            f"{version} that this capnet reads. Upgrade capnet to open it"
        )
    return stored_version, content


def file_digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
