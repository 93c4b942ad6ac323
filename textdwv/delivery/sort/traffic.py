"""Count the messages that enter Maildir folders, also those that leave before anyone lists them."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any


class Traffic:
    """It needs Linux's inotify. Without that, every count stays at zero."""

    def __init__(self, key_of: Callable[[str], str]) -> None:
        self._key_of = key_of
        self._events: Any = None
        self._watches: dict[int, str] = {}  # The folder of each watched directory.
        self._keys: dict[str, set[str]] = {}  # By folder. A change of flags is no arrival.
        self._counts: Counter[str] = Counter()

    def count(self, directories: Sequence[str]) -> int:
        """Return the arrivals in one folder's directories since the first call for them."""
        if sys.platform != "linux" or not directories:
            return 0
        from inotify_simple import INotify, flags

        folder = os.path.dirname(directories[0])
        with suppress(OSError):  # The user's watches are used up.
            self._events = self._events or INotify()
            if folder not in self._keys:
                self._keys[folder] = set()
                for directory in directories:
                    watch = self._events.add_watch(directory, flags.CREATE | flags.MOVED_TO)
                    self._watches[watch] = folder
                    self._keys[folder].update(map(self._key_of, os.listdir(directory)))
            for event in self._events.read(timeout=0):
                place, key = self._watches.get(event.wd), self._key_of(event.name)
                if place and key and key not in self._keys[place]:
                    self._keys[place].add(key)
                    self._counts[place] += 1
        return self._counts[folder]

    def close(self) -> None:
        if self._events:
            self._events.close()
