"""Keep a scorer in step with its store."""

import os
import threading
import time

from textdwv.errors import ModelError
from textdwv.model.fitting.blocks import Block
from textdwv.model.scoring.fit import Fit
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.settings import Settings
from textdwv.model.storage import codec
from textdwv.model.storage.migrations import layout_of
from textdwv.model.storage.store import Mark, Snapshot, Store

CLOCK_TICK_NS = 20_000_000  # A file changed this recently can change again within its timestamp.

FileTimes = list[tuple[int, int, int]]


class Watcher:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._lock = threading.Lock()
        self._times: FileTimes | None = None
        self._mark: Mark | None = None
        self._fit: Fit | None = None
        self._blocks: dict[tuple[str, str], Block] = {}  # By id and label.

    def __reduce__(self) -> tuple[object, ...]:
        return Watcher, (self.store,)

    def invalidate(self) -> None:
        with self._lock:
            self._times = None

    def scorer(self) -> Scorer:
        """Return the current scorer. If nothing has changed, this costs two ``stat`` calls."""
        with self._lock:
            now, times = time.time_ns(), self._file_times()
            # A model whose file is gone goes on as it was.
            if times != self._times and (times or not self._mark or not self.store.database.path):
                snapshot = self.store.state(self._mark.fit if self._mark else None)
                if snapshot.mark != self._mark:
                    self._load(snapshot)
                settled = all(abs(now - changed) > CLOCK_TICK_NS for changed, *_ in times)
                # A write to the journal takes effect some time after its timestamp.
                self._times = times if settled and len(times) < 2 else None
            return self._scorer

    def _file_times(self) -> FileTimes:
        path, times = self.store.database.path, []
        for name in [path, f"{path}-wal"] if path else []:
            try:
                status = os.stat(name)
            except OSError:
                continue
            if status.st_size:
                times.append((status.st_mtime_ns, status.st_size, status.st_ino))
        return times

    def _load(self, snapshot: Snapshot) -> None:
        fit, known = self._fit, self._blocks
        try:
            settings = Settings.stored(snapshot.facts)
            if not self._mark or snapshot.mark.fit != self._mark.fit:
                fit, known = codec.decode(Fit, layout_of(snapshot.facts), snapshot.arrays), {}
        except (ValueError, LookupError, TypeError) as error:
            raise ModelError(
                f"The model {self.store.database.path} is damaged. Refit it with 'textdwv train'."
            ) from error
        blocks = {
            (id, example.label): known.get((id, example.label))
            or Block.of([example], [example.document()], settings.recipe)
            for id, example in snapshot.changed.items()
            if example
        }
        self._scorer = Scorer(settings, fit, list(snapshot.changed), list(blocks.values()))
        self._mark, self._fit, self._blocks = snapshot.mark, fit, blocks
