"""What the spamd and HTTP servers share: sockets, limits, and the batching of requests."""

import os
import resource
import socket
import stat
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Generic, TypeVar

from textdwv.errors import InputError

LOOPBACK = "127.0.0.1"
BACKLOG = 4096
TIMEOUT_SECONDS = 30
MAX_CONNECTIONS = 900
SPARE_FILES = 64  # Of the process's limit, for the model and for refits.
GRACE_SECONDS = 0.5  # A connection this young is never dropped for a newer one.
TICK_SECONDS = 0.1
SMALL_BYTES = 64 << 10  # A larger message can take long enough to keep others waiting.
MAX_BUFFERED_BYTES = 256 << 20  # Of all requests and replies.
BULKY_BYTES = 256 << 10  # Only larger transfers are dropped when memory is short.
BATCH = 32  # Larger batches are hardly cheaper per message, and keep the first one waiting.

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class Batcher(Generic[Request, Reply]):
    """Answers quick requests in batches on a server's loop, and slow ones on threads.

    ``answer`` replies to several requests at once, and ``refuse`` turns an error into a reply.
    ``on_loop`` lets another thread hand a call to the loop, where every ``done`` is called.
    """

    def __init__(
        self,
        answer: Callable[[Sequence[Request]], list[Reply]],
        refuse: Callable[[Exception], Reply],
        on_loop: Callable[[Callable[[], None]], object],
    ) -> None:
        self._answer, self._refuse, self._on_loop = answer, refuse, on_loop
        self.waiting: list[tuple[Request, Callable[[Reply], None]]] = []
        self._slow, self._lessons = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def classify(self, request: Request, done: Callable[[Reply], None], quick: bool) -> None:
        if quick:
            self.waiting.append((request, done))
        else:
            self.aside(lambda: self._answer([request])[0], done)

    def answer_waiting(self) -> None:
        """Answer the next batch. The loop calls this once it has read what it can."""
        if batch := self.waiting[:BATCH]:
            del self.waiting[:BATCH]
            requests, callbacks = zip(*batch, strict=True)
            for done, reply in zip(callbacks, self._replies(requests), strict=True):
                done(reply)

    def aside(
        self, work: Callable[[], Reply], done: Callable[[Reply], None], lesson: bool = False
    ) -> None:
        """Work on a thread. Lessons have their own, in order, as they may wait for a writer."""

        def run() -> None:
            try:
                reply = work()
            except Exception as error:
                reply = self._refuse(error)
            self._on_loop(lambda: done(reply))

        (self._lessons if lesson else self._slow).submit(run)

    def _replies(self, requests: Sequence[Request]) -> list[Reply]:
        """If a batch fails, only the culprit gets an error."""
        try:
            return self._answer(requests)
        except Exception as error:
            if len(requests) == 1:
                return [self._refuse(error)]
        return [reply for request in requests for reply in self._replies([request])]


def max_connections(servers: int = 1) -> int:
    """Return each server's share of the files that the process may open."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return min(MAX_CONNECTIONS, max((files - SPARE_FILES) // servers, 1))


def default_path() -> str:
    """Return a path in a directory that only this user can enter."""
    from platformdirs import user_data_dir

    directory = os.environ.get("XDG_RUNTIME_DIR") or user_data_dir("textdwv")
    os.makedirs(directory, mode=0o700, exist_ok=True)
    return os.path.join(directory, "textdwv.sock")


def on_port(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another port."
        ) from error
    # Connections inherit this. Without it, a reply sent in two writes waits 40 ms for the second.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def on_path(path: str, mode: int) -> Iterator[socket.socket]:
    """Listen on a Unix socket, and remove it afterwards unless another has taken its place."""
    with socket.socket(socket.AF_UNIX) as listener:
        umask = os.umask(0o777 & ~mode)  # A chmod would come after the first moment to connect.
        try:
            _remove_if_stale(path)
            listener.bind(path)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {path}: {error.strerror or error}. Choose another --socket."
            ) from error
        finally:
            os.umask(umask)
        listener.listen(BACKLOG)
        ours = os.lstat(path)
        try:
            yield listener
        finally:
            with suppress(OSError):
                if os.path.samestat(ours, os.lstat(path)):
                    os.remove(path)


def _remove_if_stale(path: str) -> None:
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise InputError(f"{path} exists and is no socket. Choose another --socket.")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            os.remove(path)
            return
    raise InputError(f"A server is listening on {path}. Stop it, or choose another --socket.")
