"""Start servers on Unix sockets, and put load on them."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from timing import Command, Usage, call

CLIENTS = 8
PATIENCE = 300  # Seconds. Rspamd compiles its list of public suffixes before it answers.


@contextmanager
def server(command: Command, address: Path, **options: Any) -> Iterator[None]:
    """Run a server, from when it listens until the block ends."""
    words, deadline = list(map(str, command)), time.monotonic() + PATIENCE
    with (
        TemporaryFile() as log,
        subprocess.Popen(words, stdout=log, stderr=log, **options) as child,
    ):
        try:
            while not _listens(address):
                if child.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise SystemExit(f"{words[0]} did not start: {log.read().decode()}")
                time.sleep(0.05)
            yield
        finally:
            child.terminate()


def _listens(address: Path) -> bool:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as client:
        client.connect(str(address))
        return True
    return False


def exchange(address: Path, request: bytes) -> bytes:
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(address))
        client.settimeout(PATIENCE)
        client.sendall(request)
        return client.makefile("rb").read()


def load(ask: Callable[[bytes], bytes], messages: Sequence[bytes]) -> tuple[Usage, list[bytes]]:
    """Send the messages from several clients at once. Return the time and the replies."""
    replies: list[bytes] = []
    with ThreadPoolExecutor(CLIENTS) as clients:
        return Usage(call(lambda: replies.extend(clients.map(ask, messages))).wall), replies
