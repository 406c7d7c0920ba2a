"""Limits on what requests send: in one body, in all that are held at once, and in time."""

import asyncio

from fastapi import HTTPException
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from capnet.server.replies import busy, failure

MAX_BYTES = 100_000_000
MOST_HELD_BYTES = 400_000_000
STALL_SECONDS = 30.0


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
