"""Uvicorn, with the limits that it lacks: on headers, on connections and on silent clients."""

import asyncio
import socket
import time
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from textdwv.delivery.serving import GRACE_SECONDS, TICK_SECONDS, TIMEOUT_SECONDS, max_connections

MAX_HEAD_BYTES = 64 << 10
SECONDS_TO_FINISH = 10  # For the requests under way when the server is told to stop.

_ERROR = b'{"error": "This is not HTTP, or its headers are over %d KB."}\n' % (MAX_HEAD_BYTES >> 10)
_REFUSAL = (
    b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-type: application/json\r\n"
    b"content-length: %d\r\n\r\n%b" % (len(_ERROR), _ERROR)
)


class _Connection(HttpToolsProtocol):
    _pending = 0  # Bytes that have arrived since a head or a piece of a body was complete.

    def connection_made(self, transport: Any) -> None:
        self._since = time.monotonic()
        super().connection_made(transport)

    def waited(self) -> float:
        """Return for how long the client has been due to send or to read."""
        cycle = self.cycle
        is_ours = cycle and not (cycle.more_body or cycle.response_started)
        return 0 if is_ours and not self.flow.write_paused else time.monotonic() - self._since

    def data_received(self, data: bytes | memoryview) -> None:
        self._pending += len(data)
        super().data_received(data)
        if self._pending > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("")

    def on_headers_complete(self) -> None:
        self._pending, self._since = 0, time.monotonic()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._pending = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._since = time.monotonic()
        super().on_response_complete()

    def send_400_response(self, msg: str) -> None:
        self.transport.write(_REFUSAL)
        self.transport.close()


class Server(uvicorn.Server):
    """``run()`` serves until `stop`, or until SIGINT or SIGTERM, which it then raises."""

    def __init__(
        self,
        app: ASGIApp,
        listener: socket.socket,
        timeout: float = TIMEOUT_SECONDS,
        capacity: int | None = None,
    ) -> None:
        config = uvicorn.Config(
            app,
            ws="none",
            lifespan="off",
            log_level="error",
            access_log=False,  # Addresses hold the token.
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=SECONDS_TO_FINISH,
        )
        super().__init__(config)
        self._listener, self._timeout = listener, timeout
        self._capacity = capacity or max_connections()
        self._connections: set[Any] = self.server_state.connections
        self._opening: set[asyncio.Task[Any]] = set()
        host, port = listener.getsockname()[:2]
        self.address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def stop(self) -> None:
        self.should_exit = True

    async def startup(self, sockets: object = None) -> None:
        await super().startup([])  # By itself, Uvicorn accepts until the process has no files left.
        self._listener.setblocking(False)
        self._listen()

    async def shutdown(self, sockets: object = None) -> None:
        asyncio.get_running_loop().remove_reader(self._listener)
        await super().shutdown([self._listener])

    async def on_tick(self, counter: int) -> bool:
        """Drop late clients. The application has a second in which to send them an error first."""
        for connection in [c for c in self._connections if c.waited() > self._timeout + 1]:
            connection.transport.abort()
        return await super().on_tick(counter)

    def _listen(self) -> None:
        if not self.should_exit:
            asyncio.get_running_loop().add_reader(self._listener, self._accept)

    def _accept(self) -> None:
        """Take the waiting clients. At capacity, drop the one that has kept us waiting longest."""
        loop = asyncio.get_running_loop()
        create = partial(_Connection, self.config, self.server_state, {})
        if self._is_full():
            slowest = max(self._connections, key=_Connection.waited, default=None)
            if slowest and slowest.waited() > GRACE_SECONDS:
                return slowest.transport.abort()
            return self._pause()
        while not self._is_full():
            try:
                client, _ = self._listener.accept()
            except BlockingIOError:
                break
            except OSError:  # Out of files or memory.
                return self._pause()
            self._opening.add(
                task := loop.create_task(loop.connect_accepted_socket(create, client))
            )
            task.add_done_callback(self._opening.discard)
        return None

    def _is_full(self) -> bool:
        return len(self._connections) + len(self._opening) >= self._capacity

    def _pause(self) -> None:
        loop = asyncio.get_running_loop()
        loop.remove_reader(self._listener)
        loop.call_later(TICK_SECONDS, self._listen)
