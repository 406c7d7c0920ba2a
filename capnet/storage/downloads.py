"""Files from the model hub or from an address, downloaded once."""

import errno
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError, URLError

from capnet.errors import CapnetError, reason
from capnet.storage.files import cache_root

_FILE_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
_BY_HAND = "fetch that file on another and put it at"
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS)


def is_hub_id(source: str) -> bool:
    """Whether `source` reads as `owner/name` and not as a path on this machine."""
    return bool(
        re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source, re.ASCII)
        and not source.endswith(_FILE_SUFFIXES)
        and not os.path.exists(source)
    )


def hub_file(
    repo: str, filename: str, revision: str | None = None, along: Sequence[str] = ()
) -> Path:
    """A file of a hub repository. The network is used only if it is not on this machine.

    A download also brings the files in `along`, where they exist, for later jobs that are offline.
    """
    if path := local_copy(repo, filename, revision):
        return path

    import huggingface_hub

    try:
        path = Path(huggingface_hub.hf_hub_download(repo, filename, revision=revision))
    except Exception as error:  # the hub client's types differ between its versions
        # A file that was fetched by its commit is not known to the client as the latest one.
        if revision is None and _status(error) is None:
            for _, copy in _cached_copies(repo, filename):
                return copy
        raise hub_failure(repo, filename, revision, error) from error
    for other in along:
        with suppress(CapnetError):
            hub_file(repo, other, revision)
    return path


def local_copy(repo: str, filename: str, revision: str | None) -> Path | None:
    """The hub's file, if it was placed by hand or is in the hub client's cache."""
    if (by_hand := placed_by_hand(repo, filename)).is_file():
        return by_hand

    import huggingface_hub

    with suppress(OSError, ValueError):  # the download that follows reports the fault
        cached = huggingface_hub.try_to_load_from_cache(repo, filename, revision=revision)
        return Path(cached) if isinstance(cached, str) else None
    return None


def dataset_snapshot(repo: str, revision: str, folder: Path) -> None:
    """All of a dataset's files, into `folder`. Those that are there already are kept."""
    import huggingface_hub

    try:
        # Asked first, because offline `snapshot_download` accepts an incomplete folder.
        commit = huggingface_hub.dataset_info(repo, revision=revision).sha
        huggingface_hub.snapshot_download(
            repo, repo_type="dataset", revision=commit, local_dir=folder
        )
    except Exception as error:  # the hub client's types differ between its versions
        url = f"https://huggingface.co/datasets/{repo}"
        offline = "download it on another, and give its folder as `data`"
        raise _failure(url, offline, error, "CAPNET_CACHE") from error


def hub_commit(repo: str, path: Path) -> str | None:
    """The commit of a file that `hub_file` gave. One that was placed by hand has none."""
    copies = _cached_copies(repo, path.name)
    return next((commit for commit, copy in copies if copy.parent.samefile(path.parent)), None)


def _cached_copies(repo: str, filename: str) -> Iterator[tuple[str, Path]]:
    """The commit and place of each copy in the hub client's cache, the newest first."""
    import huggingface_hub

    try:
        repos = huggingface_hub.scan_cache_dir(huggingface_hub.constants.HF_HUB_CACHE).repos
    except (OSError, ValueError, huggingface_hub.CacheNotFound):
        return
    commits = [c for r in repos if (r.repo_type, r.repo_id) == ("model", repo) for c in r.revisions]
    for commit in sorted(commits, key=lambda commit: -commit.last_modified):
        for file in commit.files:
            if file.file_path == commit.snapshot_path / filename:
                yield commit.commit_hash, file.file_path


def url_file(url: str) -> Path:
    filename = url.rsplit("/", 1)[-1]
    if (by_hand := placed_by_hand(filename)).is_file():
        return by_hand
    import torch

    path = Path(torch.hub.get_dir()) / "checkpoints" / filename  # shared with torchvision
    if not path.is_file():
        checksum = torch.hub.HASH_REGEX.search(filename)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(path), checksum[1] if checksum else None)
        except Exception as error:
            raise _failure(url, f"{_BY_HAND} {by_hand}", error, "TORCH_HOME") from error
    return path


def placed_by_hand(*parts: str) -> Path:
    return cache_root().joinpath("weights", *parts)


def hub_failure(repo: str, filename: str, revision: str | None, error: Exception) -> CapnetError:
    url = f"https://huggingface.co/{repo}/resolve/{revision or 'main'}/{filename}"
    return _failure(url, f"{_BY_HAND} {placed_by_hand(repo, filename)}", error, "HF_HOME")


def _failure(url: str, if_offline: str, error: Exception, home_variable: str) -> CapnetError:
    """What went wrong, with the advice that fits it."""
    from huggingface_hub.errors import GatedRepoError

    # By their text, because the hub's Xet client is not written in Python and gives no errno.
    causes = list(_causes(error))
    texts = " ".join(map(str, causes))
    disk_error = next((text for text in map(os.strerror, _DISK_ERRORS) if text in texts), None)
    is_network = any(isinstance(cause, ConnectionError | URLError) for cause in causes)
    status = _status(error)
    if isinstance(error, GatedRepoError):
        advice = "the repository is gated. Accept its terms on its page, and set HF_TOKEN"
    elif status in (401, 403, 404):
        advice = f"it does not exist, or is private (HTTP {status}). Check its name"
        if home_variable != "TORCH_HOME":
            advice += ", or set HF_TOKEN"
    elif status:
        advice = f"the server answered HTTP {status}. Try again later"
    elif disk_error and not is_network:
        advice = f"{disk_error}. Mend that, or set {home_variable} to another folder"
    else:
        advice = f"{reason(causes[-1]).rstrip('.')}. If this machine is offline, {if_offline}"
    return CapnetError(f"cannot download {url}: {advice}")


def _status(error: BaseException) -> int | None:
    """The HTTP status, if a server answered."""
    for cause in _causes(error):
        if isinstance(cause, HTTPError):
            return cause.code
        if (response := getattr(cause, "response", None)) is not None:
            return response.status_code
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
