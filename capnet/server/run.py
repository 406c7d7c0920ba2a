"""Building the server, starting it, and stopping it without losing work."""

import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Response
from fastapi_offline import FastAPIOffline
from starlette.formparsers import MultiPartParser

import capnet
from capnet.captioner import Captioner
from capnet.captions import DoubtPolicy
from capnet.errors import CapnetError, reason
from capnet.server import api, ollama, openai
from capnet.server.access import MAX_BYTES, Access, BodyLimits, is_loopback
from capnet.server.replies import asset, handle_failures
from capnet.server.review import routes as review
from capnet.server.review.collection import Collection
from capnet.server.service import Service
from capnet.storage.files import cache_root

MultiPartParser.spool_max_size = MAX_BYTES  # or it would put large uploads in temporary files


def create_app(service: Service, collection: Collection | None, token: str | None) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="capnet",
        version=capnet.__version__,
        summary="Captions for photos. Prompts are ignored, and nothing is fetched or kept.",
        redoc_url=None,
        static_url="/docs/assets",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
    )

    def shortened(message: str) -> str:
        message = collection.shortened(message) if collection else message
        message = message.replace(str(cache_root()), "CAPNET_CACHE")
        return message.replace(f"{Path.home()}{os.sep}", "~/")

    handle_failures(app, shortened)
    app.get("/review/assets/{name}", include_in_schema=False)(asset)
    app.head("/", include_in_schema=False)(lambda: Response())  # Ollama's clients ask this first
    for router in (api.routes(service, collection), ollama.routes(service), openai.routes(service)):
        app.include_router(router)
    if collection is None:
        app.get("/", include_in_schema=False)(lambda: asset("drop.html"))
    else:
        app.include_router(review.routes(collection))
    app.add_middleware(BodyLimits)
    app.add_middleware(Access, token=token)  # the last one added comes first
    return app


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
    service = Service(Captioner.load(**loading), options, doubt)
    with ExitStack() as stack:
        stack.callback(service.batcher.close)
        collection = None
        if folder:
            collection = Collection(folder, sidecar_format, service, loading.get("speed"))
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
