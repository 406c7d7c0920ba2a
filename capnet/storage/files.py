"""Files on disk: atomic writes, versioned JSON, text decoding and the cache's place."""

import gzip
import hashlib
import json
import logging
import os
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import platformdirs

from capnet.errors import CapnetError, NewerFormatError, reason

log = logging.getLogger(__name__)

MAX_DOCUMENT_BYTES = 20_000_000  # of a page or a sidecar
_REPLACE_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0, 2.0)  # seconds


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. As in a shell, a `~name` that is no user's is an ordinary name."""
    return Path(os.path.expanduser(path))


def cache_root() -> Path:
    """`CAPNET_CACHE`, or the platform's cache folder."""
    chosen = os.environ.get("CAPNET_CACHE")
    return user_path(chosen) if chosen else platformdirs.user_cache_path("capnet")


def check_writable(path: Path, overwrite: bool, advice: str = "`overwrite=True`") -> None:
    """Find out before a long job, not after it, that its result could not be kept."""
    if os.path.lexists(path) and not overwrite:
        raise CapnetError(f"{path}: the file exists. Add {advice}")
    _check_replaceable(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Not `tempfile`: on Windows it takes a refusal for a name in use, and tries 2**31 others.
        probe = _partial_beside(path)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise CapnetError(f"{path}: cannot write: {reason(error)}") from error


def _check_replaceable(path: Path) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        raise CapnetError(f"{path}: cannot write: not an ordinary file")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise CapnetError(f"{path}: cannot write: the file is read-only")


@contextmanager
def atomic_write(path: Path, partial_name: str | None = None) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is whole and on disk."""
    _check_replaceable(path)
    path = Path(os.path.realpath(path))  # write through a link rather than over it
    partial = path.with_name(partial_name) if partial_name else _partial_beside(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        with open(partial, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # there is no earlier file, or the disk keeps no permissions
            shutil.copymode(path, partial)
        _replace(partial, path)
    except OSError as error:
        raise CapnetError(f"{path}: cannot write: {reason(error)}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _partial_beside(path: Path) -> Path:
    return path.parent / f".{uuid.uuid4().hex}.partial"


def _replace(partial: Path, path: Path) -> None:
    """Windows refuses while another process has either file open, as a virus scanner often has."""
    for pause in _REPLACE_PAUSES:
        try:
            return os.replace(partial, path)
        except PermissionError as error:
            if getattr(error, "winerror", None) is None:
                raise
            time.sleep(pause)
    return os.replace(partial, path)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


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
    return content


def file_digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
