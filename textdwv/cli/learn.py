"""``textdwv learn``: teach or relabel documents."""

import os
from typing import Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.groups import with_options
from textdwv.cli.terminal import report
from textdwv.errors import InputError
from textdwv.labels import Spellings
from textdwv.sources.options import ReadOptions


@with_options(reading=source.reading)
def command(
    label: Annotated[str, typer.Argument(metavar="LABEL", help="spam, ham or any other label.")],
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="- is standard input.")],
    model: options.Model = None,
    *,
    reading: ReadOptions,
) -> None:
    """Teach documents a label. They and their near copies take it at once.

    \b
    Examples:
      textdwv learn spam missed.eml
      textdwv learn receipts ~/Maildir/.Receipts
      textdwv learn ham - < message
    """
    from textdwv.model.storage.location import open_store
    from textdwv.model.teaching import lessons as teaching
    from textdwv.parallel import cores
    from textdwv.reading import read
    from textdwv.sources.contents import split_name

    store = open_store(model)
    known = store.labels()
    label = Spellings(known)(label)
    if label not in known and split_name(label)[1] and os.path.exists(label):
        raise InputError(f"{label} is a file. Give the label first, as in: learn spam {label}")
    found = list(read(*paths, **vars(reading)))
    documents = list(filter(teaching.teachable, found))
    if not documents:
        why = next((document.error for document in found if document.error), "Check the path.")
        raise InputError(f"Found nothing to learn in {', '.join(paths)}. {why}")
    changed = teaching.learn(store, documents, label, cores())
    teaching.refit_if_due(store)
    new = ", a new label" if known and label not in known else ""
    skipped = len(found) - len(documents)
    empty = f"; {skipped:,} empty or unreadable" if skipped else ""
    report([f"Learned {changed:,} as {label}{new}; {len(documents) - changed:,} unchanged{empty}."])
