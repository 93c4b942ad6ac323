"""Refit as the changes add up."""

import time
from collections.abc import Callable

from textdwv.errors import ModelError, described
from textdwv.model.settings import ENOUGH_EXAMPLES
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
