"""The log of ``serve``, on standard error. A reader that falls behind never holds up mail."""

import json
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Self

MAX_WAITING_LINES = 50_000
MAX_VALUE_CHARS = 200
PAUSE_SECONDS = 0.01  # Between writes, so that a busy server makes few of them.

_PLAIN = re.compile(r"[\w.@<>+$%/:-]+", re.ASCII)


def log_line(**values: object) -> str:
    r"""Return the values that are given as one line, whatever they hold.

    >>> print(log_line(verdict="ham", score=-2.5, user="a\nverdict=spam", id=""))
    verdict=ham score=-2.5 user="a\nverdict=spam"
    """
    texts = ((name, str(value)[:MAX_VALUE_CHARS]) for name, value in values.items())
    return " ".join(
        f"{name}={text if _PLAIN.fullmatch(text) else json.dumps(text)}"
        for name, text in texts
        if text
    )


class Log:
    def __init__(self) -> None:
        self._lines: SimpleQueue[str | None] = SimpleQueue()  # None ends them.
        self._dropped = 0
        self._writer = Thread(target=self._write, daemon=True)

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.put(None)
        self._writer.join(timeout=2)

    def add(self, lines: Iterable[str]) -> None:
        for line in lines:
            if self._lines.qsize() < MAX_WAITING_LINES:
                self._lines.put(line)
            else:
                self._dropped += 1

    def _write(self) -> None:
        while True:
            lines = [self._lines.get(), *(self._lines.get() for _ in range(self._lines.qsize()))]
            if dropped := self._dropped:
                self._dropped -= dropped
                lines.append(f"The log was not read in time, and lost {dropped:,} lines.")
            data = "".join(f"{line}\n" for line in lines if line).encode(errors="backslashreplace")
            # Not through sys.stderr: blocking there would hold a lock that Python needs to exit.
            with suppress(OSError):
                while data:
                    data = data[os.write(2, data) :]
            if None in lines:
                return
            time.sleep(PAUSE_SECONDS)
