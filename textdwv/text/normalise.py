"""Text as the model should see it."""

import unicodedata


def fold(text: str) -> str:
    """Return ``text`` in lower case and compatibility form."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).lower()
