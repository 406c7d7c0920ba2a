"""Following what other programs do to the served folder."""

import logging
import os
import threading
from collections.abc import Iterator
from pathlib import Path

import watchfiles

from capnet.naming.folder_names import FILE_NAME

log = logging.getLogger(__name__)


def changes(folder: Path, stop: threading.Event) -> Iterator[set[str]]:
    """The paths of each burst of changes. The first is empty, and comes once none can be missed."""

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
