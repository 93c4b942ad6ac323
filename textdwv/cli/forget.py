"""``textdwv forget``: withdraw examples."""

from typing import Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.groups import with_options
from textdwv.cli.terminal import report
from textdwv.sources.options import ReadOptions


@with_options(reading=source.reading)
def command(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="- is standard input.")],
    model: options.Model = None,
    *,
    reading: ReadOptions,
) -> None:
    """Withdraw examples, and erase their text from the model.

    \b
    Example:
      textdwv forget taught-by-mistake.eml
    """
    from textdwv.model.storage.location import open_store
    from textdwv.model.teaching import lessons as teaching
    from textdwv.reading import read

    store = open_store(model)
    ids = [document.id for document in read(*paths, **vars(reading))]
    gone = store.remove(ids)
    teaching.refit_if_due(store)
    report([f"Forgot {gone:,}; {len(ids) - gone:,} not in the model."])
