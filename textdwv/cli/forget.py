"""``textdwv forget``: withdraw examples."""

from typing import Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.groups import with_options
from textdwv.cli.terminal import report
from textdwv.errors import InputError
from textdwv.sources.options import ReadOptions

MIN_ID_START = 8


@with_options(reading=source.lesson_reading)
def command(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH...]", help="- is standard input.")
    ] = None,
    id: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="ID", help="An id from 'examples', or its start. Repeatable."),
    ] = None,
    model: options.Model = None,
    *,
    reading: ReadOptions,
) -> None:
    """Withdraw examples, and erase their text from the model.

    \b
    Examples:
      textdwv forget taught-by-mistake.eml
      textdwv forget --id 3f9a01c27b6e
    """
    from textdwv.cli.refitting import refit_if_due
    from textdwv.model.storage.store import open_store
    from textdwv.reading import read, teachable

    if not (paths or id):
        raise InputError("Give the documents to forget, or an --id from 'textdwv examples'.")
    store = open_store(model)
    stored = store.ids() if id else []
    named = [_whole_id(start, stored) for start in id or ()]
    found = list(read(*paths, **vars(source.as_trained(reading, store)))) if paths else []
    for document in found:
        if document.error and not (document.text or document.headers):
            raise InputError(f"Cannot read {document.source}: {document.error}")
    inner = teachable(found, reading.attached)
    gone = store.remove([*named, *(document.id for document in found + inner)])
    refit_if_due(store)
    report([f"Forgot {gone:,}; {max(len(named) + len(inner) - gone, 0):,} not in the model."])


def _whole_id(typed: str, stored: list[str]) -> str:
    start = typed.strip().rstrip("…")
    if start in stored:
        return start
    found = [id for id in stored if id.startswith(start.lower()) and len(start) >= MIN_ID_START]
    if len(found) != 1:
        raise InputError(f"No single example has the id '{typed}'. 'textdwv examples' lists them.")
    return found[0]
