"""Keep a scorer in step with its store."""

import os
import threading
import time

from textdwv.errors import ModelError
from textdwv.model.fitting.blocks import Block
from textdwv.model.fitting.fit import Fit
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.settings import Settings
from textdwv.model.storage import codec
from textdwv.model.storage.store import Mark, State, Store

CLOCK_TICK_NS = 20_000_000  # A file changed this recently can change again within its timestamp.

Stamp = list[tuple[int, int, int]]


class Follower:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._lock = threading.Lock()
        self._stamp: Stamp | None = None
        self._mark: Mark | None = None
        self._fit: Fit | None = None
        self._blocks: dict[tuple[str, str], Block] = {}  # By id and label.

    def __reduce__(self) -> tuple[object, ...]:
        return Follower, (self.store,)

    def invalidate(self) -> None:
        with self._lock:
            self._stamp = None

    def scorer(self) -> Scorer:
        """Return the current scorer. If nothing has changed, this costs two ``stat`` calls."""
        with self._lock:
            now, stamp = time.time_ns(), self._current_stamp()
            # A model whose file is gone goes on as it was.
            if stamp != self._stamp and (stamp or not self._mark or not self.store.database.path):
                state = self.store.state(self._mark.fit if self._mark else None)
                if state.mark != self._mark:
                    self._load(state)
                settled = all(abs(now - changed) > CLOCK_TICK_NS for changed, *_ in stamp)
                # A write to the journal takes effect some time after its timestamp.
                self._stamp = stamp if settled and len(stamp) < 2 else None
            return self._scorer

    def _current_stamp(self) -> Stamp:
        path, stamp = self.store.database.path, []
        for name in [path, f"{path}-wal"] if path else []:
            try:
                status = os.stat(name)
            except OSError:
                continue
            if status.st_size:
                stamp.append((status.st_mtime_ns, status.st_size, status.st_ino))
        return stamp

    def _load(self, state: State) -> None:
        fit, known = self._fit, self._blocks
        try:
            settings = Settings.stored(state.facts)
            if not self._mark or state.mark.fit != self._mark.fit:
                fit, known = codec.decode(state.facts.get("layout"), state.arrays), {}
        except (ValueError, LookupError, TypeError) as error:
            raise ModelError(
                f"The model {self.store.database.path} is damaged. Refit it with 'textdwv train'."
            ) from error
        blocks = {
            (id, example.label): known.get((id, example.label))
            or Block.of([example], [example.document()], settings.recipe)
            for id, example in state.changed.items()
            if example
        }
        self._scorer = Scorer(settings, fit, list(state.changed), list(blocks.values()))
        self._mark, self._fit, self._blocks = state.mark, fit, blocks
