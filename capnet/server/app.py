"""The routes, behind the checks that every request goes through."""

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.formparsers import MultiPartParser

import capnet
from capnet.server import api, ollama, openai
from capnet.server.access import Access
from capnet.server.bodies import MAX_BYTES, BodyLimits
from capnet.server.replies import handle_failures
from capnet.server.review import routes as review
from capnet.server.review.collection import Collection
from capnet.server.service import Service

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
    handle_failures(app)
    for router in (api.routes(service, collection), ollama.routes(service), openai.routes(service)):
        app.include_router(router)
    if collection is None:
        app.add_route("/", lambda request: RedirectResponse("/docs"), include_in_schema=False)
    else:
        app.include_router(review.routes(collection))
    app.add_middleware(BodyLimits)
    app.add_middleware(Access, token=token)  # the last one added comes first
    return app
