"""Files decisions in order, without making the user wait for a large or distant mailbox."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from textdwv.errors import described
from textdwv.review.items import Item
from textdwv.review.source import Source

QUICK_SECONDS = 0.1


class FilingQueue:
    """``rest`` returns once the next page has been sent. The program waits for what is left."""

    def __init__(self, source: Source, rest: Callable[[], None]) -> None:
        self._source, self._rest = source, rest
        self._thread = ThreadPoolExecutor(1)
        self._quick = True  # As the last filing was.

    def file(self, item: Item, label: str, title: str) -> str | None:
        """Return the folder that the item went to. If it goes later, a failure becomes a note."""
        if self._quick:
            return self._thread.submit(self._timed, item, label).result()
        self._thread.submit(self._later, item, label, title)
        return None

    def unfile(self, handle: str) -> None:
        self._thread.submit(self._source.unfile, handle).result()

    def _timed(self, item: Item, label: str) -> str | None:
        began = time.monotonic()
        try:
            return self._source.file(item, label)
        finally:
            self._quick = time.monotonic() - began < QUICK_SECONDS

    def _later(self, item: Item, label: str, title: str) -> None:
        self._rest()
        try:
            self._timed(item, label)
        except Exception as error:
            self._source.notes.append(f"Could not file “{title}”. {described(error)}")
