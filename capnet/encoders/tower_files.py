"""Downloading one tower of a published file that holds two, so that a job fetches what it uses."""

import json
import logging
import os
from pathlib import Path
from typing import IO, NamedTuple

from capnet.errors import CapnetError
from capnet.runtime.progress import progress
from capnet.storage.downloads import hub_failure
from capnet.storage.encoder_spec import Weights
from capnet.storage.files import file_digest
from capnet.storage.writing import locked

log = logging.getLogger(__name__)

IMAGE, TEXT = "vision_model", "text_model"  # what their tensors' names start with
_WORDS = {IMAGE: "image tower", TEXT: "text tower"}
_BLOCK_BYTES = 16_000_000  # in one request


class Published(NamedTuple):
    """A repository at one commit, so that a later upload cannot change features."""

    repo: str
    revision: str
    sha256: str  # of its whole file
    towers: dict[str, str]  # the SHA-256 of the file that `download_tower` makes of each


SIGLIP_1 = Published(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    {
        IMAGE: "0bcac20ea6bb5e64f6ce20416075900cab6525258d82b636ca7f52e8f2e07a85",
        TEXT: "14411f12c0d2cb68272fb38d98c3d53741b8101565f4cc739e7476b345805e90",
    },
)
# SigLIP 2 (Tschannen et al. 2025) has the same layers, and other weights and tokens.
SIGLIP_2 = Published(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
    {
        IMAGE: "fd50e27040d400ab07dec33a7c20ca79473a86bd7c6a2816774bd90120838c25",
        TEXT: "ca4408160ff120ed2babca7f782df191512c68649896c12966bc99044399e297",
    },
)
PUBLISHED = {published.repo: published for published in (SIGLIP_1, SIGLIP_2)}


def tower_path(weights: Weights, tower: str) -> Path:
    import huggingface_hub

    folder = Path(huggingface_hub.constants.HF_ASSETS_CACHE, "capnet", weights.source)
    return folder / str(weights.revision) / f"{tower}.safetensors"


def download_tower(weights: Weights, tower: str, sha256: str) -> None:
    """Make the file at `tower_path`, which has that `sha256`. A download that stopped goes on."""
    import huggingface_hub

    repo, path = weights.source, tower_path(weights, tower)
    partial = path.with_suffix(".incomplete")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with locked(path, wait_seconds=-1):
            if path.is_file():  # another process has finished it meanwhile
                return
            hub = huggingface_hub.HfFileSystem(skip_instance_cache=True)
            source = hub.open(f"{repo}@{weights.revision}/{weights.filename}", cache_type="none")
            with source, open(partial, "ab") as target:
                _copy_tensors(source, target, tower, repo)
            if file_digest(partial) != sha256:
                partial.unlink()
                raise CapnetError(f"cannot download {repo}: it arrived damaged. Try again")
            partial.rename(path)
    except CapnetError:
        raise
    except Exception as error:  # the hub client's types differ between its versions
        raise hub_failure(repo, weights.filename, weights.revision, error) from error


def _copy_tensors(source: IO[bytes], target: IO[bytes], tower: str, repo: str) -> None:
    """A safetensors file is the length of its header, that header in JSON, and the tensors."""
    entries = json.loads(source.read(int.from_bytes(source.read(8), "little")))
    entries = {name: entry for name, entry in entries.items() if name.startswith(f"{tower}.")}
    offsets = [offset for entry in entries.values() for offset in entry["data_offsets"]]
    first, size = min(offsets), max(offsets) - min(offsets)
    for entry in entries.values():
        entry["data_offsets"] = [offset - first for offset in entry["data_offsets"]]
    text = json.dumps(entries, sort_keys=True).encode()
    text += b" " * (-len(text) % 8)  # so that the tensors are aligned
    header = len(text).to_bytes(8, "little") + text
    target.write(header[target.tell() :])
    done = target.tell() - len(header)
    source.seek(first + done, os.SEEK_CUR)
    log.warning("downloading the %s of %s, once: %.0f MB", _WORDS[tower], repo, (size - done) / 1e6)
    for start in progress(range(done, size, _BLOCK_BYTES), "downloading", "block"):
        target.write(source.read(min(_BLOCK_BYTES, size - start)))
        target.flush()
