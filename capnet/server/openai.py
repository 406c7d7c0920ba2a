"""OpenAI's API. Of a request, only its images, its format and `stream` have any effect."""

import time
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from capnet.outputs.lines import as_json
from capnet.server.chat import MODEL, answer, latest_images, pieces
from capnet.server.replies import Json, OpenAIFailure, documented
from capnet.server.service import Service

_STREAM = "text/event-stream"

Fields = dict[str, Any]


class ImageUrl(BaseModel):
    url: str


class Part(BaseModel):
    image_url: ImageUrl | str | None = None


class Message(BaseModel):
    role: str | None = None
    content: list[Part] | str | None = None


class JsonSchema(BaseModel):
    definition: Fields | None = Field(None, alias="schema")


class Format(JsonSchema):
    """Responses has the schema in here, and Chat Completions in `json_schema`."""

    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: JsonSchema | None = None


class TextOptions(BaseModel):
    format: Format | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    model: str = MODEL
    messages: list[Message]
    response_format: Format | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None


class ResponsesRequest(BaseModel):
    model: str = MODEL
    input: list[Message] | str
    text: TextOptions | None = None
    stream: bool | None = None


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["OpenAI"], responses=documented(OpenAIFailure))
    streams: dict[int | str, Fields] = {200: {"content": {_STREAM: {}}}}
    started = int(time.time())

    @router.post("/chat/completions", responses=streams)
    async def chat_completions(client: Request, body: ChatRequest) -> Response:
        """The caption of each image, or with a JSON format their labels. Prompts are ignored."""
        text = await answer(service, client, _images(body.messages), _schema(body.response_format))
        if not body.stream:
            return Json(_completion(body, text))
        chunks = [f"data: {as_json(chunk)}\n\n" for chunk in _completion_chunks(body, text)]
        return Response("".join(chunks) + "data: [DONE]\n\n", media_type=_STREAM)

    @router.post("/responses", responses=streams)
    async def responses(client: Request, body: ResponsesRequest) -> Response:
        """The same, as a response. Nothing is stored."""
        images = [] if isinstance(body.input, str) else _images(body.input)
        schema = _schema(body.text.format if body.text else None)
        response = _response(body, await answer(service, client, images, schema))
        if not body.stream:
            return Json(response)
        events = [
            f"event: {kind}\ndata: {as_json({'type': kind, 'sequence_number': i} | fields)}\n\n"
            for i, (kind, fields) in enumerate(_response_events(response))
        ]
        return Response("".join(events), media_type=_STREAM)

    model = {"id": MODEL, "object": "model", "created": started, "owned_by": MODEL}

    @router.get("/models")
    async def models() -> Json:
        """The one model."""
        return Json({"object": "list", "data": [model]})

    @router.get("/models/{name:path}")
    async def one_model(name: str) -> Json:
        """A request may call it by any name."""
        return Json(model | {"id": name})

    return router


def _images(messages: list[Message]) -> list[str]:
    def of(message: Message) -> list[str]:
        parts = message.content if isinstance(message.content, list) else []
        given = [part.image_url for part in parts if part.image_url]
        return [image if isinstance(image, str) else image.url for image in given]

    return latest_images([(message.role, of(message)) for message in messages])


def _schema(wanted: Format | None) -> Fields | None:
    if wanted is None or wanted.type == "text":
        return None
    return (wanted.json_schema or wanted).definition or {}


def _completion(body: ChatRequest, text: str) -> Fields:
    message, count = {"role": "assistant", "content": text}, len(pieces(text))
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": body.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 0, "completion_tokens": count, "total_tokens": count},
    }


def _completion_chunks(body: ChatRequest, text: str) -> Iterator[Fields]:
    head = _completion(body, text) | {"object": "chat.completion.chunk"}
    usage = head.pop("usage")
    for delta in [{"role": "assistant", "content": ""}, *({"content": p} for p in pieces(text))]:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    if body.stream_options and body.stream_options.include_usage:
        yield head | {"choices": [], "usage": usage}


def _response(body: ResponsesRequest, text: str) -> Fields:
    message = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": text, "annotations": []}],
    }
    return {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "error": None,
        "model": body.model,
        "output": [message],
        "parallel_tool_calls": False,
        "tool_choice": "none",
        "tools": [],
        "usage": {
            "input_tokens": 0,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": len(pieces(text)),
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": len(pieces(text)),
        },
    }


def _response_events(response: Fields) -> Iterable[tuple[str, Fields]]:
    (message,) = response["output"]
    (part,) = message["content"]
    begun: Fields = {"response": response | {"status": "in_progress", "output": [], "usage": None}}
    empty_message = message | {"status": "in_progress", "content": []}
    place = {"item_id": message["id"], "output_index": 0, "content_index": 0}
    yield "response.created", begun
    yield "response.in_progress", begun
    yield "response.output_item.added", {"output_index": 0, "item": empty_message}
    yield "response.content_part.added", place | {"part": part | {"text": ""}}
    for piece in pieces(part["text"]):
        yield "response.output_text.delta", place | {"delta": piece, "logprobs": []}
    yield "response.output_text.done", place | {"text": part["text"], "logprobs": []}
    yield "response.content_part.done", place | {"part": part}
    yield "response.output_item.done", {"output_index": 0, "item": message}
    yield "response.completed", {"response": response}
