"""Messages and progress for a terminal, with control characters made harmless."""

import io
import sys
import time
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from textdwv.text.controls import without_controls

PROGRESS_DELAY = 0.5  # Seconds. Shorter work ends before Rich would have loaded.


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


def standard_output() -> IO[bytes]:
    """Return where documents are written as they are, or on a terminal as harmless text."""
    return io.BufferedWriter(_Screen()) if sys.stdout.isatty() else sys.stdout.buffer


class _Screen(io.RawIOBase):
    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        text = without_controls(bytes(data).decode(errors="replace").replace("\r\n", "\n"))
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
        return len(data)


def fit(text: str, width: int) -> str:
    """Cut or pad printable text to fill exactly ``width`` cells of a terminal.

    >>> fit("漢字漢字", 6), fit("ab", 4)
    ('漢字… ', 'ab  ')
    """
    if text.isascii():
        return text.ljust(width) if len(text) <= width else text[: width - 1] + "…"
    from wcwidth import wcswidth

    if (used := wcswidth(text)) <= width:
        return text + " " * (width - used)
    end = bisect(range(len(text)), width - 1, key=lambda n: wcswidth(text, n + 1))
    return text[:end] + "…".ljust(width - wcswidth(text, end))


def terminal_width() -> int:
    from shutil import get_terminal_size

    return get_terminal_size((120, 0)).columns


@contextmanager
def progress(wanted: bool = True) -> Iterator[Callable[[str, int], None]]:
    """Yield a function that takes the current stage and how many more documents are done."""
    start, done, display, drawn = time.monotonic(), 0, None, 0.0

    def advance(stage: str, count: int) -> None:
        nonlocal done, display, drawn
        done += count
        # A call without documents announces a stage that cannot report until it ends.
        is_early = count and time.monotonic() < start + PROGRESS_DELAY
        if is_early or not (wanted and sys.stderr.isatty()):
            return
        if display is None:
            from rich.console import Console
            from rich.live import Live

            display = Live(
                console=Console(stderr=True, highlight=False), auto_refresh=False, transient=True,
                redirect_stdout=False, redirect_stderr=False,
            )  # fmt: skip
            display.start()
        figures = f" {done:,} documents, {time.monotonic() - start:.0f} s" if count else ""
        display.update(f"{stage}…{figures}")
        if not count or time.monotonic() > drawn + 0.1:  # Drawing is slower than listing a message.
            display.refresh()
            drawn = time.monotonic()

    try:
        yield advance
    finally:
        if display:
            display.stop()


def counting(
    batches: Iterable[tuple[Any, Counter[Any]]], total: Counter[Any], stage: str, wanted: bool
) -> Generator[Any, None, None]:
    """Yield each batch's results, add its counts of documents to ``total``, and show progress."""
    with progress(wanted) as advance:
        for results, counts in batches:
            yield results
            total.update(counts)
            advance(stage, counts.total())
