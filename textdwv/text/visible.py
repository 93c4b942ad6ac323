"""The text that a reader sees of a message's parts."""

import re
from collections.abc import Iterable

from textdwv.text.document import Link, Part
from textdwv.text.limits import MAX_TEXT_CHARS
from textdwv.text.links import text_links

_BLANK = r"[\s\0\xad\u034f\u200b-\u200f\u2060-\u2064\u2800\u3164\ufeff]"
_BLANK_RUN = re.compile(rf"{_BLANK}{{8,}}")
_STRIDE = 32  # Every so many characters are checked for padding, which is cheaper than all.


def read_part(part: Part) -> tuple[str, list[Link]]:
    """Return a part's visible text, capped once its padding is gone, and its links."""
    text = part.content
    if part.is_html:
        from textdwv.text.html import read_html  # Its library is slow to import.

        text, links = read_html(text)
    if _BLANK_RUN.search(text[::_STRIDE]):
        text = _BLANK_RUN.sub(_gap, text)
    text = text.strip()[:MAX_TEXT_CHARS]
    return text, links if part.is_html else text_links(text)


def _gap(run: re.Match[str]) -> str:
    """Return the shortest text that parts words as the run does."""
    return "\n" if "\n" in run[0] else " " if run[0].split() != [run[0]] else ""


def joined(texts: Iterable[str]) -> str:
    """Return the text of a message, given that of its parts."""
    return "\n\n".join(filter(None, texts))[:MAX_TEXT_CHARS]
