"""Who may use the server: programs on this machine or with the token, and no other web page."""

import base64
import ipaddress
import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from capnet.server.replies import asset, failure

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
