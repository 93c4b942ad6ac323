"""``textdwv serve``: answer spamc, Exim and other spamd clients, or programs that speak HTTP."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from textdwv.cli import model_options as options
from textdwv.delivery import serving
from textdwv.delivery.serving import LOOPBACK
from textdwv.errors import InputError, ModelError, needs_extra

if TYPE_CHECKING:
    from socket import socket

    from textdwv.delivery.service import Log, Service
    from textdwv.delivery.spamd import Commands

SWITCH_SECONDS = 0.0002  # The loop waits this long for a busy thread, after each system call.


class _Listening(NamedTuple):
    lines: list[str]  # For the log.
    run: Callable[[], None]
    stop: Callable[[], None]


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
    http: Annotated[
        int | None, typer.Option(metavar="PORT", min=0, max=65535, help="Serve the JSON API.")
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="For --port and --http.")] = LOOPBACK,
    allow_tell: Annotated[
        bool, typer.Option("--allow-tell", help="Let every spamd client teach, as with spamc -L.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.1, help="To send a request or read a reply.")
    ] = serving.TIMEOUT_SECONDS,
    model: options.Model = None,
    models: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Keep each user's lessons here, standing on --model."),
    ] = None,
    threshold: options.Threshold = None,
    jobs: Annotated[int, typer.Option(metavar="N", min=1, help="Processes for spamd.")] = 1,
) -> None:
    """Classify for clients of SpamAssassin's spamd protocol, or over HTTP.

    \b
    Examples:
      textdwv serve --socket /run/textdwv/spamd.sock --allow-tell --models /var/lib/textdwv/users
      textdwv serve --port 7830
      spamc -x -p 7830 < message.eml
      textdwv serve --http 8025
      curl localhost:8025/classify --json '{"texts": ["Where is my card?"]}'
    """
    from textdwv.delivery.service import Log, Service
    from textdwv.delivery.spamd import Commands
    from textdwv.model import refit
    from textdwv.model.classifier import Classifier
    from textdwv.model.storage.database import READ_ONLY
    from textdwv.parallel import forked

    if socket and port is not None:
        raise InputError("--socket and --port exclude each other. Give one of them.")
    if host != LOOPBACK and port is None and http is None:
        raise InputError("--host is for TCP. Give --port or --http too.")
    if not re.fullmatch("0?[0-7]{3}", socket_mode):
        raise InputError(f"'{socket_mode}' is no file mode. Give --socket-mode as in 660.")
    site = Classifier.load(model, auto_refit=False)  # A fit on a thread would slow every reply.
    service = Service(site, models, threshold, log := Log(), lambda it: refit.detach(it.store))
    if allow_tell and not service.can_learn:
        raise ModelError(READ_ONLY)
    has_spamd = http is None or bool(socket) or port is not None
    limits = timeout, serving.max_connections(has_spamd + (http is not None))
    with ExitStack() as stack:
        servers = []
        if has_spamd:
            own = stack.enter_context(ExitStack())
            place = socket if port is None else (host, port)
            listener, lines = _listen(own, place, int(socket_mode, 8))
            spamd = partial(_spamd, listener, Commands(service, allow_tell), limits)
            # Each process takes connections from the one socket, and follows the model's file.
            others = [
                stack.enter_context(forked(lambda: _run([spamd(listener.close)], service, log)))
                for _ in range(jobs - 1)
            ]
            servers.append(spamd(own.close)._replace(lines=lines))
            servers += [_Listening([], lambda: None, stop) for stop in others]
        if http is not None:
            servers.append(_http(stack, service, host, http, limits))
        _run(servers, service, log)


def _listen(
    stack: ExitStack, place: str | tuple[str, int] | None, mode: int
) -> tuple["socket", list[str]]:
    """Return spamd's socket, and the lines for the log."""
    if isinstance(place, tuple):
        listener = stack.enter_context(serving.on_port(*place))
        name = "{}, port {}".format(*listener.getsockname())
    else:
        name = place or serving.default_path()
        listener = stack.enter_context(serving.on_path(name, mode))
    lines = [f"Listening on {name}"]
    if isinstance(place, tuple) and not name.startswith(("127.", "::1,")):
        lines.append("The spamd protocol has no authentication or encryption. Guard this port.")
    return listener, lines


def _spamd(
    listener: "socket",
    commands: "Commands",
    limits: tuple[float, int],
    stop_listening: Callable[[], None],
) -> _Listening:
    from textdwv.delivery.spamd_server import Server

    server = Server(listener, commands, *limits)
    return _Listening([], partial(server.run, stop_listening), server.stop)


def _http(
    stack: ExitStack, service: "Service", host: str, port: int, limits: tuple[float, int]
) -> _Listening:
    with needs_extra("web", "--http"):
        from textdwv.web import api, guards
        from textdwv.web.server import Server

    token = guards.secret_token()
    listener = stack.enter_context(serving.on_port(host, port))
    app = guards.Guard(api.application(service, limits[0]), token, api.PUBLIC, {host.lower()})
    server = Server(app, listener, *limits)
    lines = [f"Listening on {server.address}"]
    if not os.environ.get(guards.TOKEN_VARIABLE):  # One that lasts must stay out of the log.
        lines.append(f"Token: {token}")
    if not guards.is_loopback(listener.getsockname()[0]):
        lines.append("HTTP is not encrypted, and /classify needs no token. Guard this port.")
    return _Listening(lines, server.run, server.stop)


def _run(servers: list[_Listening], service: "Service", log: "Log") -> None:
    """Serve until SIGTERM or SIGINT: the first server on this thread, and any other beside it."""
    import signal
    from concurrent.futures import ThreadPoolExecutor

    def stop(*_: object) -> None:
        for server in servers:
            server.stop()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    sys.setswitchinterval(SWITCH_SECONDS)
    for server in servers:
        for line in server.lines:
            service.say(line)
    with log, ThreadPoolExecutor() as threads:
        others = [threads.submit(server.run) for server in servers[1:]]
        try:
            servers[0].run()
        finally:
            stop()
        for other in others:
            other.result()
