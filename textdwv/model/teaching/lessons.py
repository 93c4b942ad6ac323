"""Teach examples, and refit as the changes add up. Teaching needs no NumPy."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from textdwv.errors import InputError, ModelError
from textdwv.labels import Spellings
from textdwv.model.settings import ENOUGH_EXAMPLES
from textdwv.model.storage import database
from textdwv.model.storage.examples import Example
from textdwv.model.storage.store import Store
from textdwv.text.document import Document

if TYPE_CHECKING:
    from subprocess import Popen

MIN_CHANGES = 25
MAX_CHANGES = 100  # Every reader vectorises the changes anew, so they must stay few.
CHANGED_SHARE = 0.1
BULK = 500  # More lessons than this at once are fitted straight away, as in training.
REFIT_SECONDS = 600  # A refit that has not finished by then is presumed dead.


def teachable(document: Document) -> bool:
    return bool(document.text.strip() or document.headers or document.attachments)


def learn(
    store: Store, documents: Sequence[Document], label: str, jobs: int = 1, any_kind: bool = False
) -> int:
    """Give documents a label, and return how many of them that changed.

    ``any_kind`` lets a few plain texts into a model of mail, or the reverse.
    """
    label = Spellings(store.labels())(label)
    for document in documents:
        if not teachable(document):
            name = document.source or "The document"
            raise InputError(f"{name} is empty or cannot be read, so there is nothing to learn.")
    if len(documents) > BULK:
        from textdwv.model.fitting.blocks import in_batches
        from textdwv.model.fitting.training import train

        blocks = in_batches((document, label) for document in documents)
        return train(store, blocks, {}, taught=True, jobs=jobs).changed
    if store.database.path and not store.database.read_only:
        database.create(store.database.path)
    return store.add([Example.of(document, label, taught=True) for document in documents], any_kind)


def refit_is_due(store: Store) -> bool:
    facts, counts, changes = store.summary()
    fitted = facts.get("fitted", {})
    enough = {label for label, count in counts.items() if count >= ENOUGH_EXAMPLES}
    grown = any(fitted.get(label, 0) < ENOUGH_EXAMPLES for label in enough) and len(enough) > 1
    emptied = bool(fitted.keys() - counts.keys())
    limit = min(max(MIN_CHANGES, CHANGED_SHARE * sum(fitted.values())), MAX_CHANGES)
    return changes > 0 and (grown or emptied or changes >= limit)


def refit_if_due(store: Store) -> None:
    """Refit a model in memory now, and a file in a process that outlives this one."""
    if not refit_is_due(store):
        return
    if store.database.path is None:
        refit(store)
        return
    from threading import Thread

    with suppress(ModelError, OSError):  # The change is stored, and a later one will try again.
        if store.claim_refit(REFIT_SECONDS):
            Thread(target=_start_refit(store.database.path).wait, daemon=True).start()


def refit(store: Store) -> None:
    from textdwv.model.fitting.training import train

    train(store, None, {})


def _start_refit(path: str) -> "Popen[bytes]":
    from subprocess import DEVNULL, Popen

    return Popen(
        [sys.executable, "-P", "-m", "textdwv.model.teaching.refit", path],
        stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True,
    )  # fmt: skip
