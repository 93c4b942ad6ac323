"""The background refit: ``python -m textdwv.model.teaching.refit MODEL``."""

import os
import sys

from textdwv.model.storage.database import Database
from textdwv.model.storage.store import Store
from textdwv.model.teaching.lessons import REFIT_SECONDS, refit, refit_is_due


def main(path: str) -> None:
    os.nice(10)  # Deliveries come first.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    store = Store(Database(path))
    refit(store)
    while refit_is_due(store) and store.claim_refit(REFIT_SECONDS):
        refit(store)


if __name__ == "__main__":
    main(sys.argv[1])
