"""``textdwv learn``: teach or relabel documents."""

from typing import Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.output import report
from textdwv.errors import InputError


def command(
    label: Annotated[str, typer.Argument(metavar="LABEL", help="spam, ham or any other label.")],
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="- is standard input.")],
    model: options.Model = None,
    text_column: source.TextColumn = None,
) -> None:
    """Teach documents a label. They and their near copies take it at once.

    \b
    Examples:
      textdwv learn spam missed.eml
      textdwv learn receipts ~/Maildir/.Receipts
      textdwv learn ham - < message
    """
    from textdwv.labels import canonical
    from textdwv.model import teaching
    from textdwv.model.location import open_store
    from textdwv.parallel import cores
    from textdwv.reading import read

    label, store = canonical(label), open_store(model)
    documents = list(read(*paths, text_column=text_column))
    if not documents:
        raise InputError(f"Found no documents in {', '.join(paths)}. Check the path.")
    changed = teaching.learn(store, documents, label, cores())
    teaching.refit_if_due(store)
    report([f"Learned {changed:,} as {label}; {len(documents) - changed:,} unchanged."])
