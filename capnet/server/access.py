"""Who may use the server, and how much a request may send."""

import asyncio
import base64
import ipaddress
import re
import secrets

from fastapi import HTTPException
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from capnet.server.replies import asset, busy, failure

_PAGES = ("/", "/docs")  # a link on another site may lead to these
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# Swagger UI starts from an inline script.
_DOCS_POLICY = "default-src 'self' 'unsafe-inline' data: blob:; frame-ancestors 'none'"

MAX_BYTES = 100_000_000
MOST_HELD_BYTES = 400_000_000
STALL_SECONDS = 30.0


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Access:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if scope["path"] == "/docs":
                    headers["Content-Security-Policy"] = _DOCS_POLICY
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._refusal(scope) or self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers, path = Headers(scope=scope), scope["path"]
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # A site can point its own name at 127.0.0.1. It cannot know the token.
        if not self._token and not is_loopback(re.sub(r":\d+$", "", host)):
            return failure(path, 403, "without a token, the Host must be localhost or 127.0.0.1")
        is_foreign = origin is not None and origin not in (f"http://{host}", f"https://{host}")
        # A browser sends no Origin for a picture or a script.
        is_embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign or (is_embedded and path not in _PAGES):
            return failure(path, 403, "requests from other web pages are refused")
        if self._token and not secrets.compare_digest(_credential(headers), self._token.encode()):
            message = "this needs the token, as `Authorization: Bearer TOKEN` or as the password"
            challenge = {"WWW-Authenticate": 'Basic realm="capnet: the token is the password"'}
            if "text/html" in headers.get("accept", ""):
                return Response(asset("token.html").body, 401, challenge, "text/html")
            return failure(path, 401, message, challenge)
        return None


def _credential(headers: Headers) -> bytes:
    """A program's bearer token, or the password that a browser asked its user for."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode("latin-1")
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


class BodyLimits:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._held = app, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        too_large = f"the request is over the limit of {MAX_BYTES // 10**6} MB"
        if int(Headers(scope=scope).get("content-length", 0)) > MAX_BYTES:
            await failure(scope["path"], 413, too_large)(scope, receive, send)
            return
        if scope["path"].startswith(("/api/", "/v1/")):
            # Ollama takes JSON under any type, and its manual's `curl -d` calls it a form.
            MutableHeaders(scope=scope)["content-type"] = "application/json"
        size, has_more = 0, True

        async def receive_within_limits() -> Message:
            nonlocal size, has_more
            try:
                async with asyncio.timeout(STALL_SECONDS if has_more else None):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "the upload stalled", {"Connection": "close"}) from None
            part, has_more = len(message.get("body", b"")), message.get("more_body", False)
            size += part
            self._held += part
            if size > MAX_BYTES:  # a chunked body does not give its length
                raise HTTPException(413, too_large)
            if part and self._held > MOST_HELD_BYTES:
                raise busy("too many large uploads are under way")
            return message

        try:
            await self._app(scope, receive_within_limits, send)
        finally:
            self._held -= size
