"""A read-only copy of a model, which classifies alike and holds none of its examples."""

import os

from textdwv.errors import InputError, ModelError
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.storage import codec
from textdwv.model.storage.database import Database, exists
from textdwv.model.storage.store import Mark, Store
from textdwv.writing.output import Output

_NOT_COPIED = (
    "lessons",
    "stale",
    "senders",
    "exported",
)  # Facts about the state of the original's tables.


def export(store: Store, scorer: Scorer, path: str) -> None:
    """Write the file in one step. It replaces an earlier export, and no other file."""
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
    facts = {name: fact for name, fact in facts.items() if name not in _NOT_COPIED}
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
    copy.seal(counts or facts["fitted"])
    return copy
