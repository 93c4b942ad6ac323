"""The spamd server: one loop reads all connections, and judges what waits as a batch."""

import selectors
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from selectors import EVENT_READ, EVENT_WRITE

from textdwv.delivery.serving import (
    BATCH,
    BULKY_BYTES,
    GRACE_SECONDS,
    MAX_BUFFERED_BYTES,
    SMALL_BYTES,
    TICK_SECONDS,
    Batcher,
)
from textdwv.delivery.spamd import (
    PONG,
    Commands,
    Head,
    Refusal,
    Request,
    Status,
    read_head,
    read_request,
)

GATHER_SECONDS = 5e-5  # For one more request, since a batch costs as much as five of them.
CLOSING_SECONDS = 5  # After SIGTERM, for clients that are still sending or reading.

_BUSY = Refusal(Status.EX_TEMPFAIL, "The server is busy").reply
_LATE = Refusal(Status.EX_TEMPFAIL, "The request took too long").reply


class Phase(Enum):
    READING = auto()
    WAITING = auto()  # For our reply, so no time limit applies.
    WRITING = auto()
    DRAINING = auto()  # Closing on unread data would reset the connection and lose the reply.


@dataclass(eq=False, slots=True)
class Client:
    socket: socket.socket
    since: float  # When its turn to send or to read began.
    phase: Phase = Phase.READING
    events: int = 0
    held: int = 0  # Bytes of request or reply.
    received: bytearray = field(default_factory=bytearray)
    head: Head | None = None
    unsent: bytes | memoryview = b""
    may_send_more: bool = True


