"""From a store to its scorer, kept in step with the file; and from a scorer to an export."""

import os
import threading
import time
from contextlib import ExitStack
from functools import cache

from textdwv.errors import InputError, ModelError
from textdwv.labels import SPAM
from textdwv.model.scoring.fit import Fit
from textdwv.model.scoring.lessons import Lessons
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.settings import Settings
from textdwv.model.storage import codec
from textdwv.model.storage.database import Database, alone, exists
from textdwv.model.storage.store import STARTER, Mark, Snapshot, Store, open_store

CLOCK_TICK_NS = 20_000_000  # A file changed this recently can change again within its timestamp.
_NOT_EXPORTED = {"lessons", "stale", "senders", "exported"}  # Facts about the original's tables.

FileTimes = list[tuple[int, int, int]]


class Watcher:
    """Loads a store's scorer again whenever the store changes.

    With ``site``, the store's examples are lessons for that model, and are never fitted.
    """

    def __init__(self, store: Store, site: "Watcher | None" = None, is_base: bool = False) -> None:
        self.store, self.site, self._is_base = store, site, is_base
        self._lock = threading.Lock()
        self._times: FileTimes | None = None
        self._mark: Mark | None = None
        self._fit: Fit | None = None
        self._below: Scorer | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Watcher, (self.store, self.site)

    def invalidate(self) -> None:
        with self._lock:
            self._times = None

    def scorer(self) -> Scorer:
        """Return the current scorer. If nothing has changed, this costs two ``stat`` calls."""
        with self._lock:
            now, times = time.time_ns(), self._file_times()
            below = self.site.scorer() if self.site else None
            new_site = below is not self._below
            deleted = self._mark and self.store.database.path and not times  # It goes on as it was.
            if (new_site or times != self._times) and not deleted:
                if new_site or not self._mark or self.store.mark() != self._mark:
                    self._load(below)
                settled = all(abs(now - changed) > CLOCK_TICK_NS for changed, *_ in times)
                # A write to the journal takes effect some time after its timestamp.
                self._times = times if settled and len(times) < 2 else None
            return self._scorer

    def revision(self) -> list[object]:
        self.scorer()
        return [*(self._mark or ()), *(self.site.revision() if self.site else ())]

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

    def _load(self, below: Scorer | None) -> None:
        snapshot = self.store.state(self._mark.fit if self._mark else None, fitted=not below)
        if snapshot.facts.get("stale"):
            snapshot = self._refitted()
        scorer, earlier = (below, None) if below else self._decoded(snapshot)
        taught = scorer.lessons(snapshot.lessons, earlier)
        if snapshot.lessons and not below:
            arrays: list[memoryview] = []
            self.store.keep_lessons(snapshot.mark, codec.encode(taught, arrays), arrays)
        self._scorer = scorer.extended(taught, snapshot.contacts)
        self._mark, self._below = snapshot.mark, below

    def _refitted(self) -> Snapshot:
        """Fit a model of an earlier format again: once and on disk, or failing that in memory."""
        from textdwv.model.fitting.fitter import encode_fit, fit_examples

        store, path = self.store, self.store.database.path
        with ExitStack() as stack:
            try:
                if path:
                    stack.enter_context(alone(path))
            except TimeoutError as error:
                raise ModelError(
                    f"{path} is being fitted for this release. Try again shortly."
                ) from error
            except OSError:  # Where no lock can be made, no fit can be stored either.
                pass
            mark, facts, examples = store.contents()
            if facts.get("stale"):
                settings = Settings.stored(facts, store.encoder)
                if facts.get("fitted") and not store.ids():  # It is a copy of the starter.
                    settings = settings.changed(base=STARTER)
                fit = fit_examples(examples, settings, self._base_of)
                facts, arrays = encode_fit(fit, settings)
                try:
                    store.commit_fit(mark, [], [], facts, arrays)
                except ModelError:
                    self._mark = None  # So that this fit is decoded, though its mark is the same.
                    return Snapshot(mark, facts, arrays, [], [], [], store.contacts())
        return store.state()

    def _decoded(self, snapshot: Snapshot) -> tuple[Scorer, Lessons | None]:
        facts, fit = snapshot.facts, self._fit
        settings = Settings.stored(facts, self.store.encoder)
        try:
            if not self._mark or snapshot.mark.fit != self._mark.fit:
                fit = codec.decode(Fit, facts.get("layout"), snapshot.arrays)
            layout = facts.get("lessons", {}).get("layout")
            earlier = codec.decode(Lessons, layout, snapshot.lesson_arrays)
        except (ValueError, LookupError, TypeError) as error:
            raise ModelError(
                f"The model {self.store.database.path} is damaged. Refit it with 'textdwv train'."
            ) from error
        if fit:
            has_base = fit.has_base
        else:
            has_base = settings.base != "none" and bool(settings.base or self.store.filters_mail())
        self._fit = fit
        base = self._base_of(settings.base) if has_base else None
        return Scorer(settings, fit, base, snapshot.changed), earlier

    def _base_of(self, name: str | None) -> Scorer:
        """The base of a base is always the starter, so that bases cannot form a loop."""
        return base_scorer(STARTER if self._is_base else name)


