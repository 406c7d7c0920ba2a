"""Datasets by name, and any other on the Hugging Face hub, each downloaded once."""

import logging
import os
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

from capnet.errors import CapnetError, reason
from capnet.storage.downloads import dataset_snapshot
from capnet.storage.files import cache_root
from capnet.storage.writing import locked, writing

log = logging.getLogger(__name__)


class HubDataset(NamedTuple):
    repo: str
    revision: str
    terms: str


_FLICKR_TERMS = "The photos belong to their Flickr users, and are for research and education only"
NAMED = {
    "flickr8k": HubDataset(
        "jxie/flickr8k",
        "56f58c967835f7c508d684f36bd7897cca9d7634",
        f"Flickr8k is by Hodosh, Young and Hockenmaier (2013). {_FLICKR_TERMS}",
    ),
    "flickr30k": HubDataset(
        "nlphuji/flickr30k",
        "2b239befc81b6e3f035ce6bd52f5f4d60f5625f7",
        f"Flickr30k is by Young, Lai, Hodosh and Hockenmaier (2014). {_FLICKR_TERMS}",
    ),
    "coco": HubDataset(
        "jxie/coco_captions",
        "a2ed90d49b61dd13dd71f399c70f5feb897f8bec",
        "COCO is by Lin et al. (2014). Its captions are under CC BY 4.0, and each photo keeps its "
        "Flickr licence: see https://cocodataset.org/#termsofuse",
    ),
}

# `Path` leaves one slash of the two.
_ADDRESS = re.compile(r"hf:/+datasets/(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.-]*))?", re.ASCII)


def local_path(path: Path) -> Path:
    """`path` itself, unless nothing is there and it names a dataset on the hub."""
    name = path.as_posix()
    if os.path.lexists(path) or not (name in NAMED or name.startswith("hf:")):
        return path
    if address := _ADDRESS.fullmatch(name):
        terms = f"Its terms are at https://huggingface.co/datasets/{address[1]}"
        return _downloaded(HubDataset(address[1], address[2] or "main", terms))
    if name not in NAMED:
        raise CapnetError(f"{name}: write hf://datasets/OWNER/NAME, or NAME@REVISION")
    return _downloaded(NAMED[name])


def _downloaded(dataset: HubDataset) -> Path:
    """The folder gets its name only once it is whole. Until then, a download can go on."""
    folder = cache_root() / "datasets" / f"{dataset.repo.replace('/', '--')}@{dataset.revision}"
    if folder.is_dir():
        return folder
    partial = folder.with_name(f"{folder.name}.incomplete")
    with writing(folder):
        partial.mkdir(parents=True, exist_ok=True)
    with locked(folder, wait_seconds=-1):
        if not folder.is_dir():  # another process may have finished it meanwhile
            log.warning("downloading %s into %s. %s", dataset.repo, folder, dataset.terms)
            dataset_snapshot(dataset.repo, dataset.revision, partial)
            archives = [path.relative_to(partial) for path in partial.rglob("*.zip")]
            with writing(folder):
                for archive in archives:
                    _unpack(partial / archive)
                partial.rename(folder)
                for archive in archives:
                    (folder / archive).unlink()
    return folder


def _unpack(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path.parent)
    except zipfile.BadZipFile as error:
        raise CapnetError(f"{path}: {reason(error)}. Delete it to fetch it again") from error
