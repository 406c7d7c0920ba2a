"""JSON replies, and failures in the shape that each API's clients expect."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException as StarletteHTTPException

from capnet.errors import CapnetError
from capnet.outputs.lines import as_json

_ASSETS = Path(__file__).parents[1] / "assets" / "review"
# Not guessed from the system's tables, where Windows may call a script plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_OPENAI_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return as_json(content).encode()  # a file's name need not be valid Unicode


class Failure(BaseModel):
    """capnet's shape, which is also Ollama's."""

    error: str


class OpenAIError(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class OpenAIFailure(BaseModel):
    error: OpenAIError


def documented(shape: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    return {"4XX": {"model": shape, "description": "Refused, with the cause"}}


def busy(cause: str) -> HTTPException:
    return HTTPException(429, f"{cause}; try again shortly", {"Retry-After": "1"})


def failure(path: str, status: int, message: str, headers: Mapping[str, str] | None = None) -> Json:
    if not path.startswith("/v1/"):
        return Json({"error": message}, status, headers)
    kind = "server_error" if status >= 500 else "invalid_request_error"
    error = {"message": message, "type": kind, "param": None, "code": _OPENAI_CODES.get(status)}
    return Json({"error": error}, status, headers)


def asset(name: str) -> Response:
    """A file of the pages."""
    if name not in os.listdir(_ASSETS):
        raise HTTPException(404)
    return Response((_ASSETS / name).read_bytes(), media_type=_TYPES[Path(name).suffix])


def handle_failures(app: FastAPI, shortened: Callable[[str], str]) -> None:
    """`shortened` takes this machine's paths out of a message."""

    async def handle(request: Request, error: Exception) -> Json:
        path = request.scope["path"]
        if isinstance(error, StarletteHTTPException):
            return failure(path, error.status_code, error.detail, error.headers)
        if isinstance(error, RequestValidationError | ValidationError):
            return failure(path, 400, "; ".join(map(_explained, error.errors()[:5])))
        if isinstance(error, CapnetError):
            return failure(path, 400, shortened(str(error)))
        return failure(path, 500, "a fault in capnet; the server's log has the details")

    known = (StarletteHTTPException, RequestValidationError, ValidationError, CapnetError)
    for kind in (*known, Exception):
        app.add_exception_handler(kind, handle)


def _explained(problem: Mapping[str, Any]) -> str:
    """Without the value, which may be a whole photo."""
    if problem["type"] == "json_invalid":
        return f"the body is not valid JSON: {problem['ctx']['error']}"
    place = ".".join(str(part) for part in problem["loc"] if part not in ("body", "query"))
    if problem["type"] == "extra_forbidden":
        return f"`{place}` is not an option"
    return f"`{place or 'body'}`: {problem['msg'].removeprefix('Value error, ')}"
