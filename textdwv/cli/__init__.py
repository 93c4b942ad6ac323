"""The ``textdwv`` command. This file starts and ends the process; `application` has the rest."""

import atexit
import gc
import os
import signal
import sys

from textdwv import __version__
from textdwv.errors import TextdwvError


def main() -> None:
    """Run the command line. Every error that a user can mend ends here, as one line."""
    # Work is spread over processes, so BLAS threads would only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # Collections during imports would cost a tenth of a short run.
    # glibc returns each batch's memory to the system until it has freed a block this large.
    bytes(30 << 20)
    _replace_closed_streams()
    _clean_up_on_signals()
    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except KeyboardInterrupt:
        status = 130
    except TextdwvError as error:
        status = _fail(str(error))
    except OSError as error:
        status = _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    gc.freeze()  # The process is about to end, so a last collection would gain nothing.
    sys.exit(status)


def _clean_up_on_signals() -> None:
    """Treat SIGTERM and SIGHUP as Ctrl-C, so that temporary files go, and then die of the signal.

    Mail servers retry a filter that a signal ended, but bounce on an unknown exit status.
    """
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second one would cut the cleaning short.
            raise KeyboardInterrupt

    @atexit.register  # Registered first, it runs last.
    def die() -> None:
        for number in received:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores SIGHUP.
            signal.signal(number, interrupt)


def _replace_closed_streams() -> None:
    """Make closed input and output fail when used, and drop what is said to a closed error stream.

    Python sets them to None, and ``print(file=None)`` would put a complaint into filtered mail.
    """
    streams = (
        ("stdin", "r", os.O_WRONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_WRONLY),
    )
    for name, mode, access in streams:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def _run(arguments: list[str]) -> int:
    import typer

    from textdwv.cli.application import run, subcommand

    if arguments == ["--version"]:
        print("textdwv", __version__)
        return 0
    try:
        return run(arguments or ["--help"])
    except SystemExit as stop:  # Typer turns a closed pipe into a failure.
        if isinstance(stop.__context__, BrokenPipeError):
            raise stop.__context__ from None
        raise
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        hint = " ".join(["textdwv", *subcommand(arguments), "--help"])
        return _fail(f"{error.format_message()} See '{hint}'.", status=2)


def _fail(message: str, status: int = 1) -> int:
    from textdwv.cli.terminal import report

    report([f"textdwv: {message}"])
    return status
