"""The text that a reader sees of a message's parts."""

import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from types import ModuleType

from textdwv.text.document import Link, Part
from textdwv.text.limits import MAX_TEXT_CHARS
from textdwv.text.links import text_links
from textdwv.text.normalise import UNSEEN, without_unseen

_BLANK_RUN = re.compile(rf"[\s\u2800{UNSEEN}]{{8,}}")
_STRIDE = 32  # Every so many characters are checked for padding, which is cheaper than all.


def read_part(part: Part, tags: int | None = None) -> tuple[str, list[Link]]:
    """Return a part's visible text, capped once its padding is gone, and its links."""
    text = part.content
    if part.is_html:
        text, links = _html().read_html(text, tags)
    if len(text) > MAX_TEXT_CHARS:
        text = without_unseen(text)
    if _BLANK_RUN.search(text[::_STRIDE]):
        text = _BLANK_RUN.sub(_gap, text)
    text = text.strip()[:MAX_TEXT_CHARS]
    return text, links if part.is_html else text_links(text)


@cache
def _html() -> ModuleType:
    return import_module("textdwv.text.html")  # Its library is slow to import.


def _gap(run: re.Match[str]) -> str:
    """Return the shortest text that parts words as the run does."""
    return "\n" if "\n" in run[0] else " " if run[0].split() != [run[0]] else ""


def joined(texts: Iterable[str]) -> str:
    """Return the text of a message, given that of its parts."""
    return "\n\n".join(filter(None, texts))[:MAX_TEXT_CHARS]
