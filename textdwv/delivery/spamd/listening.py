"""The socket on which ``serve`` listens."""

import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from textdwv.errors import InputError

BACKLOG = 4096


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
