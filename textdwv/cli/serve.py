"""``textdwv serve``: answer spamc, Exim and other spamd clients."""

import re
import sys
from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli.terminal import report
from textdwv.errors import InputError, ModelError

LOOPBACK = "127.0.0.1"
SWITCH_SECONDS = 0.0002  # The loop waits this long for a busy thread, after each system call.


def command(
    socket: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Default: textdwv.sock in $XDG_RUNTIME_DIR."),
    ] = None,
    socket_mode: Annotated[
        str, typer.Option(metavar="OCTAL", help="Who may connect; 660 admits your group.")
    ] = "600",
    port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, help="Listen on TCP instead.")
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="For --port.")] = LOOPBACK,
    allow_tell: Annotated[
        bool, typer.Option("--allow-tell", help="Let every client teach, as with spamc -L.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.1, help="To send a request or read a reply.")
    ] = 30,
    model: options.Model = None,
    threshold: options.Threshold = None,
) -> None:
    """Classify mail for clients of SpamAssassin's spamd protocol.

    \b
    Examples:
      textdwv serve --socket /run/textdwv/spamd.sock --allow-tell
      textdwv serve --port 7830
      spamc -x -p 7830 < message.eml
    """
    import signal

    from textdwv.delivery.spamd import listening
    from textdwv.delivery.spamd.server import Server
    from textdwv.delivery.spamd.service import Service
    from textdwv.model.classifier import Classifier
    from textdwv.model.storage.database import READ_ONLY
    from textdwv.model.storage.location import open_store

    if socket and port is not None:
        raise InputError("--socket and --port exclude each other. Give one of them.")
    if host != LOOPBACK and port is None:
        raise InputError("--host is for TCP. Give --port too.")
    if not re.fullmatch("0?[0-7]{3}", socket_mode):
        raise InputError(f"'{socket_mode}' is no file mode. Give --socket-mode as in 660.")
    store = open_store(model)
    if allow_tell and store.database.read_only:
        raise ModelError(READ_ONLY)
    service = Service(Classifier(store), threshold, allow_tell, _log)
    sys.setswitchinterval(SWITCH_SECONDS)
    with ExitStack() as stack:
        if port is None:
            place = socket or listening.default_path()
            listener = stack.enter_context(listening.on_path(place, int(socket_mode, 8)))
        else:
            listener = stack.enter_context(listening.on_port(host, port))
            place = "{}, port {}".format(*listener.getsockname())
            if not place.startswith(("127.", "::1,")):
                _log("The protocol has no authentication or encryption. Guard this port.")
        server = Server(listener, service, timeout)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: server.stop())
        _log(f"Listening on {place}")
        server.run(stop_listening=stack.close)


def _log(line: str) -> None:
    with suppress(OSError):  # A lost log must not end the service.
        report([line])
