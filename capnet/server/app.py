"""The routes, behind the checks that every request goes through."""

import os
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi_offline import FastAPIOffline
from starlette.formparsers import MultiPartParser

import capnet
from capnet.server import api, ollama, openai
from capnet.server.access import Access
from capnet.server.bodies import MAX_BYTES, BodyLimits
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
        return message.replace(str(cache_root()), "CAPNET_CACHE").replace(
            f"{Path.home()}{os.sep}", "~/"
        )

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
