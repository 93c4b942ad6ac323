"""The guards, in front of a small application on a real server."""

import http.client
import json
import socket
import threading

import pytest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from textdwv.errors import InputError
from textdwv.web import guards
from textdwv.web.server import Server

TOKEN = "a-token-of-some-length"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


async def echo(request):
    return PlainTextResponse(await guards.limited_body(request, 10))


@pytest.fixture(scope="module")
def ask():
    routes = [Route(path, echo, methods=["POST"]) for path in ("/open", "/closed")]
    app = Starlette(routes=routes, exception_handlers={HTTPException: guards.json_error})
    listener = socket.create_server(("127.0.0.1", 0))
    server = Server(guards.Guard(app, TOKEN, public={"/open"}, names={"mail.example"}), listener)
    thread = threading.Thread(target=server.run)
    thread.start()

    def ask(path, headers=(), body=b"hello"):
        connection = http.client.HTTPConnection(*listener.getsockname(), timeout=30)
        connection.request("POST", path, body, dict(headers))
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    yield ask
    server.stop()
    thread.join()


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/open", {}, 200),
        ("/closed", {}, 401),
        ("/closed", BEARER, 200),
        (f"/closed?token={TOKEN}", {}, 200),
        ("/closed?token=%C3%A9", {}, 401),
        ("/closed", {"Authorization": "Bearer another"}, 401),
        ("/open", {"Host": "localhost:9000"}, 200),
        ("/open", {"Host": "[::1]:9000"}, 200),
        ("/open", {"Host": "mail.example", "Origin": "https://mail.example"}, 200),
        ("/open", {"Host": "other.example"}, 403),
        ("/open", {"Host": "127.0.0.1.other.example"}, 403),
        ("/open", {"Host": "[broken"}, 403),
        ("/closed", {**BEARER, "Origin": "https://other.example"}, 403),
        ("/closed", {**BEARER, "Origin": "null"}, 403),
        ("/open", {"Host": "localhost:9000", "Origin": "http://localhost:9001"}, 403),
    ],
)
def test_who_may_ask(ask, path, headers, status):
    response = ask(path, headers)
    assert response.status == status
    assert "default-src 'none'" in response.getheader("Content-Security-Policy")
    assert response.body == b"hello" if status == 200 else json.loads(response.body)["error"]


@pytest.mark.parametrize("body", [b"eleven byte", iter([b"in two ", b"chunks"])])
def test_a_large_body_is_refused(ask, body):
    response = ask("/open", body=body)
    assert response.status == 413
    assert "10 bytes" in json.loads(response.body)["error"]


def test_the_token_is_new_unless_chosen(monkeypatch):
    monkeypatch.delenv("TEXTDWV_TOKEN", raising=False)
    assert guards.secret_token() != guards.secret_token()
    monkeypatch.setenv("TEXTDWV_TOKEN", TOKEN)
    assert guards.secret_token() == TOKEN
    monkeypatch.setenv("TEXTDWV_TOKEN", "short")
    with pytest.raises(InputError, match="16 or more"):
        guards.secret_token()
