"""Errors that a user can mend. Each message is one line that names the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class TextdwvError(Exception):
    """The base of every error that textdwv raises on purpose."""


class InputError(TextdwvError, ValueError):
    """A path, file, label or option cannot be used."""


class ModelError(TextdwvError):
    """The model file is missing, damaged or cannot be written."""


def described(error: Exception) -> str:
    """Return any failure as one line for a log."""
    return str(error) if isinstance(error, TextdwvError) else f"Failed with {error!r}."


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into the line that says what to install."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the '{extra}' extra. Install it: pip install 'textdwv[{extra}]'"
        ) from error
