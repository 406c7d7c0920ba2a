"""The command that starts the server."""

import logging
import os
from argparse import Namespace
from contextlib import suppress

from capnet.captions import DoubtPolicy
from capnet.cli.arguments import LOADING, decoding, only
from capnet.errors import CapnetError, optional
from capnet.storage.files import user_path

log = logging.getLogger(__name__)


def serve(arguments: Namespace) -> int:
    """Serve captions over HTTP, with a page for reviewing a folder's."""
    folder = None if arguments.folder is None else user_path(arguments.folder)
    if folder and not folder.is_dir():
        raise CapnetError(f"{folder}: no such folder")
    doubt = DoubtPolicy(arguments.min_confidence)
    token = arguments.token if arguments.token is not None else os.environ.get("CAPNET_TOKEN")
    for module in ("fastapi", "fastapi_offline", "python_multipart", "uvicorn", "watchfiles"):
        optional(module, "serve")
    from capnet.server.run import address, listen, open_server

    with (
        listen(arguments.host, arguments.port, token) as listener,
        open_server(
            folder,
            sidecar_format=arguments.format,
            token=token,
            loading=only(arguments, *LOADING),
            options=decoding(arguments),
            doubt=doubt,
        ) as server,
    ):
        print(address(listener), flush=True)
        page = f"the review page of {folder}" if folder else "a page to drop photos on"
        log.info("serving %s, and the API (see /docs). Ctrl-C stops it", page)
        with suppress(KeyboardInterrupt):  # how a server is meant to end
            server.run([listener])
    return 0
