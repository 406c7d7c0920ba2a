"""Ollama's API. Of a request, only its images, `format` and `stream` have any effect."""

import hashlib
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

import capnet
from capnet.outputs.lines import as_json
from capnet.server.chat import MODEL, answer, latest_images, pieces
from capnet.server.replies import Failure, Json, documented
from capnet.server.service import Service

_STREAM = "application/x-ndjson"


class OllamaRequest(BaseModel):
    model: str = MODEL
    stream: bool | None = True
    format: Literal["", "json"] | dict[str, Any] | None = None

    @property
    def wanted_schema(self) -> dict[str, Any] | None:
        if isinstance(self.format, dict):
            return self.format
        return {} if self.format else None


class OllamaGenerate(OllamaRequest):
    prompt: str | None = None
    images: list[str] | None = None


class OllamaMessage(BaseModel):
    role: str | None = None
    images: list[str] | None = None


class OllamaChat(OllamaRequest):
    messages: list[OllamaMessage] | None = None


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["Ollama"], responses=documented(Failure))
    streams: dict[int | str, dict[str, Any]] = {200: {"content": {_STREAM: {}}}}
    started = _now()

    async def reply(
        client: Request,
        body: OllamaRequest,
        images: list[str] | None,
        holding: Callable[[str], dict[str, Any]],
    ) -> Response:
        """Without `images`, the request only asks for the model to be loaded."""
        began = time.perf_counter_ns()
        text = "" if images is None else await answer(service, client, images, body.wanted_schema)
        head = {"model": body.model, "created_at": _now()}
        end = {
            "done": True,
            "done_reason": "load" if images is None else "stop",
            "total_duration": time.perf_counter_ns() - began,
            "prompt_eval_count": 0,
            "eval_count": len(pieces(text)),
        }
        if body.stream is False:
            return Json(head | holding(text) | end)
        steps = [head | holding(piece) | {"done": False} for piece in pieces(text)]
        lines = [as_json(step) + "\n" for step in (*steps, head | holding("") | end)]
        return Response("".join(lines), media_type=_STREAM)

    @router.post("/generate", responses=streams)
    async def generate(client: Request, body: OllamaGenerate) -> Response:
        """The caption of each image, or with `format` their labels. The prompt is ignored."""
        images = (body.images or []) if body.images or body.prompt else None
        return await reply(client, body, images, lambda text: {"response": text})

    @router.post("/chat", responses=streams)
    async def chat(client: Request, body: OllamaChat) -> Response:
        """The same, for the images that were sent since the last reply."""
        messages = [(message.role, message.images or []) for message in body.messages or []]
        images = latest_images(messages) if messages else None
        return await reply(
            client, body, images, lambda text: {"message": {"role": "assistant", "content": text}}
        )

    details = {"format": "safetensors", "family": MODEL, "families": [MODEL]}
    model = {
        "name": f"{MODEL}:latest",
        "model": f"{MODEL}:latest",
        "modified_at": started,
        "size": 0,
        "digest": hashlib.sha256(capnet.__version__.encode()).hexdigest(),
        "details": details,
        "capabilities": ["completion", "vision"],
    }

    @router.get("/tags")
    async def tags() -> Json:
        """The one model. A request may call it by any name."""
        return Json({"models": [model]})

    @router.get("/ps")
    async def loaded() -> Json:
        """The same, since it is always loaded."""
        return Json({"models": [model | {"size_vram": 0, "expires_at": "2999-01-01T00:00:00Z"}]})

    @router.post("/show")
    async def show() -> Json:
        """Clients look for `vision` here before they send a picture."""
        about = {"modelfile": "", "template": "", "model_info": {"general.architecture": MODEL}}
        return Json({key: model[key] for key in ("modified_at", "details", "capabilities")} | about)

    @router.get("/version")
    async def version() -> Json:
        return Json({"version": capnet.__version__})

    return router


def _now() -> str:
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")
