"""Which model a command means."""

import os

from textdwv.model.storage.database import Database, exists
from textdwv.model.storage.store import Store

STARTER = "starter"
STARTER_PATH = os.path.normpath(os.path.join(__file__, "..", "..", "..", "starter.dwv"))

ModelName = str | os.PathLike[str] | None


def open_store(name: ModelName, or_starter: bool = False) -> Store:
    """Resolve a path, "starter", or None for $TEXTDWV_MODEL and then the user's own model.

    With ``or_starter``, a user who has named no model and has none gets the starter.
    """
    name = name or os.environ.get("TEXTDWV_MODEL")
    if not name:
        from platformdirs import user_data_dir

        name = os.path.join(user_data_dir("textdwv"), "model.dwv")
        if or_starter and not exists(name):
            name = STARTER
    if name == STARTER:
        return Store(Database(STARTER_PATH, read_only=True))
    return Store(Database(os.path.realpath(os.path.expanduser(name))))
