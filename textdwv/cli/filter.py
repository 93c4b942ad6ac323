"""``textdwv filter``: stamp one message on its way to the mailbox."""

import os
import sys
from functools import partial
from itertools import chain

import typer

from textdwv.cli import model_options as options
from textdwv.errors import described
from textdwv.sources.raw import MAX_MESSAGE_BYTES

CHUNK_BYTES = 1 << 20


def command(model: options.Model = None, threshold: options.Threshold = None) -> None:
    """Copy a message from standard input to output, with the verdict in its headers.

    On a fault, such as a missing model, the message is copied unchanged and the status is 75.

    \b
    Examples:
      textdwv filter < message.eml
      textdwv filter --model starter --threshold 0.9 < message.eml
    """
    chunks = iter(partial(sys.stdin.buffer.read, CHUNK_BYTES), b"")
    start: list[bytes] = []  # The whole message, unless it is too large to be judged.
    fault = None
    try:
        for chunk in chunks:
            start.append(chunk)
            if len(start) * CHUNK_BYTES > MAX_MESSAGE_BYTES:
                break
        start = [_stamped(b"".join(start), model, threshold)]
    except Exception as error:
        fault = described(error)
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.writelines(chain(start, chunks))
    except OSError as error:  # A closed pipe too, which is a quiet end for other commands.
        fault = f"Cannot copy the message: {error.strerror}."
    if fault:
        from textdwv.cli.terminal import report

        report([f"textdwv: {fault}"])
        raise typer.Exit(os.EX_TEMPFAIL)


def _stamped(message: bytes, model: str | None, threshold: float | None) -> bytes:
    from textdwv.delivery.stamp import Stamp
    from textdwv.model.classifier import Classifier

    result = Classifier.load(model).classify_one(message, threshold=threshold)
    return Stamp.of(result, threshold).onto(message)
