"""Checks on every HTTP request: its host, origin, token and size. And every reply's headers.

The token travels in a header or in the address. A cookie would also reach every other server on
the same host, as cookies ignore ports.
"""

import ipaddress
import os
import re
import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from textdwv.errors import InputError

TOKEN_VARIABLE = "TEXTDWV_TOKEN"
POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = (
    (b"content-security-policy", POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),  # With no-referrer, our own forms would lose Origin.
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
)


def secret_token() -> str:
    """Return the token that the user chose, or else a new one."""
    token = os.environ.get(TOKEN_VARIABLE) or secrets.token_urlsafe(24)
    if not re.fullmatch(r"[A-Za-z0-9._~+/=-]{16,}", token):
        raise InputError(f"${TOKEN_VARIABLE} is no token. Give it 16 or more letters and digits.")
    return token


def json_error(request: HTTPConnection, error: HTTPException) -> Response:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


@dataclass(frozen=True)
class Guard:
    """Wraps an application. Every path needs the token, unless it is in ``public``.

    ``names`` are the hosts that a request may name besides this machine's own addresses, and
    ``refusal`` words the answer to a request that is turned away.
    """

    app: ASGIApp
    token: str
    public: Collection[str] = ()
    names: Collection[str] = ()
    refusal: Callable[[HTTPConnection, HTTPException], Response] = json_error

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *HEADERS]
            await send(message)

        request = HTTPConnection(scope)
        error = self._objection(request)
        answer = self.refusal(request, error) if error else self.app
        await answer(scope, receive, send_with_headers)

    def _objection(self, request: HTTPConnection) -> HTTPException | None:
        host = request.headers.get("host", "")
        if not self._is_ours(host, request.scope["server"][0]):
            return HTTPException(403, "The Host header names another server. Use our own address.")
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return HTTPException(403, "Pages of other sites may not call this server.")
        if request.scope["path"] not in self.public and not self._has_token(request):
            message = "The token is missing or wrong. Use the one printed when the server started."
            return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        return None

    def _is_ours(self, host: str, reached: str) -> bool:
        """Refuse strange names: their owner could point them here, and read our answers."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        return is_loopback(name) or name == reached or name in self.names

    def _has_token(self, request: HTTPConnection) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            given = request.query_params.get("token", "")
        return secrets.compare_digest(given.strip().encode(), self.token.encode())


async def limited_body(request: Request, limit: int) -> bytes:
    """Return the body of a request, and stop reading as soon as it exceeds ``limit`` bytes."""
    too_large = HTTPException(413, f"The request is over {limit:,} bytes. Send less at a time.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "The request ended early. Send it again.") from None
    return bytes(body)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