class Server:
    def __init__(
        self, listener: socket.socket, commands: Commands, timeout: float, capacity: int
    ) -> None:
        self._listener, self._commands, self._timeout = listener, commands, timeout
        self._capacity = capacity
        self._selector = selectors.DefaultSelector()
        self._clients: dict[Client, None] = {}  # Oldest first.
        self._held = 0
        self._batcher = Batcher(commands.classify, commands.refuse, self._on_loop)
        self._calls: deque[Callable[[], None]] = deque()  # From other threads.
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._accepting, self._next_tick = False, 0.0
        self._stopped_at: float | None = None

    def stop(self) -> None:
        """Have `run` return once the open requests are answered. A signal handler may call this."""
        self._stopped_at = self._stopped_at or time.monotonic()

    def run(self, stop_listening: Callable[[], None]) -> None:
        self._listener.setblocking(False)
        self._wake_writer.setblocking(False)
        self._selector.register(self._wake_reader, EVENT_READ)
        with self._selector, self._wake_reader, self._wake_writer:
            while not self._stopped_at:
                self._turn()
            self._accept()  # Those who have connected already count as open.
            self._listen(False)
            stop_listening()
            while self._clients:
                self._turn()

    def _turn(self) -> None:
        if (now := time.monotonic()) >= self._next_tick:
            self._next_tick = now + TICK_SECONDS
            self._expire(now)
            self._listen(not self._stopped_at)
        waiting, before = self._batcher.waiting, len(self._batcher.waiting)
        for key, _ in self._selector.select(0 if waiting else TICK_SECONDS):
            if key.fileobj is self._listener:
                self._accept()
            elif key.fileobj is self._wake_reader:
                self._wake_reader.recv(4096)
            elif key.data in self._clients:
                (self._write if key.data.phase is Phase.WRITING else self._read)(key.data)
        while self._calls:
            self._calls.popleft()()
        if before < len(waiting) < BATCH:
            time.sleep(GATHER_SECONDS)
        else:
            self._batcher.answer_waiting()

    def _listen(self, wanted: bool) -> None:
        if wanted and not self._accepting:
            self._selector.register(self._listener, EVENT_READ)
        elif self._accepting and not wanted:
            self._selector.unregister(self._listener)
        self._accepting = wanted

    def _accept(self) -> None:
        """At capacity, a new client replaces the oldest one that is still sending or reading."""
        for _ in range(self._capacity):
            now, dropped = time.monotonic(), None
            if len(self._clients) >= self._capacity:
                dropped = self._oldest(
                    lambda client: client.since < time.monotonic() - GRACE_SECONDS
                )
                if not dropped:
                    return self._listen(False)
            try:
                connection, _ = self._listener.accept()
            except BlockingIOError:
                return None
            except OSError:  # Out of files or memory; try again at the next tick.
                return self._listen(False)
            if dropped:
                self._drop(dropped, _BUSY)
            connection.setblocking(False)
            client = Client(connection, now)
            self._clients[client] = None
            self._read(client)
        return None

    def _read(self, client: Client) -> None:
        try:
            data = client.socket.recv(BULKY_BYTES)
        except BlockingIOError:
            return self._await(client, EVENT_READ)
        except OSError:
            return self._close(client)
        if client.phase is Phase.DRAINING:
            return None if data else self._close(client)
        client.received += data
        try:
            client.head = client.head or read_head(client.received)
            request = read_request(client.head, client.received, ended=not data)
        except Refusal as refusal:
            return self._reply(client, refusal.reply)
        self._hold(client, len(client.received))
        if client not in self._clients:
            return None
        return self._dispatch(client, request) if request else self._await(client, EVENT_READ)

    def _dispatch(self, client: Client, request: Request) -> None:
        if request.head.command == "PING":
            return self._reply(client, PONG)
        client.phase, client.may_send_more, client.received = Phase.WAITING, False, bytearray()
        self._await(client, 0)
        done = partial(self._reply, client)
        if request.head.command == "TELL":
            return self._batcher.aside(partial(self._commands.tell, request), done, lesson=True)
        quick = _is_small(request) and self._commands.service.is_ready(request.user)
        return self._batcher.classify(request, done, quick)

    def _on_loop(self, call: Callable[[], None]) -> None:
        self._calls.append(call)
        with suppress(OSError):  # The loop is awake already, or has ended.
            self._wake_writer.send(b".")

    def _reply(self, client: Client, reply: bytes) -> None:
        client.phase, client.since = Phase.WRITING, time.monotonic()
        client.unsent, client.received = memoryview(reply), bytearray()
        self._hold(client, len(reply))
        if client in self._clients:
            self._write(client)

    def _write(self, client: Client) -> None:
        try:
            with suppress(BlockingIOError):
                client.unsent = client.unsent[client.socket.send(client.unsent) :]
            if client.unsent:
                return self._await(client, EVENT_WRITE)
            if client.may_send_more:
                client.phase = Phase.DRAINING
                client.socket.shutdown(socket.SHUT_WR)
                return self._await(client, EVENT_READ)
        except OSError:
            pass
        return self._close(client)

    def _hold(self, client: Client, size: int) -> None:
        """Count a client's bytes. Past the cap, the oldest large transfers are dropped."""
        self._held += size - client.held
        client.held = size
        while self._held > MAX_BUFFERED_BYTES and (
            dropped := self._oldest(lambda other: other.held > BULKY_BYTES)
        ):
            self._drop(dropped, _BUSY)

    def _oldest(self, test: Callable[[Client], bool]) -> Client | None:
        return next((c for c in self._clients if c.phase is not Phase.WAITING and test(c)), None)

    def _expire(self, now: float) -> None:
        for client in [c for c in self._clients if c.phase is not Phase.WAITING]:
            late = now > client.since + self._timeout
            if self._stopped_at:
                late |= now > max(client.since, self._stopped_at) + CLOSING_SECONDS
            if late:
                self._drop(client, _LATE)

    def _await(self, client: Client, events: int) -> None:
        if events != client.events:
            if client.events:
                self._selector.unregister(client.socket)
            if events:
                self._selector.register(client.socket, events, client)
            client.events = events

    def _drop(self, client: Client, reply: bytes) -> None:
        if client.phase is Phase.READING:
            with suppress(OSError):
                client.socket.send(reply)
        self._close(client)

    def _close(self, client: Client) -> None:
        self._await(client, 0)
        client.socket.close()
        self._held -= client.held
        del self._clients[client]


def _is_small(request: Request) -> bool:
    try:
        request.message(SMALL_BYTES)
    except Refusal:
        return False
    return True
