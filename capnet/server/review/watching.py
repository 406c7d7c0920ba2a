"""Following the folder as other programs change it."""

import logging
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from capnet.naming.folder_names import FILE_NAME
from capnet.photos.find import is_media_name, walk

log = logging.getLogger(__name__)

_NOT_A_SIDECAR = re.compile(r"(?i)readme|licen[cs]e|copying")
_MOST_NAMED = 10


def changes(folder: Path, stop: threading.Event) -> Iterator[set[str]]:
    """The paths of each burst of changes. The first is empty, and comes once none can be missed."""
    import watchfiles

    def matters(change: object, path: str) -> bool:
        return not (name := os.path.basename(path)).startswith(".") or name == FILE_NAME

    bursts = watchfiles.watch(
        folder,
        watch_filter=matters,
        stop_event=stop,
        step=100,
        rust_timeout=500,
        yield_on_timeout=True,
        raise_interrupt=False,
        ignore_permission_denied=True,
    )
    try:
        for number, burst in enumerate(bursts):
            if burst or not number:
                yield {path for _, path in burst}
    except (OSError, RuntimeError) as error:
        log.warning("cannot follow the folder, so reload the page to see changes: %s", error)


def shot_of(path: str | Path) -> str:
    """The same for a photo, its RAW file and the files beside them."""
    folder, name = os.path.split(path)
    return os.path.join(folder, name.partition(".")[0].casefold())


def warn_of_lone_sidecars(folder: Path, suffix: str) -> None:
    files = [str(file) for file in walk(folder, confined=True) if isinstance(file, Path)]
    photos = [file.casefold() for file in files if is_media_name(file)]
    owners = {*photos, *(os.path.splitext(photo)[0] for photo in photos)}
    lone = [
        os.path.relpath(file, folder)
        for file in files
        if file.lower().endswith(suffix) and file[: -len(suffix)].casefold() not in owners
        if not _NOT_A_SIDECAR.match(os.path.basename(file))
    ]
    if lone:
        more = f" and {len(lone) - _MOST_NAMED} more" * (len(lone) > _MOST_NAMED)
        log.warning(
            "%d sidecar(s) have no photo: %s", len(lone), ", ".join(lone[:_MOST_NAMED]) + more
        )
