"""Errors that a user can mend. Each message is one line that names the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class TextdwvError(Exception):
    """The base of every error that textdwv raises on purpose."""


class InputError(TextdwvError, ValueError):
    """A path, file, label or option cannot be used."""


class UnreadableError(InputError):
    """A file is damaged or past a limit, so that no option would help."""


class ModelError(TextdwvError):
    """The model file is missing, damaged or cannot be written."""


def described(error: Exception) -> str:
    """Return any failure as one line for a log."""
    return str(error) if isinstance(error, TextdwvError) else f"Failed with {error!r}."


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Put a file's name before any error about its contents."""
    try:
        yield
    except InputError as error:
        error.args = (f"{path}: {error}",)
        raise


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into the line that says what to install."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the '{extra}' extra. Install it: pip install 'textdwv[{extra}]'"
        ) from error
