"""Lines for a terminal, in which hostile text stays text."""

import sys
from collections.abc import Iterable
from unicodedata import category, east_asian_width

from textdwv.text.controls import without_controls


def printable(text: str) -> str:
    r"""Return text as one line that cannot drive a terminal.

    >>> printable("Win\x1b[2J\r\n now")
    'Win�[2J now'
    """
    return without_controls(" ".join(text.split()))


def report(lines: Iterable[str]) -> None:
    """Print lines that may hold names from mail or files to standard error."""
    for line in lines:
        print(printable(line), file=sys.stderr)


def fit(text: str, width: int) -> str:
    """Cut or pad printable text to fill exactly ``width`` cells of a terminal.

    >>> fit("漢字漢字", 6), fit("ab", 4)
    ('漢字… ', 'ab  ')
    """
    if text.isascii():
        return text.ljust(width) if len(text) <= width else text[: width - 1] + "…"
    used, cut = 0, ""
    for position, character in enumerate(text):
        cells = _cells(character)
        if not cut and used + cells > width - 1:
            cut = text[:position] + "…".ljust(width - used)
        used += cells
        if used > width:
            return cut
    return text + " " * (width - used)


def terminal_width() -> int:
    from shutil import get_terminal_size

    return get_terminal_size((120, 0)).columns


def _cells(character: str) -> int:
    if category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if east_asian_width(character) in "WF" else 1
