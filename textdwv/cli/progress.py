"""Progress of long work, on standard error when that is a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

PATIENCE = 0.5  # Seconds. Shorter work ends before Rich would have loaded.


@contextmanager
def progress(wanted: bool = True) -> Iterator[Callable[[str, int], None]]:
    """Yield a function that takes the current stage and how many more documents are done."""
    start, done, display = time.monotonic(), 0, None

    def advance(stage: str, count: int) -> None:
        nonlocal done, display
        done += count
        # A call without documents announces a stage that cannot report until it ends.
        if not (wanted and sys.stderr.isatty()) or (count and time.monotonic() < start + PATIENCE):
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
        display.update(f"{stage}…{figures}", refresh=True)

    try:
        yield advance
    finally:
        if display:
            display.stop()
