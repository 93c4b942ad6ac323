"""``textdwv forget``: withdraw examples."""

from typing import Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.terminal import report


def command(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="- is standard input.")],
    model: options.Model = None,
    text_column: source.TextColumn = None,
) -> None:
    """Withdraw examples, and erase their text from the model.

    \b
    Example:
      textdwv forget taught-by-mistake.eml
    """
    from textdwv.model import teaching
    from textdwv.model.location import open_store
    from textdwv.reading import read

    store = open_store(model)
    ids = [document.id for document in read(*paths, text_column=text_column)]
    gone = store.remove(ids)
    teaching.refit_if_due(store)
    report([f"Forgot {gone:,}; {len(ids) - gone:,} not in the model."])