def base_scorer(name: str | None) -> Scorer:
    try:
        scorer = _base_watcher(name or STARTER).scorer()
    except ModelError as error:
        raise ModelError(
            f"Cannot use the base model. {error} Or choose another with 'textdwv train --base'."
        ) from error
    if SPAM not in scorer.classes:
        raise ModelError(
            f"{name} knows no spam, so it cannot be a base. Choose another with --base."
        )
    return scorer


@cache
def _base_watcher(name: str) -> Watcher:
    return Watcher(open_store(name), is_base=True)


def export(store: Store, scorer: Scorer, path: str) -> None:
    """Write the file in one step. It replaces an earlier export, and no other file."""
    from textdwv.writing.output import Output

    if len(scorer.contacts) > 1:
        raise InputError("This model holds lessons for another. Export that one, or train on both.")
    if not scorer.classes:
        raise ModelError("The model has no examples. Train it before you export it.")
    path = os.path.expanduser(path)
    if os.path.isdir(path) or path.endswith(os.sep) or path in ("", "-"):
        raise InputError(f"Cannot export to '{path}'. Name a file, such as shipped.dwv.")
    if exists(path) and not Database(path).read_only:
        raise InputError(f"{path} exists, and is not an earlier export. Choose another name.")
    inputs = filter(None, [store.database.path])
    with Output(path, inputs, force=True, replaces_export=True) as output:
        with output.open() as file, _without_examples(store, scorer).database.reading() as db:
            file.write(db.serialize())
        output.commit()


def _without_examples(store: Store, scorer: Scorer) -> Store:
    """Build a new model from what the scorer uses, so that no page of it ever held any text."""
    facts, counts, _ = store.summary()
    facts = {name: fact for name, fact in facts.items() if name not in _NOT_EXPORTED}
    fitted, *taught = scorer.layers
    fit = scorer.fit._replace(ensemble=scorer.ensemble, memory=fitted.memory)
    copy, arrays = Store(Database()), list[memoryview]()
    copy.commit_fit(Mark(), [], [], facts | {"layout": codec.encode(fit, arrays)}, arrays)
    [contacts] = scorer.contacts
    for name, allowed in contacts.rules.items():
        copy.set_rule(name, allowed)
    copy.add_written(set(contacts.written))
    for layer in taught:
        arrays = []
        copy.keep_lessons(copy.mark(), codec.encode(layer.lessons, arrays), arrays)
    copy.set_facts(size=store.size() or facts.get("size"))
    copy.set_facts(exported=counts or facts["fitted"])  # From here on, it refuses every write.
    return copy
