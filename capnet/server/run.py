"""Starting the server, and stopping it without losing work."""

import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import uvicorn

from capnet.captioner import Captioner
from capnet.captions import DoubtPolicy
from capnet.errors import CapnetError, reason
from capnet.server.access import is_loopback
from capnet.server.app import create_app
from capnet.server.review.collection import Collection
from capnet.server.service import Service


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """Done before the model is loaded, so that a port in use is reported at once."""
    if token is not None and not (token.isascii() and token.isprintable() and token.strip()):
        raise CapnetError("`token` should be letters, digits and ASCII punctuation")
    if not (token or is_loopback(host)):
        raise CapnetError(
            f"other machines could reach {host!r}, so it needs a token. Add `token`, or set "
            "CAPNET_TOKEN"
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        cause = reason(error).partition(" (while")[0]
        raise CapnetError(
            f"cannot listen on {host}, port {port}: {cause}. Try another `port` or `host`"
        ) from error
    # asyncio does this only for sockets that it made. Without it, each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def open_server(
    folder: Path | None,
    *,
    sidecar_format: str,
    token: str | None,
    loading: Mapping[str, Any],
    options: Mapping[str, Any],
    doubt: DoubtPolicy,
) -> Iterator[uvicorn.Server]:
    """`loading` has the arguments of `Captioner.load`, and `options` those for decoding.

    On SIGTERM or Ctrl-C, the server's `run` answers the requests that it has, and then raises the
    signal again.
    """
    captioner = Captioner.load(**loading)
    with ExitStack() as stack:
        service = stack.enter_context(closing(Service(captioner, options, doubt)))
        collection = None
        if folder:
            collection = Collection(
                folder, sidecar_format, service, captioner, loading.get("speed")
            )
            stack.callback(collection.close)
        config = uvicorn.Config(
            create_app(service, collection, token),
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
        )
        yield uvicorn.Server(config)
