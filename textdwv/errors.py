"""Errors that a user can mend. Each message is one line that names the cause and the remedy."""


class TextdwvError(Exception):
    """The base of every error that textdwv raises on purpose."""


class InputError(TextdwvError, ValueError):
    """A path, file, label or option cannot be used."""


class ModelError(TextdwvError):
    """The model file is missing, damaged or cannot be written."""
