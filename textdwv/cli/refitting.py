"""The commands' refit in the background, which outlives them: ``python -m`` this, and the model."""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from textdwv.errors import ModelError
from textdwv.model import refit
from textdwv.model.storage.database import Database
from textdwv.model.storage.store import Store

if TYPE_CHECKING:
    from textdwv.model.classifier import Classifier


def refit_if_due(model: "Classifier | Store") -> None:
    """Start a detached process, so that neither the command nor a delivery waits for the fit."""
    store = model if isinstance(model, Store) else model.store
    if store.database.path and refit.claim(store):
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


def _train(store: Store) -> None:
    """Fit in a child, so that this process is left to tell if that is killed or never ends."""
    from subprocess import TimeoutExpired, run

    command = [sys.executable, "-P", "-m", "textdwv", "train", "--jobs", "1"]
    try:
        done = run(
            [*command, "--model", str(store.database.path)],
            capture_output=True, text=True, errors="replace", timeout=3 * refit.PATIENCE,
        )  # fmt: skip
    except TimeoutExpired as error:
        raise ModelError("It never finished.") from error
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2].removeprefix("textdwv: ")[:300]
        raise ModelError(f"It ended with status {done.returncode}: {last.rstrip('.') or 'killed'}.")


if __name__ == "__main__":
    with suppress(AttributeError):  # Deliveries come first, where the system has priorities.
        os.nice(10)
    refit.while_due(Store(Database(sys.argv[1])), _train)
