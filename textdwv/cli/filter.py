"""``textdwv filter``: stamp one message on its way to the mailbox."""

import os
import sys
from typing import IO, TYPE_CHECKING

import typer

from textdwv.cli import model_options as options
from textdwv.errors import described
from textdwv.sources.raw import EDGE_BYTES, MAX_MESSAGE_BYTES, TOO_LARGE, Raw, join_edges

if TYPE_CHECKING:
    from textdwv.delivery.stamp import Stamp


def command(model: options.Model = None, threshold: options.Threshold = None) -> None:
    """Copy a message from standard input to output, with the verdict in its headers.

    On a fault, such as a missing model, the message is copied unchanged and the status is 75.

    \b
    Examples:
      textdwv filter < message.eml
      textdwv filter --model starter --threshold 0.9 < message.eml
    """
    start, rest, fault = b"", None, None
    try:
        raw = Raw(start := sys.stdin.buffer.read(MAX_MESSAGE_BYTES + 1))
        if len(start) > MAX_MESSAGE_BYTES:
            rest, end = _spooled(start[-EDGE_BYTES:])
            raw = Raw(join_edges(start[:EDGE_BYTES], end), error=TOO_LARGE)
        start = _stamp(raw, model, threshold).onto(start)
    except Exception as error:
        fault = described(error)
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.write(start)
            while rest and (chunk := rest.read(EDGE_BYTES)):
                output.write(chunk)
    except OSError as error:  # A closed pipe too, which is a quiet end for other commands.
        fault = f"Cannot copy the message: {error.strerror}."
    if fault:
        from textdwv.cli.terminal import report

        report([f"textdwv: {fault}"])
        raise typer.Exit(os.EX_TEMPFAIL)


def _spooled(end: bytes) -> tuple[IO[bytes], bytes]:
    """Copy the rest of the input to a file. Return that, and the input's last bytes."""
    from tempfile import TemporaryFile

    file = TemporaryFile()  # noqa: SIM115
    while chunk := sys.stdin.buffer.read(EDGE_BYTES):
        file.write(chunk)
        end = (end + chunk)[-EDGE_BYTES:]
    file.seek(0)
    return file, end


def _stamp(raw: Raw, model: str | None, threshold: float | None) -> "Stamp":
    from textdwv.delivery.stamp import Stamp
    from textdwv.model.classifier import Classifier
    from textdwv.text.parse import parse

    return Stamp.of(Classifier.load(model).classify_one(parse(raw), threshold=threshold), threshold)
