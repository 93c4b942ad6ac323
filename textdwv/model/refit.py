"""Refit as the changes add up. Run with a model's path, this is the process of `detach`."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from textdwv.errors import ModelError, described
from textdwv.model.settings import ENOUGH_EXAMPLES
from textdwv.model.storage.database import Database
from textdwv.model.storage.store import Facts, Store

MIN_CHANGES, MAX_CHANGES, CHANGED_SHARE = 25, 100, 0.1
BULK = 500  # More changes than this are fitted before the call returns, as in training.
PATIENCE = 600  # Seconds. A refit that has not finished by then is presumed dead.


def is_due(store: Store) -> bool:
    facts, counts, changes = store.summary()
    fitted = facts.get("fitted", {})
    enough = {label for label, count in counts.items() if count >= ENOUGH_EXAMPLES}
    grown = any(fitted.get(label, 0) < ENOUGH_EXAMPLES for label in enough) and len(enough) > 1
    emptied = bool(fitted.keys() - counts.keys())
    limit = min(max(MIN_CHANGES, CHANGED_SHARE * sum(fitted.values())), MAX_CHANGES)
    return changes > 0 and (grown or emptied or changes >= limit)


def claim(store: Store) -> bool:
    """Take on a refit, if one is due and nobody else has."""
    try:
        return is_due(store) and store.claim_refit(PATIENCE)
    except ModelError:  # The change is stored, and a later one will try again.
        return False


def now(store: Store, jobs: int = 1) -> None:
    from textdwv.model.training import train

    train(store, None, {}, jobs=jobs)


def while_due(store: Store, refit: Callable[[Store], None] = now) -> None:
    """Carry out a claimed refit, and any that falls due meanwhile. A failure is recorded."""
    try:
        refit(store)
        while claim(store):
            refit(store)
    except Exception as error:
        store.note_failed_refit(described(error))


def trouble(facts: Facts) -> str | None:
    """Say so if the last refit in the background failed."""
    started = facts.get("refit_started") or time.time()
    cause = facts.get("refit_failed") or "It never finished." * (time.time() > started + PATIENCE)
    return f"The last refit failed. {cause} Run 'textdwv train' to refit now." if cause else None


def detach(store: Store) -> None:
    """Start a refit that is due in a process of its own, so that no delivery waits for it."""
    if store.database.path and claim(store):
        from subprocess import DEVNULL, Popen
        from threading import Thread

        try:
            process = Popen(
                [sys.executable, "-P", "-m", __name__, store.database.path],
                stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True,
            )  # fmt: skip
            Thread(target=process.wait, daemon=True).start()
        except (OSError, RuntimeError) as error:
            store.note_failed_refit(f"It could not start: {error}.")


def _in_child(store: Store) -> None:
    """Fit in a child, so that this process can record that it was killed or never ended."""
    from subprocess import TimeoutExpired, run

    command = [sys.executable, "-P", "-m", "textdwv", "train", "--jobs", "1"]
    try:
        done = run(
            [*command, "--model", str(store.database.path)],
            capture_output=True, text=True, errors="replace", timeout=3 * PATIENCE,
        )  # fmt: skip
    except TimeoutExpired as error:
        raise ModelError("It never finished.") from error
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2].removeprefix("textdwv: ")[:300]
        raise ModelError(f"It ended with status {done.returncode}: {last.rstrip('.') or 'killed'}.")


if __name__ == "__main__":
    with suppress(AttributeError):  # Deliveries come first, where the system has priorities.
        os.nice(10)
    while_due(Store(Database(sys.argv[1])), _in_child)
